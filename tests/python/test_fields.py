"""Which dtypes and shapes fit a parameter, by the fields and axes that the compiler gives it."""

import ast
import ctypes
import functools

import numpy as np
import pytest

import memstrat
from memstrat import _core
from memstrat._arrays import Described, Parameter
from memstrat._source import source_of

TYPES = """
#include <cuda_fp16.h>
struct Body { float x, y, z, m; };
struct Padded { char tag; double value; short count; };
struct Nested { float3 at; int ids[2][3]; Padded inner[2]; char name[8]; };
struct alignas(16) Aligned { float x, y, z; };
#pragma pack(push, 1)
struct Packed { char tag; int value; };
#pragma pack(pop)
template <class T> struct Ray { T from, to; };
enum class Colour : short { RED };
typedef struct { Colour colour; const __half weight; } Anonymous;
class Busy {
  public:
    enum { LENGTH = 2 };
    static constexpr int m = 1;
    using tag = int;
    __device__ Busy(const Busy &other) : first(other.first) {}
    __device__ float value() const { float x = first; return x; }
    __device__ int count(int) const;
    __device__ int count(float) const;
    __device__ Busy &operator=(const Busy &) = default;
    float first = 0, second{1};
};
struct Derived : Body { int id; };
union Either { float real; int whole; };
struct Overlaid { union { float real; int whole; }; };
struct Bits { double value; int count; int flag : 1; };
class Secretive { public: double value; int count; private: int secret; };
struct Holder { Either either; float m; };
using Row = float[3];
using Tile = float[3][4];
#define second 2
"""
BODY = [(name, "f4") for name in "xyzm"]
PADDED = np.dtype([("tag", "i1"), ("value", "f8"), ("count", "i2")], align=True)
XYZ = np.dtype(BODY[:3])
DTYPES = {
    "Body": BODY,
    "Padded": PADDED,
    "Nested": np.dtype(
        [("at", XYZ), ("ids", "i4", (2, 3)), ("inner", PADDED, 2), ("name", "i1", 8)], align=True
    ),
    "Aligned": {"names": list("xyz"), "formats": 3 * ["f4"], "itemsize": 16},
    "Packed": [("tag", "i1"), ("value", "i4")],
    "Ray<float3>": [("from", XYZ), ("to", XYZ)],
    "Anonymous": [("colour", "i2"), ("weight", "f2")],
    "Busy": [("first", "f4"), ("second", "f4")],
    "Derived": [*BODY, ("id", "i4")],
    "Holder": [("either", "V4"), ("m", "f4")],
    "__half2": [("x", "f2"), ("y", "f2")],
}
UNKNOWN = {"Either": "i4", "Overlaid": "i4", "Bits": "f8,i4,V4", "Secretive": "f8,i4,V4"}


def compiled(source, declare=None):
    described = _core.describe(_core.compile(source_of(source, None, declare), 0))[2]
    return [Parameter(Described(*array)) for array in described]


@functools.cache
def parameter(name, host_code=""):
    source = f"{TYPES}{host_code}\n__device__ void element(const {name} &p, int &y) {{}}"
    return compiled(source)[0]


def fits(parameter, dtype, shape=12):
    try:
        return parameter.view(np.zeros(shape, dtype)) is not None
    except TypeError:
        return False


@pytest.mark.parametrize("name", DTYPES)
def test_a_struct_takes_its_own_records_and_a_refusal_names_them(name):
    dtype = np.dtype(DTYPES[name])
    assert fits(parameter(name), dtype) and fits(parameter(name), dtype, (3, 4))
    with pytest.raises(TypeError, match="p must be records of the dtype") as refusal:
        parameter(name).view(np.zeros(1, [("other", "u1", dtype.itemsize)]))
    advised = str(refusal.value).split("the dtype ")[1].split(", but has")[0]
    assert np.dtype(ast.literal_eval(advised)) == dtype


def test_nvcc_gives_the_same_fields():
    for name in "Nested", "Busy", "Bits":
        assert parameter(name, "int main() {}").described == parameter(name).described


