"""Kernels as people write them: right, or refused with the fix."""

import json
import pickle
import warnings

import numpy as np
import pytest
from support import SCALE, N

import memstrat

CUTS = "memstrat-1 strategy=streams-staged slot=4096"
PROMISES = ["elementwise", "out y"]
X = (np.arange(N, dtype=np.int32) * 7919) % 1000 - 500

pytestmark = pytest.mark.filterwarnings("error::memstrat.KernelWarning")


def kernel(body, parameters="const int *x, int *y"):
    return f"""__global__ void k(int n, {parameters}) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        {body}
    }}"""


def run(source, *inputs, out=None, **options):
    with memstrat.plan(source, len(inputs[0]), quick=True, **options) as plan:
        return plan(*inputs, out=out)


@pytest.mark.parametrize(("condition", "holds"), [("true", True), ("x[i] < 0", X < 0)])
def test_a_kernel_that_promises_nothing_is_right_on_any_data(condition, holds):
    source = kernel(f"if (i < n) y[i] = i && {condition} ? x[i] - x[i - 1] : 0;")
    with memstrat.plan(source, N, tuning=CUTS) as plan:
        plan(np.zeros(N, np.int32))
        assert np.array_equal(plan(X), np.where(holds, np.diff(X, prepend=X[0]), 0))


def test_a_false_promise_of_elementwise_is_right_and_warns_once():
    source = kernel("if (i < n) y[i] = i ? x[i] - x[i - 1] : 0;")
    expected = np.diff(X, prepend=X[0])
    with memstrat.plan(source, N, declare=PROMISES, tuning=CUTS) as plan:
        with pytest.warns(memstrat.KernelWarning, match="uncut") as seen:
            assert np.array_equal(plan.submit(X).wait(), expected)
        assert [warning.filename for warning in seen] == [__file__]
        assert np.array_equal(plan(X), expected)


def test_a_kernel_that_is_declared_elementwise_is_cut():
    source = kernel("if (i < n) y[i] = 2 * x[i];")
    with memstrat.plan(source, N, declare=PROMISES, tuning=CUTS) as plan:
        assert np.array_equal(plan(X), 2 * X)
        assert plan.strategy == "streams-staged" and "slot=4096 " in plan.tuning


def test_check_sees_what_the_first_call_could_not():
    source = kernel("if (i < n) y[i] = i && x[i] < 0 ? x[i - 1] : 1 + x[i];")
    original = memstrat.plan(source, N, declare=PROMISES, tuning=CUTS, check=True)
    with pickle.loads(pickle.dumps(original)) as plan:
        assert np.array_equal(plan(abs(X)), 1 + abs(X))
        with pytest.raises(memstrat.RunError, match=r"index \d+ of y .* uncut"):
            plan(-1 - abs(X))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if (i < n && x[i] > 0) y[i] = x[i];", np.where(X > 0, X, 9)),
        ("if (i < n) y[i] += x[i];", X + 9),
    ],
)
def test_an_output_keeps_its_values_and_a_false_promise_of_out_is_refused(body, expected):
    y = np.full(N, 9, np.int32)
    with pytest.raises(memstrat.UsageError, match="in_place y"):
        run(kernel(body), X, out=y, declare="out y")
    assert (y == 9).all()
    assert np.array_equal(run(kernel(body), X, out=y), expected)


def test_a_width_may_be_a_scalar_whose_value_python_gives():
    body = "if (i < n) for (int j = 0; j < C; j++) y[i * C + j] = x[i * C + C - 1 - j];"
    source = kernel(body, "const int *x, int *y, int C")
    rows = X[:600].reshape(100, 6)
    with memstrat.plan(source, 100, declare="width C", scalars={"C": 6}, quick=True) as plan:
        assert np.array_equal(plan(rows), rows[:, ::-1])
        with pytest.raises(memstrat.UsageError, match="C sets the length"):
            plan(rows, scalars={"C": 7})
    with pytest.raises(memstrat.UsageError, match="C is a width"):
        run(source, rows, declare="width C", scalars={"C": 0})
    with pytest.raises(memstrat.KernelError, match="width C"):
        run(source, rows, scalars={"C": 6})


