"""Arrays and scalars of half, bf16, vector and struct types, and arrays that mislead."""

import math
import pickle
from decimal import Decimal

import numpy as np
import pytest
from support import SCALE

import memstrat

N = 6
PAIR = np.dtype([("a", "f4"), ("b", "f4")])
HALVES = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
__device__ void element(const __half &h, const __nv_bfloat16 &b, __half &oh, __nv_bfloat16 &ob,
                        __half hs, __nv_bfloat16 bs) {
    oh = __float2half(__half2float(h) * __half2float(hs));
    ob = __float2bfloat16(__bfloat162float(b) * __bfloat162float(bs));
}
"""
COMPOUNDS = """
struct Pair { float a, b; };
__device__ void element(const Pair &p, const float2 &z, float2 &w, Pair by, int2 shift) {
    w.x = z.x + p.a * by.a + shift.x;
    w.y = z.y + p.b * by.b + shift.y;
}
"""
ADD = "__device__ void element(const int &a, const int &b, int &c) { c = a + b; }"


def bfloat_bits(values):
    return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype("u2").view("V2")


@pytest.fixture(scope="module")
def halves():
    with memstrat.plan(HALVES, N, scalars={"hs": np.float16(0.5), "bs": -3}, quick=True) as plan:
        yield plan


@pytest.fixture(scope="module")
def compounds():
    scalars = {"by": np.array([(2, 3)], PAIR)[0], "shift": (10, -20)}
    with memstrat.plan(COMPOUNDS, N, scalars=scalars, quick=True) as plan:
        yield plan


@pytest.fixture(scope="module")
def add():
    with memstrat.plan(ADD, N, quick=True) as plan:
        yield plan


def test_half_and_bfloat_outputs(halves):
    x = np.arange(N, dtype=np.float16)
    oh, ob = halves(x, bfloat_bits(x))
    np.testing.assert_array_equal(oh, x / 2, strict=True)
    np.testing.assert_array_equal(ob, bfloat_bits(-3 * x), strict=True)


def test_half_and_bfloat_scalars_are_rounded_once(halves):
    ones = np.ones(N, np.float16)
    just_over_a_tie = 1 + 2**-8 + 2**-40
    oh, ob = halves(ones, bfloat_bits(ones), scalars={"hs": 0.1, "bs": just_over_a_tie})
    assert (oh[0], ob[0]) == (np.float16(0.1), bfloat_bits(1 + 2**-7))
    for scalars in ({"hs": 2049}, {"hs": 1e5}, {"bs": 257}, {"bs": 1e39}, {"bs": 1e-45}):
        with pytest.raises(memstrat.UsageError, match="cannot hold"):
            halves(ones, bfloat_bits(ones), scalars=scalars)


@pytest.mark.parametrize("dtype", ["float32", "uint16", "int16"])
def test_other_numbers_are_not_halves(halves, dtype):
    x = np.arange(N, dtype=np.float16)
    with pytest.raises(TypeError, match=f"h must be float16, but has {dtype}"):
        halves(x.astype(dtype), bfloat_bits(x))
    with pytest.raises(TypeError, match=f"b must be bfloat16, but has {dtype}"):
        halves(x, x.astype(dtype))


def test_half_and_bfloat_are_not_each_other(halves):
    x = np.arange(N, dtype=np.float16)
    with pytest.raises(TypeError, match="b must be bfloat16, but has float16"):
        halves(x, x)
    with pytest.raises(TypeError, match="h must be float16, but has V2"):
        halves(bfloat_bits(x), bfloat_bits(x))


@pytest.mark.parametrize("module", ["ml_dtypes", "torch"])
def test_the_bfloat_types_of_other_libraries(halves, module):
    library = pytest.importorskip(module)
    x = np.arange(N, dtype=np.float16)
    b = library.arange(N).bfloat16() if module == "torch" else x.astype(library.bfloat16)
    ob = halves(x, b)[1]
    assert ob.dtype == b.dtype and ob.tolist() == (-3 * x).tolist()
    with pytest.raises(TypeError, match="h must be float16, but has .*bfloat16"):
        halves(b, b)


def test_structs_and_vectors(compounds):
    p = np.arange(2 * N, dtype=np.float32).reshape(N, 2)
    expected = (100 * p + p * [2, 3] + [10, -20]).astype(np.float32)
    np.testing.assert_array_equal(compounds(p, 100 * p), expected, strict=True)
    w = compounds(p.view(PAIR).ravel(), (100 * p).view(np.complex64).ravel())
    np.testing.assert_array_equal(w, expected.view(np.complex64).ravel(), strict=True)
    scalars = {"by": np.float32([1, -1]).tobytes(), "shift": np.array([4, 5])}
    assert np.array_equal(compounds(p, 0 * p, scalars=scalars), p * [1, -1] + [4, 5])
    assert np.array_equal(pickle.loads(pickle.dumps(compounds))(p, 100 * p), expected)


@pytest.mark.parametrize("dtype", ["f4,f4,f4", [("a", "f4")], ">f4,>f4", "complex128", "O"])
def test_other_records_are_not_the_struct(compounds, dtype):
    p = np.zeros(N * PAIR.itemsize // np.dtype(dtype).itemsize, dtype)
    with pytest.raises(TypeError, match="p must be (records of the dtype|float32)"):
        compounds(p, np.zeros(N, np.complex64))


@pytest.mark.parametrize(
    ("scalars", "kind", "message"),
    [
        ({"by": bytes(12)}, TypeError, "by is a struct of 8 bytes, not 12"),
        ({"by": np.float64(1)}, TypeError, "a NumPy record or bytes"),
        ({"by": np.zeros((), "f4,i4")}, TypeError, "by must be records of the dtype"),
        ({"by": np.zeros((), [("b", "f4"), ("a", "f4")])[()]}, TypeError, "by must be records"),
        ({"by": np.zeros((), PAIR.newbyteorder())}, TypeError, "but has .*big-endian"),
        ({"by": np.zeros(2, PAIR)}, TypeError, "by is a struct of 8 bytes, not 16"),
        ({"shift": np.zeros((), [("y", "i4"), ("x", "i4")])}, TypeError, "has the fields"),
        ({"shift": (1, 2, 3)}, TypeError, "shift .* must be 2 numbers"),
        ({"shift": (1, 2**31)}, memstrat.UsageError, "shift is int32, which cannot hold"),
    ],
)
def test_bad_structs_and_vectors_by_value(compounds, scalars, kind, message):
    with pytest.raises(kind, match=message):
        compounds(np.zeros(N, PAIR), np.zeros(N, np.complex64), scalars=scalars)


def test_a_plans_scalars_arrive_exactly():
    source = """
    #pragma memstrat scalar k 0x9E3779B97F4A7C15
    __device__ void element(const int &x, unsigned long long &ok, long long &os, float &of, int &oi,
                            unsigned long long k, long long s, float f, int a, int b, int c) {
        ok = k; os = s; of = f; oi = 100 * a + 10 * b + c;
    }"""
    scalars = {"s": np.int64(2**60 + 7), "f": math.inf, "a": 2.0, "b": "3", "c": Decimal(4)}
    outputs = memstrat.plan(source, 1, scalars=scalars, quick=True)(np.zeros(1, np.int32))
    assert [o.item() for o in outputs] == [0x9E3779B97F4A7C15, 2**60 + 7, math.inf, 234]


@pytest.mark.parametrize("use", [memstrat.plan, memstrat.compare])
def test_a_scalar_that_does_not_fit_is_refused_at_once(use):
    with pytest.raises(memstrat.KernelError, match="a is uint8, which cannot hold 300"):
        use(SCALE.replace("int a", "unsigned char a"), N, scalars={"a": 300})


def test_masked_values_are_refused(add):
    a = np.arange(N, dtype=np.int32)
    assert np.array_equal(add(np.ma.masked_less(a, 0), a), 2 * a)
    with pytest.raises(TypeError, match="b has masked values"):
        add(a, np.ma.masked_equal(a, 3))


@pytest.mark.parametrize(
    "shapes",
    [
        ((6, 1), (1, 6), (6,)),
        ((6,), (6, 1), (6,)),
        ((2, 3), (3, 2), (6,)),
        ((2, 3), (2, 3), (3, 2)),
        ((2, 3), (6,), (3, 2)),
    ],
)
def test_shapes_that_disagree_are_refused(add, shapes):
    a, b, c = (np.ones(shape, np.int32) for shape in shapes)
    for call in add, add.submit, add.bind:
        with pytest.raises(memstrat.UsageError, match="have the shapes .* nothing is broadcast"):
            call(a, b, out=c)
    assert (c == 1).all()
    with pytest.raises(memstrat.UsageError, match="have the shapes"):
        memstrat.compare(ADD, inputs=[a, b], expect=c)


@pytest.mark.parametrize(
    "shapes", [((2, 3), (6,), (2, 3)), ((1, 6), (6,), (6, 1)), ((1, 2, 3), (2, 3), (2, 3, 1))]
)
def test_flat_arrays_and_axes_of_one_agree(add, shapes):
    a, b, c = (np.arange(N, dtype=np.int32).reshape(shape) for shape in shapes)
    assert add(a, b, out=c).ravel().tolist() == list(range(0, 2 * N, 2))


def test_an_output_that_is_an_input_names_the_fix(add):
    a, b = np.ones((2, N), np.int32)
    with pytest.raises(memstrat.UsageError, match="c overlaps a.*only in out="):
        add(a, b, out=a)
    assert (a == 1).all()
