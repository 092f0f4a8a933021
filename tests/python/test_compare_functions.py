"""memstrat.compare on a function of CuPy arrays or PyTorch tensors."""

import contextlib
import itertools
import os
import re
import signal
import threading

import numpy as np
import pytest

import memstrat

FEW = ["explicit", "streams"]


def data(shape=(300, 5), dtype="float32"):
    return np.random.default_rng(1).normal(size=shape).astype(dtype)


def compare(library, f, *inputs, strategies=FEW, **options):
    inputs = inputs or (data(),)
    return memstrat.compare(
        f, inputs=inputs, using=library.name, strategies=strategies, repeats=1, **options
    )


def statuses(results):
    return {row["strategy"]: row["status"] for row in results.rows}


def reason(results):
    return results.rows[-1]["reason"]


def test_every_strategy_runs_a_function_on_the_callers_thread_and_stream(library):
    seen = set()

    def blend(x, k):
        seen.add((threading.get_ident(), library.current_stream(), library.owns(x), x.shape[1:]))
        library.delay() if len(x) == 3001 else None
        return (x * x).sum(1) + library.cast(k, "float32"), k * 2, x > 0

    x, k = data((3001, 6, 2))[:, ::2, 0], np.arange(3001)
    with library.new_stream():
        results = compare(library, blend, x, k, strategies=None)
        assert seen == {(threading.get_ident(), library.current_stream(), True, (3,))}
    found = statuses(results)
    assert results.ok, results
    assert {found[name] for name in (*FEW, "explicit-pinned", "streams-staged")} == {"ok"}
    for row in results.rows:
        assert (row["pipeline"], row["elements"]) == ("blend", 3001)
        if row["strategy"].startswith("managed"):
            assert row["status"] == "ok" or (
                not library.is_simulated and "managed" in row["reason"].lower()
            )
    assert found["zero-copy"] == found["cpu"] == "skipped"
    assert "streams-staged" in repr(results)


def test_the_function_gets_the_callers_rows_in_more_than_one_order(library):
    x = np.arange(40, dtype="int32").reshape(20, 2)
    starts = set()

    def look(a, b):
        rows = library.to_host(a)
        assert np.array_equal(rows[:, 0], library.to_host(b))
        if len(rows) == 20 and rows.any():
            assert np.array_equal(rows, np.roll(x, -rows[0, 0] // 2, 0))
            starts.add(int(rows[0, 0]))
        return a

    assert compare(library, look, x, x[:, 0], strategies="explicit").ok
    assert len(starts) >= 2


def test_elements_and_size_choose_the_rows(library):
    rows = compare(library, lambda x: x + 1, elements=[1, 50], strategies="explicit").rows
    assert [(row["elements"], row["status"]) for row in rows] == [(1, "ok"), (50, "ok")]
    assert compare(library, lambda x: x + 1, size=200).rows[0]["elements"] == 10


def sort_rows(xp, x):
    return x.sort(0).values if xp.__name__ == "torch" else xp.sort(x, 0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "f",
    [lambda xp, x: x - x.mean(0), lambda xp, x: x.cumsum(0), sort_rows],
    ids=["mean", "cumsum", "sort"],
)
def test_rows_that_depend_on_each_other_are_caught(library, f, dtype):
    results = compare(library, lambda x: f(library.xp, x), data(dtype=dtype))
    assert statuses(results) == {"explicit": "ok", "streams": "wrong"}
    assert "rows depend on each other" in reason(results)
    assert "halo" in reason(results) and "kernel" not in reason(results)


@pytest.mark.parametrize("shape", [(1_000_000,), (6, 400_000)], ids=["many", "wide"])
def test_a_mean_is_caught_in_many_rows_and_in_wide_ones(library, shape):
    results = compare(
        library, lambda x: x - x.mean(0), data(shape, "float16"), strategies="streams"
    )
    assert "rows depend on each other" in reason(results)


def test_a_sort_is_caught_on_sorted_data(library):
    results = compare(library, lambda x: sort_rows(library.xp, x), np.arange(100))
    assert "rows depend on each other" in reason(results)


def test_the_reason_names_the_callers_row(library):
    x = np.zeros(100, "float32")
    x[70] = 1
    results = compare(library, lambda x: x * len(x), x)
    assert re.search(r"row 70 of result 0 has 100 ", reason(results))


def test_a_function_that_is_not_repeatable_is_named_so(library):
    calls = itertools.count()
    results = compare(library, lambda x: x + next(calls))
    assert set(statuses(results).values()) == {"wrong"}
    assert "not repeatable" in reason(results) and "model.eval()" in reason(results)


@pytest.mark.parametrize(
    ("dtype", "error"),
    [("float16", 2e-3), ("float32", 1e-6), ("float64", 1e-12), ("complex64", 1e-6)],
)
def test_rounding_passes_within_the_tolerance(library, dtype, error):
    def f(x):
        return x if len(x) == 300 else x + 100 * error

    x = data(dtype=dtype) * 100
    x[::3] = 0
    assert compare(library, f, x).ok
    assert "tolerance above 0" in reason(compare(library, f, x, tolerance=0))


def test_each_result_has_a_tolerance_of_its_own(library):
    def f(x):
        return x * 1e6, x if len(x) == 300 else x + 0.1

    x = data()
    x[7] = 1e30  # An outlier must not widen it either.
    assert "of result 1 " in reason(compare(library, f, x))
    assert compare(library, f, x, tolerance=0.5).ok


def test_a_function_may_change_its_input(library):
    def f(x):
        x *= 2
        return x

    x = data()
    assert compare(library, f, x, strategies=None).ok
    assert np.array_equal(x, data())


def test_an_input_that_the_function_keeps_stays_valid(library):
    kept = {}

    def f(x):
        kept[len(x)] = x[:]
        return x + 1

    assert compare(library, f, np.full(300, 7), strategies="explicit").ok
    assert len(kept) > 2
    assert all((library.to_host(x) == 7).all() for x in kept.values())


def test_a_function_that_begins_to_keep_its_input_later_is_refused(library):
    kept = []

    def f(x):
        if len(x) == 300:
            kept.append(x)
        return x + 1

    with pytest.raises(memstrat.UsageError, match="kept an input"):
        compare(library, f, np.full(300, 7), strategies="explicit")


class MistakeError(Exception):
    pass


@pytest.mark.parametrize("at", [0, 1, 4, 10, 25, 40])
def test_an_exception_comes_through_and_the_next_call_works(library, at):
    calls, mistake = itertools.count(), MistakeError()

    def f(x):
        y = x + 1
        if next(calls) == at:
            raise mistake
        return y

    with pytest.raises(MistakeError) as caught:
        compare(library, f, strategies=None)
    assert caught.value is mistake and next(calls) == at + 1
    assert at == 0 or "x" not in caught.traceback[-1].locals  # Its memory is gone.
    assert compare(library, f).ok


def test_ctrl_c_comes_through(library):
    calls = itertools.count()
    timer = threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT))

    def f(x):
        if next(calls) == 5:
            timer.start()
        return x + 1

    with pytest.raises(KeyboardInterrupt):
        memstrat.compare(f, inputs=(data(),), using=library.name, repeats=10000)
    timer.join()
    assert compare(library, f).ok