def test_a_maximum_is_no_sum():
    source = "__device__ void element(const int &x, int &best) { best = x > best ? x : best; }"
    with pytest.raises(memstrat.UsageError, match="max best"):
        run(source, np.int32([1, 5, 3]), declare=["sum best"])
    assert run(source, np.int32([1, 5, 3]), declare=["max best"]).tolist() == [5]


# The simulator runs one thread at a time, so it has no races.
def test_a_sum_without_atomics_is_right_or_refused():
    source = "__device__ void element(const int &x, int *bins) { bins[x & 3] += 1; }"
    try:
        assert np.array_equal(run(source, X, declare=["sum bins 4"]), np.bincount(X & 3))
    except memstrat.UsageError as refusal:
        assert "atomic" in str(refusal)


def test_a_result_of_nan_is_said_to_prove_nothing():
    source = "__device__ void element(const float &x, float &y) { y = sqrtf(x - 273.15f); }"
    with warnings.catch_warnings(action="ignore"):
        results = memstrat.compare(source, 1000, strategies="explicit,streams", repeats=1)
    assert "NaN" in str(results)


def test_constant_variables_are_further_inputs():
    source = """__constant__ int c[2];
    __device__ void element(const int &x, int &y) { y = c[0] * x + c[1]; }"""
    with memstrat.plan(source, N, declare="constant c", tuning=CUTS) as plan:
        for a, b in ((2, 3), (-4, 5)):
            assert np.array_equal(plan(X, np.int32([a, b])), a * X + b)


def test_only_what_the_compiler_sees_counts(tmp_path, monkeypatch):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers/b.h").write_text(f"#pragma memstrat scalar b{' ' * 300}7\n")
    source = """#include <b.h>
    #if 0
    #pragma memstrat steps 2
    __device__ void element(const int &x, int &y, int b, int a) {}
    #endif
    #define PARAMETERS const T &x, T &y, int a, int b, size_t index = 0
    __device__ void element(PARAMETERS) { y += a * x + b + ON * index; }"""
    monkeypatch.chdir(tmp_path)
    options = {"include": ["headers"], "define": {"T": "int", "ON": True}, "scalars": {"a": 3}}
    saved = pickle.dumps(memstrat.plan(source, N, declare=["in_place y"], quick=True, **options))
    monkeypatch.undo()
    y = pickle.loads(saved)(X, out=np.ones(N, np.int32))
    assert np.array_equal(y, 1 + 3 * X + 7 + np.arange(N))


@pytest.mark.parametrize("line", ["memstrat steps 1,000", "memstart in_place y"])
def test_a_doubtful_pragma_is_refused_with_its_line(line):
    with pytest.raises(memstrat.KernelError, match=r"kernel.cu[(:]2"):
        run(f"\n#pragma {line}\n{SCALE}", X)


def test_a_header_in_angle_brackets_is_part_of_the_hash(tmp_path):
    (tmp_path / "k.cu").write_text("#include <gain.h>\n" + SCALE.replace("a * x", "GAIN * x"))
    (tmp_path / "gain.h").write_text("#define GAIN 2\n")
    saved = pickle.dumps(memstrat.plan(tmp_path / "k.cu", N, quick=True))
    (tmp_path / "gain.h").write_text("#define GAIN 3\n")
    with pytest.raises(memstrat.KernelError, match="not as they were"):
        pickle.loads(saved)(X)


def test_each_array_has_its_own_width():
    source = """__device__ void element(const float *row, float &mean) {
        mean = 0;
        for (int i = 0; i < 64; i++) mean += row[i] / 64;
    }"""
    rows = X[:6400].astype(np.float32).reshape(100, 64)
    means = run(source, rows, declare=["width row 64"])
    np.testing.assert_array_equal(means, rows.mean(axis=1), strict=True)


