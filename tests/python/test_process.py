"""Import, fork and exit, each in an interpreter of its own."""

import importlib.util

import pytest
from support import run_script

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="no PyTorch")


def test_importing_and_planning_leave_the_affinity_alone_and_load_no_openmp():
    script = """
        import os, numpy
        def state():
            return os.sched_getaffinity(0), {m for m in open("/proc/self/maps") if "libgomp" in m}
        before = state()
        from support import *
        assert doubles(memstrat.plan(SCALE, N, quick=True))
        print(state() == before)
    """
    assert run_script(script, OMP_PROC_BIND="true") == "True"


@pytest.mark.parametrize(
    "work",
    [
        "pass",
        pytest.param("import torch; torch.rand(1 << 22).exp().sum()", marks=needs_torch),
    ],
)
def test_a_child_can_plan_if_its_parent_left_cuda_alone(work):
    script = f"""
        {work}
        from support import *
        print(status_of_child(lambda: 7 * doubles(memstrat.plan(SCALE, 1 << 20, quick=True))))
    """
    assert run_script(script) == "7"


def test_a_child_that_inherits_a_busy_plan_is_told_of_the_fork_and_exits():
    script = """
        import threading
        from support import *
        plan = memstrat.plan(SCALE, N, quick=True, in_flight=2)
        x, y = arrays(pinned=True)
        ordinary = arrays()[0]
        stop = threading.Event()

        def call():
            while not stop.is_set():
                plan.submit(ordinary), plan(ordinary)

        def child():
            uses = [
                lambda: plan(x, out=y),
                lambda: plan.submit(x, out=y),
                lambda: plan.bind(x, out=y),
                lambda: memstrat.plan(SCALE, N),
                lambda: memstrat.pinned_empty(1),
            ]
            told = 0
            for use in uses:
                try:
                    use()
                except memstrat.Error as error:
                    told += "fork" in str(error)
            return 10 + told

        thread = threading.Thread(target=call)
        thread.start()
        with memstrat.pin(arrays()[0]):
            statuses = {status_of_child(child) for _ in range(4)}
        stop.set()
        thread.join()
        print(statuses, doubles(plan))
    """
    assert run_script(script) == "{15} True"


def test_a_child_writes_its_own_copy_of_a_small_pinned_array():
    script = """
        from support import *
        x = memstrat.pinned_empty(8, np.int32)
        x[:] = 1

        def child():
            x[:] += 1
            return int(x.sum())

        print(status_of_child(child), x.sum())
    """
    assert run_script(script) == "16 8"


@pytest.mark.parametrize(
    "work",
    [
        "plan(x, out=y)",
        "plan.submit(x, out=y)",
        "plan.bind(x, out=y)",
        "memstrat.plan(SCALE, N)",
        "memstrat.pinned_empty(1 << 20)",
        "with memstrat.pin(x): pass",
    ],
)
def test_exit_is_clean_while_a_daemon_thread_is_at_work(work):
    script = f"""
        import threading, time
        from support import *
        plan = memstrat.plan(SCALE, 1 << 20, quick=True, in_flight=2)
        x, y = arrays(1 << 20)

        def repeat():
            while True:
                {work}

        threading.Thread(target=repeat, daemon=True).start()
        time.sleep(0.1)
        sys.exit(3)
    """
    assert run_script(script, status=3) == ""


def test_submitted_work_ends_before_the_process_and_later_exit_hooks_can_call():
    script = """
        import atexit
        atexit.register(lambda: print(np.array_equal(y, 2 * x), doubles(plan)))
        from support import *
        plan = memstrat.plan(SCALE, N, pinned=True, quick=True, in_flight=2)
        x, y = arrays(pinned=True)
        plan.submit(x, out=y)
    """
    assert run_script(script) == "True True"