def test_running_out_of_memory_says_how_to_take_fewer_rows(library):
    def f(x):
        if len(x) > 100:
            raise library.out_of_memory(*((1, 1) if library.name == "cupy" else ("full",)))
        return x

    with pytest.raises(library.out_of_memory) as caught:
        compare(library, f)
    assert "elements=" in caught.value.__notes__[0]
    assert compare(library, f, elements=100).ok


@pytest.mark.parametrize(
    ("f", "error", "words"),
    [
        (lambda x: x[1:], memstrat.UsageError, "must return as many"),
        (lambda x: x[:4], memstrat.UsageError, "got 300 rows"),
        (lambda x: x.sum(), memstrat.UsageError, "must return as many"),
        (lambda x: x @ x.T, memstrat.UsageError, "must not depend on the batch"),
        (lambda x: x if len(x) < 9 else x > 0, memstrat.UsageError, "bool"),
        (lambda x: x[:, :0], memstrat.UsageError, "nothing to measure"),
        (lambda x: (x,) * 9, memstrat.UsageError, "at most 8"),
        (lambda x: np.zeros(len(x)), TypeError, "must return arrays"),
    ],
)
def test_a_bad_result_is_refused(library, f, error, words):
    with pytest.raises(error, match=words):
        compare(library, f)


@pytest.mark.parametrize(
    ("source", "given", "words"),
    [
        (abs, {}, "needs inputs="),
        (abs, {"inputs": data()}, r"such as \(x,\)"),
        (abs, {"inputs": (data()[:0],)}, "empty"),
        (abs, {"inputs": (data(), data()[1:])}, "same number of rows"),
        (abs, {"inputs": (data(),), "tolerance": -1}, "tolerance"),
        (abs, {"inputs": (data(),), "device": 1}, "current device"),
        (abs, {"inputs": (data(),), "scalars": {"a": 1}}, "scalars"),
        ("kernel.cu", {"tolerance": 1}, "only for a Python function"),
    ],
)
def test_bad_arguments_are_refused(source, given, words):
    with pytest.raises(memstrat.UsageError, match=words):
        memstrat.compare(source, **given)


def test_the_name_is_the_users_text(library, tmp_path):
    def f(x):
        return x

    f.__name__ = "<b>" + "é" * 200
    compare(library, f).save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;é" in page and "<b>é" not in page


@pytest.mark.parametrize("precision", [None, "float16", "bfloat16"])
def test_a_model_is_right_only_in_eval_mode(torch, precision):
    torch.manual_seed(1)
    nn = torch.nn
    layers = [nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 14 * 14, 16)]
    model = nn.Sequential(*layers, nn.BatchNorm1d(16)).cuda()
    given = {"inputs": (data((64, 3, 16, 16)),), "strategies": FEW, "repeats": 1}
    cast = torch.autocast("cuda", getattr(torch, precision)) if precision else None
    with torch.no_grad(), cast or contextlib.nullcontext():
        results = memstrat.compare(model.eval(), **given)
        assert results.ok and results.rows[0]["pipeline"] == "Sequential", results
        assert "rows depend on each other" in reason(memstrat.compare(model.train(), **given))
        assert "not repeatable" in reason(memstrat.compare(nn.Dropout(), **given))


def test_tensors_of_bfloat16_are_taken(torch):
    x = torch.from_numpy(data()).bfloat16()
    assert memstrat.compare(lambda x: x * 2, inputs=(x,), repeats=1).ok