def test_arrays_of_their_own_length():
    source = kernel("if (i < n * m) y[i] = x[i / m];", "int m, const int *x, int *y")
    declare = ["length y n * m", "grid (n * m + 63) / 64", "block 64"]
    with memstrat.plan(source, N, declare=declare, scalars={"m": 3}, quick=True) as plan:
        for x in (X, X[:10]):
            assert np.array_equal(plan(x, scalars={"m": 3}), x.repeat(3))
        with pytest.raises(memstrat.UsageError, match="y has 10 elements, but must have 30"):
            plan(X[:10], out=np.empty(10, np.int32))
        with pytest.raises(memstrat.UsageError, match="m sets the length"):
            plan(X, scalars={"m": 2})


def test_where_every_array_has_its_own_length_the_count_is_the_plans():
    source = kernel("if (i < n * n) y[i] = x[i / n] * x[n + i % n];")
    declare = ["length x 2 * n", "length y n * n", "grid n", "block n"]
    with memstrat.plan(source, 30, declare=declare, quick=True) as plan:
        assert np.array_equal(plan(X[:60]), np.outer(X[:30], X[30:60]).ravel())
        with pytest.raises(memstrat.UsageError, match="x has 30 elements, but must have 60"):
            plan(X[:30])


def test_standard_names_and_the_users_own():
    source = """#include <float.h>
    #include <math.h>
    #include <stdint.h>
    #define T double
    #define P 2
    __device__ void element(const uint &x, T &y, T &total) {
        y = x == UINT32_MAX ? INFINITY : x ? P * M_PI : FLT_MAX;
        total += x;
    }"""
    y, total = run(source, np.uint32([0, 1, 2**32 - 1]), declare=["sum total"])
    assert y.tolist() == [np.finfo(np.float32).max, 2 * np.pi, np.inf] and total[0] == 2**32


def test_a_template_with_dynamic_shared_memory():
    source = """template <class T, int factor> __global__ void k(int n, const T *x, T *y) {
        extern __shared__ int own[];
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) { own[threadIdx.x] = x[i]; y[i] = factor * own[threadIdx.x]; }
    }"""
    declare = ["kernel k<int, 2>", "block 128", "shared 512"]
    assert np.array_equal(run(source, X, declare=declare), 2 * X)


def test_a_lone_kernel_in_a_namespace():
    source = f"namespace outer {{ {kernel('if (i < n) y[i] = -x[i];')} }}"
    assert np.array_equal(run(source, X), -X)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "__global__ void k(const int *x, int *y, unsigned char n) { y[0] = x[0]; }",
            "n cannot hold 300, the count of elements",
        ),
        (
            "__device__ void element(const int &x, int &y, unsigned char index) { y = index; }",
            "index cannot hold 299, the index of an element",
        ),
    ],
)
def test_a_parameter_too_narrow_for_the_count_is_named(source, words):
    with pytest.raises(memstrat.Error, match=f"{words}; give it a wider type"):
        run(source, X[:300], declare="uncut")


def test_a_length_that_cannot_be_had_names_its_array():
    with pytest.raises(memstrat.UsageError, match="gives y a length of 0"):
        run(kernel("if (i < n / 4) y[i] = x[i];"), X[:3], declare="length y n / 4")


def test_a_mismatch_names_its_output_and_shows_its_sign():
    source = kernel("if (i < n) y[i] = i && x[i] < 0 ? x[i - 1] : -5;")
    with memstrat.plan(source, N, declare=PROMISES, tuning=CUTS, check=True) as plan:
        plan(np.ones(N, np.int32))
        with pytest.raises(memstrat.Error, match=r"of y is .* but -1 \(0xffffffff\) by one"):
            plan(np.full(N, -1, np.int32))


def test_a_variable_that_nothing_sets_is_refused():
    source = "__constant__ int k; __device__ void element(const int &x, int &y) { y = x + k; }"
    with pytest.raises(memstrat.KernelError, match="reads k, which nothing sets"):
        memstrat.compare(source, 100, strategies="explicit", repeats=1)


def test_compare_records_the_promises_that_a_plan_would_need(tmp_path):
    source = kernel("if (i < n) y[i] = 2 * x[i];")
    memstrat.compare(source, 100, strategies="explicit", repeats=1).save(tmp_path / "r.json")
    record = json.loads((tmp_path / "r.json").read_text())
    assert record["lacks_elementwise"] and record["lacks_out"] == "y"