@pytest.mark.parametrize("name", UNKNOWN)
def test_unknown_fields_take_only_plain_bytes(name):
    dtype = np.dtype(UNKNOWN[name])
    assert fits(parameter(name), "V1") and fits(parameter(name), f"V{dtype.itemsize}")
    assert parameter(name).view(bytes(16)).nbytes == 16
    with pytest.raises(TypeError, match="p must be plain bytes, .* cannot be known"):
        parameter(name).view(np.zeros(4, dtype))


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "expected"),
    [
        ("Body", "f4", 12, True),
        ("Body", "f4", (3, 4), True),
        ("Body", "f4,f4,f4,f4", 3, True),
        ("Body", "V1", (3, 16), True),
        ("Body", "f4", (4, 3), False),
        ("Body", "f8", (3, 2), False),
        ("Body", "i4", (3, 4), False),
        ("Body", "u1", 48, False),
        ("Body", "c8", 6, False),
        ("Body", ">f4", (3, 4), False),
        ("Body", BODY[::-1], 3, False),
        ("Body", [*BODY[:3], ("m", "i4")], 3, False),
        ("Body", [*BODY[:3], ("m", ">f4")], 3, False),
        ("Body", [*BODY[:3], ("mass", "f4")], 3, False),
        ("Padded", "i1,f8,i2", 24, False),
        (
            "Padded",
            {
                "names": PADDED.names,
                "formats": ["i1", "f8", "i2"],
                "offsets": [0, 8, 20],
                "itemsize": 24,
            },
            3,
            False,
        ),
        ("Aligned", "f4", (3, 4), False),
        ("Aligned", XYZ, 4, False),
        ("Ray<float3>", "f4", (5, 2, 3), True),
        ("Ray<float3>", [("from", "f4", 3), ("to", "f4", 3)], 5, True),
        ("Ray<float3>", "f4", (5, 3, 2), False),
        ("Ray<float3>", [("from", XYZ), ("to", BODY[2::-1])], 5, False),
        ("Ray<Tile>", [("from", "f4", (3, 4)), ("to", "f4", (4, 3))], 5, False),
        ("Ray<char[4]>", [("from", "S4"), ("to", "S4")], 5, True),
        ("float3", "f4", (2, 2, 3), True),
        ("float3", XYZ, 4, True),
        ("float3", "f4", (3, 4), False),
        ("float3", "c8", 3, False),
        ("float2", "c8", (3, 4), True),
        ("float2", "c16", 3, False),
        ("Row", "f4", (4, 3), True),
        ("Row", "f4", (3, 4), False),
        ("Row", "f4", (3, 6), False),
        ("Row", "f4", (12, 1), False),
        ("Tile", "f4", (5, 3, 4), True),
        ("Tile", "f4", (5, 12), True),
        ("Tile", "f4", (5, 4, 3), False),
        ("bool", "?", 4, True),
        ("bool", "i1", 4, False),
        ("unsigned char", "?", 4, False),
        ("float", "V4", 4, False),
    ],
)
def test_what_fits(name, dtype, shape, expected):
    assert fits(parameter(name), dtype, shape) == expected


def test_a_field_past_the_limit_of_names_is_not_taken_for_padding():
    many = ", ".join(f"field{number}" for number in range(4096))
    source = f"""struct Many {{ char {many}; }};
    struct Late {{ double x; int y, late; }};
    __device__ void element(const Late &p, int &y) {{}}"""
    late = compiled(source)[0]
    assert fits(late, "V16") and not fits(late, np.dtype("f8,i4", align=True))


def test_an_array_is_checked_again_when_its_fields_are_renamed():
    bodies = np.zeros(3, BODY)
    parameter("Body").view(bodies)
    bodies.dtype.names = tuple("mxyz")
    with pytest.raises(TypeError, match="p must be records"):
        parameter("Body").view(bodies)


def test_other_buffers_have_types_too():
    assert parameter("Row").view((ctypes.c_float * 3 * 4)()).nbytes == 48
    for other in (ctypes.c_float * 4 * 3)(), (ctypes.c_int * 12)(), memoryview(bytes(48)).cast("i"):
        with pytest.raises(TypeError, match="p must be"):
            parameter("Row").view(other)


def test_the_complex_numbers_of_libcudacxx():
    source = """#include <cuda/std/complex>
    __device__ void element(const cuda::std::complex<float> &z, float &y) { y = z.real(); }"""
    z = compiled(source)[0]
    assert fits(z, "c8") and not fits(z, "c16") and not fits(z, "f8")


def test_a_width_and_a_variable_have_axes():
    source = """__constant__ float w[3][4];
    __global__ void f(const float *x, float *y, int n) { *y = *x * w[1][2]; }"""
    x, w, _ = compiled(source, ["width x 3", "constant w"])
    assert fits(x, "f4", (4, 3)) and fits(x, "f4", 12) and fits(w, "f4", (3, 4))
    assert not fits(w, "f4", (4, 3))
    with pytest.raises(TypeError, match=r"shape \(\.\.\., 3\), but has the shape \(3, 4\)"):
        x.view(np.zeros((3, 4), "f4"))


def test_a_new_output_does_not_take_a_shape_that_is_not_its_own():
    source = """__device__ void element(const int (&x)[2][3], int (&y)[3][2]) {
        for (int i = 0; i < 6; i++) y[i % 3][i / 3] = x[i / 3][i % 3];
    }"""
    x = np.arange(24, dtype=np.int32).reshape(4, 2, 3)
    with memstrat.plan(source, 4, quick=True) as plan:
        assert np.array_equal(plan(x), x.transpose(0, 2, 1).reshape(4, 6))
        with pytest.raises(TypeError, match=r"y must be flat or have the shape \(\.\.\., 3, 2\)"):
            plan(x, out=np.empty_like(x))
