"""KeyboardInterrupt at each bytecode of the package in turn."""

import itertools
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from support import LOOKUP, SCALE, N, arrays, doubles

import memstrat

PACKAGE = str(Path(memstrat.__file__).parent)


def is_interrupted(action, step):
    steps = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps) == step:
            raise KeyboardInterrupt
        return trace

    sys._getframe().f_trace_opcodes = True  # Python 3.12 needs this before settrace.
    before = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    assert step > 5, "too few bytecodes were traced"
    return False


@pytest.mark.parametrize("method", ["__call__", "submit", "bind"])
def test_the_plan_works_and_takes_new_constants_afterwards(method):
    n = 64
    plan = memstrat.plan(LOOKUP, n, pinned=True, quick=True, in_flight=2)
    both = [arrays(n, pinned=True), arrays(n)]

    def action():
        x, y = arrays(n)
        getattr(plan, method)(x, np.full(4, -1, np.int32), out=y)

    for step in itertools.count():
        interrupted = is_interrupted(action, step)
        x, y = both[step % 2]
        assert (plan.submit(x, np.full(4, step, np.int32), out=y).wait() == step).all()
        if not interrupted:
            break


def test_work_that_was_started_keeps_its_arrays():
    plan = memstrat.plan(SCALE, N, quick=True, in_flight=2)
    started_and_interrupted = 0
    for step in itertools.count():
        frame = list(arrays())
        y, watched = frame[1], weakref.ref(frame[0])
        if not is_interrupted(lambda f=frame: plan.submit(f[0], out=f[1]), step):
            break
        frame.clear()
        is_kept = watched() is not None
        plan.finish()
        assert is_kept == (y[1] == 2) and watched() is None
        started_and_interrupted += is_kept
    assert started_and_interrupted > 0


def test_a_failure_is_raised_by_the_next_wait():
    source = """__global__ void copy(const int *x, int *y, signed char n) {
        if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x]; }"""
    plan = memstrat.plan(source, 200, strategy="explicit", quick=True, in_flight=2)
    x, y = arrays(200)
    plan(x[:100])  # The first call's check would see the failure at once.
    for step in itertools.count():
        pending = plan.submit(x, out=y)  # The count does not fit in n.
        try:
            is_interrupted(pending.wait, step)
        except memstrat.RunError:
            break
        plan.submit(x[:1]), plan.submit(x[:1]).wait()
        with pytest.raises(memstrat.RunError):
            pending.wait()
    assert step > 5


def test_no_pin_is_left_behind():
    plan = memstrat.plan(SCALE, N, strategy="streams", quick=True)
    x, y = arrays()

    def action():
        with memstrat.pin(x, y):
            pass

    for step in itertools.count():
        if not is_interrupted(action, step):
            break
        plan(x, out=y)
        assert plan.strategy != "streams" and doubles(plan)
