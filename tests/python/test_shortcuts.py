"""What a plan may leave out, and the failures that it may not keep to itself."""

import gc
import sys

import numpy as np
import pytest
from support import LOOKUP, N, arrays, run_script

import memstrat

RAMP = """__global__ void ramp(const int *x, int *y, int n, int t) {
    int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = x[i] + t * i; }"""
# A count above 127 does not fit, which shows only at the launch.
NARROW = """__global__ void copy(const int *x, int *y, signed char n) {
    if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x]; }"""
SMALL_CHUNKS = "memstrat-1 strategy=streams-staged slot=4000"


def uploaded_by(call, counters):
    before = counters().uploaded
    call()
    return counters().uploaded - before


@pytest.mark.parametrize("declare, arrays_up", [([], 2), (["out y"], 1)])
def test_an_output_goes_up_unless_it_is_declared(declare, arrays_up, counters):
    plan = memstrat.plan(RAMP, N, scalars={"t": 1}, declare=declare, strategy="explicit")
    x, y = arrays()
    plan(x, out=y)
    assert uploaded_by(lambda: plan(x, out=y), counters) == arrays_up * x.nbytes


@pytest.mark.parametrize("entries", [4, 1 << 20, (16 << 20) + 1])
def test_one_changed_entry_of_a_constant_is_seen(entries):
    source = LOOKUP.replace("table 4", f"table {entries}").replace("x % 4", "x")
    plan = memstrat.plan(source, 3, quick=True)
    x, table = np.array([0, entries // 2, entries - 1], np.int32), np.zeros(entries, np.int32)
    for value, place in enumerate([*x, *x], 1):
        table[place] = value
        assert np.array_equal(plan(x, table), table[x])
    table += 1
    assert np.array_equal(plan(x, table), table[x])


@pytest.mark.parametrize("declare", [[], ["frozen table"]])
def test_an_unchanged_constant_stays_on_the_gpu(declare, counters):
    plan = memstrat.plan(LOOKUP, N, declare=declare, strategy="explicit")
    (x, y), table = arrays(), np.ones(4, np.int32)
    plan(x, table, out=y)
    assert uploaded_by(lambda: plan(x, table, out=y), counters) == x.nbytes
    table *= 3
    assert (plan(x, table) == (1 if declare else 3)).all()
    plan.refresh()
    assert (plan(x, table) == 3).all()


def test_a_false_promise_that_was_caught_stays_caught_after_bind():
    plan = memstrat.plan(RAMP, N, scalars={"t": 0}, declare="elementwise", quick=True)
    x, y = arrays(pinned=True)
    with pytest.warns(memstrat.KernelWarning, match="whole arrays"):
        plan(x, out=y, scalars={"t": 1})
    plan.bind(x, out=y)
    assert ",uncut" in plan.tuning
    plan(x, out=y)
    assert np.array_equal(plan(x, out=y, scalars={"t": 2}), 3 * x)


# As release 1.2 saved them for this kernel, and as a comparison prints them.
@pytest.mark.parametrize(
    "route",
    [
        "streams-staged copies=engine direct=none chunks=9 streams=3 slot=20000 threads=2",
        "streams schedule=two-way chunk-sizes=equal copies=kernel graph=off chunks=4 streams=1",
        "streams schedule=per-engine chunk-sizes=tapered direct=outputs chunks=6 streams=3",
        "managed-streams chunks=4",
    ],
)
def test_a_tuning_for_chunks_suits_a_plan_that_runs_whole(route):
    line = f"memstrat-1 strategy={route} elements={N} arrays=in4,out4"
    plan = memstrat.plan(RAMP, N, scalars={"t": 0}, tuning=line)
    x, y = arrays(pinned=True)
    plan(x, out=y)
    assert np.array_equal(plan(x, out=y, scalars={"t": 1}), 2 * x)
    memstrat.plan(RAMP, N, scalars={"t": 0}, tuning=plan.tuning, declare="out y").close()


def failing_plan():
    plan = memstrat.plan(NARROW, 200, strategy="explicit", quick=True, in_flight=2)
    plan(arrays(100)[0])  # The first call's check would see the failure at once.
    return plan, plan.submit(arrays(200)[0])


@pytest.mark.parametrize("later", [0, 5])
@pytest.mark.parametrize("end", ["finish", "close", "__exit__"])
def test_a_failure_that_nobody_waited_for_is_raised_once(end, later):
    plan, pending = failing_plan()
    with memstrat.pin(np.ones(1000)):
        for _ in range(later):
            plan.submit(arrays(1)[0])
    with pytest.raises(memstrat.RunError, match="a submitted execution failed.*cannot hold 200"):
        getattr(plan, end)(*[None] * 3 * (end == "__exit__"))
    with pytest.raises(memstrat.RunError):
        pending.wait()
    plan.close()


def test_a_failure_that_a_wait_raised_is_not_raised_again():
    plan, pending = failing_plan()
    with plan, pytest.raises(memstrat.RunError):
        pending.wait()


def test_a_failure_does_not_hide_the_exception_that_ends_a_block():
    with pytest.raises(KeyError) as raised, failing_plan()[0]:
        raise KeyError
    assert "submitted execution failed" in raised.value.__notes__[0]


def test_a_failure_of_a_plan_that_is_dropped_or_left_at_exit_is_printed(monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda it: seen.append(it.exc_type))
    failing_plan()
    gc.collect()
    assert seen == [memstrat.RunError]
    script = """
        import sys, test_shortcuts
        sys.unraisablehook = lambda it: print(it.exc_value)
        kept = test_shortcuts.failing_plan()"""
    assert "a submitted execution failed" in run_script(script)


def test_a_function_that_asks_for_the_ends_runs_whole():
    source = """__device__ void element(const int &x, int &y, size_t before) {
        y = x < 0 && before ? (&x)[-1] : x; }"""
    plan = memstrat.plan(source, N, tuning=SMALL_CHUNKS)
    x, _ = arrays()
    assert np.array_equal(plan(x), x)
    assert np.array_equal(plan(-1 - x)[1:], -1 - x[:-1])
