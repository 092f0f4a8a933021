"""Types that NumPy lacks, the other byte order, and the types that no GPU array has."""

import numpy as np
import pytest
from host_arrays import MIB, assert_same, numbered
from support import run_script

import memstrat

ml_dtypes = pytest.importorskip("ml_dtypes")
FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]


def powers_of_two(dtype):
    return (2.0 ** (numbered(21, 5) % 4)).astype(getattr(ml_dtypes, dtype))


def compare(f, x, using):
    return memstrat.compare(f, inputs=(x,), using=using, strategies="streams", repeats=1)


def every_call(x, using):
    return [
        lambda: memstrat.to_gpu(x, using=using),
        lambda: memstrat.map(lambda a: a, x, using=using),
        lambda: list(memstrat.batches(x, using=using)),
        lambda: compare(lambda a: a, x, using),
    ]


def assert_taken_everywhere(library, x):
    def widened(a):
        assert str(a.dtype).endswith(x.dtype.name)
        return library.cast(a, "float32")

    def doubled(a):
        return library.cast(widened(a) * 2, x.dtype.name)

    values, using = x.astype("float32"), library.name
    g = memstrat.to_gpu(x, using=using)
    assert_same(library.to_host(widened(g)), values)
    assert memstrat.to_host(g, out=np.empty(x.shape, x.dtype)).tobytes() == x.tobytes()
    y = memstrat.map(doubled, x, batch=8, using=using)
    assert y.dtype == x.dtype
    assert_same(y.astype("float32"), 2 * values)
    memstrat.map(doubled, y, out=y, batch=8, using=using)
    assert_same(y.astype("float32"), 4 * values)
    parts = [library.to_host(widened(a)) for a in memstrat.batches(x, batch=8, using=using)]
    assert_same(np.concatenate(parts), values)
    assert compare(doubled, x, using).ok


@pytest.mark.parametrize("order", "CF")
def test_bfloat16(library, order):
    assert_taken_everywhere(library, powers_of_two("bfloat16").copy(order))


@pytest.mark.parametrize("dtype", FLOAT8)
def test_float8_works_in_pytorch_and_cupy_says_so(library, dtype):
    x = powers_of_two(dtype)
    if library.name == "torch":
        assert_taken_everywhere(library, x)
        return
    for call in every_call(x, "cupy"):
        with pytest.raises(TypeError, match=f'CuPy has no type {dtype}.*using="torch".*float32'):
            call()


def test_a_new_result_is_of_the_librarys_kind(library):
    def narrowed(a):
        return library.cast(a, "bfloat16")

    x = powers_of_two("bfloat16").astype("float32")
    g = narrowed(library.from_host(x))
    for y in (memstrat.to_host(g), memstrat.map(narrowed, x, using=library.name)):
        assert isinstance(y, np.ndarray if library.name == "cupy" else library.xp.Tensor)
        assert str(y.dtype).endswith("bfloat16") and y.tolist() == x.tolist()


def test_rows_of_bfloat16_that_depend_on_each_other_are_caught(library):
    def summed(a):
        return library.cast(library.cast(a, "float32").cumsum(0), "bfloat16")

    x = powers_of_two("bfloat16")
    with pytest.raises(memstrat.UsageError, match="beyond its halo"):
        memstrat.map(summed, x, batch=8, using=library.name)
    assert not compare(summed, x, library.name).ok


@pytest.mark.parametrize("pairs", [1, 7, 21])
def test_an_odd_count_of_float4_pairs(torch, pairs):
    bits = torch.arange(pairs, dtype=torch.uint8)
    x = bits.view(torch.float4_e2m1fn_x2)
    g = memstrat.to_gpu(x)
    for y in (g, memstrat.to_host(g), memstrat.map(lambda a: a, x, batch=3)):
        assert y.dtype == x.dtype and torch.equal(y.view(torch.uint8).cpu(), bits)
    assert compare(lambda a: a, x, "torch").ok


@pytest.mark.parametrize(
    ("dtype", "words"),
    [
        ("float4_e2m1fn", "one value in each byte.*float32"),
        ("float6_e2m3fn", "one value in each byte.*float32"),
        ("int4", "one value in each byte.*int8"),
        ("uint2", "one value in each byte.*int8"),
        ("float8_e4m3b11fnuz", "has no type float8_e4m3b11fnuz.*float32"),
        (np.longdouble, "widest float.*float64"),
        (np.clongdouble, "widest float.*complex128"),
        ("M8[s]", r"no times; \.view\('int64'\)"),
        ("m8[ns]", "no times"),
        ("U3", "no text"),
        ("S3", "no text"),
        ("O", "Python objects"),
        ("V2", r"no type; \.view"),
        ([("mass", "f4"), ("id", "i4")], r"records.*\['mass'\]"),
    ],
    ids=str,
)
def test_a_refusal_has_the_cause_and_the_way_out(library, dtype, words):
    for call in every_call(np.zeros(6, dtype), library.name):
        with pytest.raises(TypeError, match=words):
            call()


@pytest.mark.parametrize("dtype", [">i2", ">f4", ">c16"])
@pytest.mark.parametrize("order", "CF")
def test_the_other_byte_order(library, dtype, order):
    x = numbered(21, 5).astype(dtype, order)
    g = memstrat.to_gpu(x, using=library.name)
    assert_same(library.to_host(g), x.astype(x.dtype.name))
    assert_same(memstrat.to_host(g, out=np.zeros_like(x)), x)

    def f(a):
        assert library.to_host(a).real.max() < x.size
        return a

    assert compare(f, x, library.name).ok


def test_a_large_file_in_the_other_byte_order_is_turned_in_pieces(library, tmp_path):
    values = numbered(3, 4 * MIB + 1)
    values.astype(">i4").tofile(tmp_path / "x")
    x = np.memmap(tmp_path / "x", ">i4", shape=values.shape)
    assert np.array_equal(library.to_host(memstrat.to_gpu(x, using=library.name)), values)
    assert np.array_equal(memstrat.to_host(library.from_host(-values), out=x), -values)


def test_ml_dtypes_is_not_needed(library):
    printed = run_script(f"""
        import sys
        sys.modules["ml_dtypes"] = None
        import conftest, memstrat, numpy
        print(memstrat.map(lambda a: a * 2, numpy.ones(2), using="{library.name}").tolist())
        """)
    assert printed == "[2.0, 2.0]"
