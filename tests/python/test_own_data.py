"""--input, --expect and compare(inputs=, expect=), with NumPy as the judge of .npy files."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.format import write_array

import memstrat
from memstrat import _core

QUICK = ["--strategy", "explicit,streams", "--chunks", "3", "--repeats", "2", "--rounds", "1"]
NEGATE = "__device__ void element(const int &x, int &y) { y = -x; }"
AXPY = "#pragma memstrat in_place y\n__device__ void element(const float &x, float &y) { y += x; }"
ROWS = """
#pragma memstrat length starts n + 1
#pragma memstrat length values 100
__global__ void rows(const int *starts, const int *values, int *sums, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    sums[row] = 0;
    for (int i = starts[row]; i != starts[row + 1]; i++) sums[row] += values[i];
}
"""
X = np.arange(-500, 500, dtype=np.int32)


def copy_of(name, before=""):
    return f"{before}\n__device__ void element(const {name} &x, {name} &y) {{ y = x; }}"


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Saves the kernel and the arrays, runs the command, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(status, kernel, words, **arrays):
        Path("k.cu").write_text(kernel)
        for name, array in arrays.items():
            np.save(name, array)
        words = ["memstrat", *words.split(), "--kernel", "k.cu", *QUICK]
        got = _core.main([word.encode() for word in words])
        printed = " ".join("".join(capfd.readouterr()).split())
        assert got == status, printed
        return printed

    return run


BOTH = "--input x=x.npy --expect y=y.npy"
PAIR = np.dtype([(("a title", "a"), "u1"), ("b", [("c", ("f8", (2,)), (1,))])], align=True)


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(
    ("name", "before", "dtype"),
    [
        ("bool", "", "?"),
        ("signed char", "", "i1"),
        ("unsigned short", "", "u2"),
        ("long long", "", "i8"),
        ("double", "", "f8"),
        ("float2", "", "c8"),
        ("__half", "#include <cuda_fp16.h>", "f2"),
        ("__nv_bfloat16", "#include <cuda_bf16.h>", "V2"),
        ("Pair", "struct Pair { unsigned char a; struct { double c[1][2]; } b; };", PAIR),
    ],
)
def test_each_type_arrives_as_numpy_has_it(command, name, before, dtype):
    x = (np.arange(60) % 7).astype("u2" if dtype == "V2" else dtype)
    x = np.frombuffer(x.tobytes(), dtype)
    assert "expected values of y (y.npy)" in command(0, copy_of(name, before), BOTH, x=x, y=x)
    assert "first at index 0" in command(1, copy_of(name, before), BOTH, y=x[::-1])
    assert "but has float32" in command(
        2, copy_of(name, before).replace("float2", "int2"), BOTH, x=np.ones(4, "f4")
    )


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version_and_shape_is_read(command, version):
    for x in X.reshape(10, 100), np.array(7, "i4"), np.asfortranarray(X.reshape(1, -1, 1)):
        with Path("x.npy").open("wb") as file:
            write_array(file, x, version)
        command(0, NEGATE, BOTH + " --json r.json", y=-x.ravel())
        assert json.loads(Path("r.json").read_text())["cases"][0]["workload"]["elements"] == x.size


def test_numpys_own_files_are_read_as_it_reads_them_or_refused(command):
    root = Path(np.__file__).parent
    files = sorted(root.glob("*/tests/data/*.np[yz]"))
    if not files:
        pytest.skip("this NumPy came without its tests")
    read = []
    for file in files:
        words = f"--input x={file} --expect y=y.npy"
        if file.suffix == ".npz":
            assert "zip archive" in command(2, copy_of("double"), words)
        elif "objarr" in file.name:
            assert "pickled Python objects" in command(2, copy_of("double"), words)
        else:
            with warnings.catch_warnings(action="ignore"):
                command(0, copy_of("double"), words, y=np.load(file))
            read.append(file.name)
    assert "win64python2.npy" in read


def test_fields_that_are_arrays_of_arrays_or_of_records_are_read(command):
    types = "struct In { int ids[2]; }; struct Cell { float m[2][3]; In in[2][2]; };"
    inner = np.dtype([("ids", "i4", 2)])
    for m, records in [
        (("f4", (2, 3)), (inner, (2, 2))),
        ((("f4", 3), 2), ((inner, 2), 2)),
    ]:
        x = np.arange(14 * 50, dtype="i4").view([("m", *m), ("in", *records)])
        assert "expected values of y" in command(0, copy_of("Cell", types), BOTH, x=x, y=x)


def test_a_file_that_does_not_fit_gets_the_cause_and_the_fix(command):
    def refusal(words="", **arrays):
        return command(2, NEGATE, f"--input x=x.npy {words}", **arrays)

    assert "x=x.npy: No such file" in refusal()
    assert "must be int32, but has int64; convert it with .astype('int32')" in refusal(
        x=X.astype("i8")
    )
    assert "has uint32" in refusal(x=X.astype("u4"))
    assert "has U1" in refusal(x=np.array(["a"]))
    assert "has datetime64" in refusal(x=X.astype("M8[ns]"))
    assert "big-endian" in refusal(x=X.astype(">i4"))
    assert "big-endian" in refusal(x=np.zeros(3, [("a", "<i2"), ("b", ">i2")]))
    assert "Fortran order" in refusal(x=X.reshape(10, 100).T)
    assert "pickled" in refusal(x=np.zeros(3, [("a", "O")]))
    assert "x (x.npy) is empty" in refusal(x=X[:0])
    assert "has 1000 elements, but must have 1001" in refusal("--elements 1001", x=X)
    assert "has 999 elements, but must have 1000, like x" in refusal("--expect y=y.npy", y=X[1:])
    assert "must have 999" in refusal("--expect y=x.npy --elements 999")
    assert "given twice" in refusal("--input x=x.npy")
    assert "the kernel's arrays are x and y" in refusal("--input X=x.npy")
    assert "NAME=FILE.npy" in refusal("--input x.npy")
    assert "y is only written" in refusal("--input y=x.npy")
    assert "x is only read" in refusal("--expect x=x.npy")
    assert "is an input" in refusal("--json x.npy")
    whole = Path("x.npy").read_bytes()
    for contents, cause in [
        (b"", "is empty"),
        (b"1 2 3\n", "np.loadtxt"),
        (pickle.dumps(X), "pickle"),
        (whole[:4], "cut short"),
        (whole[:40], "cut short"),
        (whole[:-1], "3999 of its array's 4000 bytes"),
        (whole + whole, "one array in each file"),
        (whole.replace(b"Y\x01", b"Y\x04", 1), "version 4.0"),
        (whole.replace(b"(1000,)", b"(-100,)"), "header cannot be understood"),
    ]:
        Path("x.npy").write_bytes(contents)
        assert cause in refusal()


def test_files_follow_the_rules_of_a_plan(command):
    body = copy_of("Body", "struct Body { float x, m; };")
    for dtype in "f8", "i4", [("m", "f4"), ("x", "f4")], [("é'", "f4"), ("m", "f4")]:
        assert "x must be" in command(2, body, "--input x=x.npy", x=np.zeros(4, dtype))
    command(0, body, BOTH, x=np.ones((4, 2), "f4"), y=np.ones(4, [("x", "f4"), ("m", "f4")]))
    assert "shape (..., 2), but has the shape (2, 4)" in command(
        2, body, BOTH, y=np.ones((2, 4), "f4")
    )
    assert "but has bool" in command(2, copy_of("unsigned char"), BOTH, x=np.ones(4, "?"))
    assert "shapes (10, 100) and (100, 10)" in command(
        2, NEGATE, BOTH, x=X.reshape(10, 100), y=-X.reshape(100, 10)
    )


def test_a_wrong_answer_makes_every_strategy_wrong(command):
    y = -X
    y[700] = -5
    printed = command(1, NEGATE, BOTH + " --json r.json", x=X, y=y)
    assert "y (y.npy) is not as expected, first at index 700: got -200, expected -5" in printed
    assert "gave the expected values" not in printed
    assert [row["status"] for row in memstrat.load("r.json").rows] == ["wrong", "wrong"]


def test_in_place_data_and_the_tolerance(command):
    x = X.astype("f4")
    words = "--input x=x.npy --input y=x.npy --expect y=y.npy"
    assert "give a tolerance" in command(1, AXPY, words, x=x, y=2 * x + np.float32(1e-4))
    command(0, "#pragma memstrat tolerance 1e-3\n" + AXPY, words)
    assert "--passes changes" in command(2, AXPY, words + " --passes 2")
    assert "y must be given as an input too" in command(2, AXPY, BOTH)
    assert "your own data for x (x.npy)." in command(0, AXPY, "timeline --input x=x.npy")


def test_the_tolerance_of_a_sum_does_not_cover_the_other_outputs(command):
    kernel = """#pragma memstrat sum total
    __device__ void element(const float &x, float &y, float &total) { y = x; total += x; }"""
    x = np.abs(X).astype("f4")
    words = "--input x=x.npy --expect y=y.npy --expect total=t.npy"
    command(0, kernel, words, x=x, y=x, t=x.sum(keepdims=True) * np.float32(1.0005))
    assert "give a tolerance" in command(1, kernel, words, y=x * np.float32(1.0005))


def test_offsets_keep_their_order_in_every_run(command):
    starts, values = np.array([0, 3, 3, 50, 100], "i4"), X[:100]
    sums = np.diff(np.append(0, values.cumsum())[starts]).astype("i4")
    words = "--input starts=s.npy --input values=v.npy"
    command(0, ROWS, words + " --expect sums=y.npy", s=starts, v=values, y=sums)
    command(0, ROWS, words + " --elements 4")
    assert "give --elements" in command(2, ROWS, words)
    assert "has 5 elements, but must have 4" in command(2, ROWS, words + " --elements 3")


def test_resume_and_compare_notice_other_data(command, capfd):
    sweep = "sweep --input x=x.npy --elements 10,1000 --json a.json"
    command(0, NEGATE, sweep, x=X)
    command(0, NEGATE, sweep + " --resume")
    assert "other input files" in command(2, NEGATE, sweep + " --resume", x=X[::-1])
    command(0, NEGATE, sweep.replace("a.json", "b.json"))
    assert _core.main([b"memstrat", b"compare", b"a.json", b"b.json"]) == 0
    assert "the input data" in capfd.readouterr().out
    command(0, NEGATE, "sweep --input x=x.npy --json c.json")
    assert "other options" in command(2, NEGATE, f"sweep {BOTH} --json c.json --resume", y=-X)


def compare(kernel, **options):
    return memstrat.compare(kernel, strategies=["explicit", "streams"], repeats=2, **options)


def test_compare_takes_arrays_by_name_or_in_order():
    assert compare(NEGATE, inputs={"x": X}, expect={"y": -X}).ok
    results = compare(NEGATE, inputs=[X], expect=[X])
    assert not results.ok and "got 500, expected -500" in results.rows[1]["reason"]
    x = X.astype("f4")
    x.flags.writeable = False
    assert compare(AXPY, inputs=[x, x], expect=2 * x).ok
    assert compare(AXPY, inputs={"y": x}).rows[0]["elements"] == 1000


def test_compare_sees_constants_and_passes_declarations_on():
    kernel = """
    __constant__ int table[4];
    __device__ void element(const int &x, int &y) { y = SIGN * table[x & 3]; }
    """
    table = np.array([5, -6, 7, -8], "i4")
    options = {"declare": ["constant table"], "define": {"SIGN": "-1"}}
    assert compare(kernel, inputs={"x": X, "table": table}, expect=[-table[X & 3]], **options).ok
    with pytest.raises(memstrat.UsageError, match="table has 3 elements, but must have 4"):
        compare(kernel, inputs={"table": table[:3]}, **options)


def test_compare_refuses_arrays_that_do_not_fit():
    with pytest.raises(TypeError, match="x must be int32"):
        compare(NEGATE, inputs=[X.astype("f4")])
    with pytest.raises(TypeError, match=r"\(x\), but 2"):
        compare(NEGATE, inputs=[X, X])
    with pytest.raises(memstrat.UsageError, match="no array called z"):
        compare(NEGATE, inputs={"z": X})
    with pytest.raises(memstrat.UsageError, match="x must be given as an input"):
        compare(NEGATE, expect=[X])
    with pytest.raises(memstrat.UsageError, match="x is empty"):
        compare(NEGATE, inputs=[X[:0]])
