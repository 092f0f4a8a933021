"""Pickled and copied plans."""

import copy
import multiprocessing
import pickle
import weakref

import numpy as np
import pytest
from support import GRAPH, SCALE, N, arrays, doubles, run_script

import memstrat


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda plan: pickle.loads(pickle.dumps(plan))]
)
def test_a_copy_is_unbound_and_outlives_the_original(duplicate):
    with memstrat.plan(SCALE, N, scalars={"a": 5}, tuning=GRAPH) as plan:
        x, y = arrays()
        plan.bind(x, out=y)
        tuning, other = plan.tuning, duplicate(duplicate(plan))
    watched = weakref.ref(y)
    del y
    assert watched() is None and "not yet built" in repr(other)
    assert np.array_equal(other(x), 5 * x) and other.tuning == tuning
    with pytest.raises(memstrat.UsageError, match="closed"):
        duplicate(plan)


def test_a_tuning_for_another_gpu_is_replaced():
    plan = memstrat.plan(SCALE, N, tuning="memstrat-1 strategy=explicit", quick=True)
    saved = pickle.dumps(plan)
    gpu = plan.tuning.split("gpu=")[1].encode()
    assert pickle.loads(saved).strategy == "explicit"
    other = pickle.loads(saved.replace(gpu, b"x" * len(gpu)))
    assert other.strategy == "streams-staged" and doubles(other)


def test_a_copy_carries_the_text_and_checks_the_includes(tmp_path, monkeypatch):
    source = b'#include "a.h" // \xe9\n__device__ void element(const int &x, int &y) { y = A * x; }'
    (tmp_path / "k.cu").write_bytes(source)
    (tmp_path / "a.h").write_text("#define A 2")
    monkeypatch.chdir(tmp_path)
    saved = pickle.dumps(memstrat.plan("k.cu", N, quick=True))
    monkeypatch.undo()
    (tmp_path / "k.cu").unlink()
    assert doubles(pickle.loads(saved))
    for spoil in (lambda path: path.write_text("#define A 3"), lambda path: path.unlink()):
        spoil(tmp_path / "a.h")
        with pytest.raises(memstrat.KernelError, match="includes are not as they were"):
            doubles(pickle.loads(saved))


def test_unpickling_needs_no_gpu():
    saved = pickle.dumps(memstrat.plan(SCALE, N, quick=True))
    script = f"""
        import pickle, memstrat
        plan = pickle.loads({saved!r})
        try:
            plan.strategy
        except memstrat.UnavailableError:
            print(pickle.loads(pickle.dumps(plan)))
    """
    assert "not yet built" in run_script(
        script, CUDA_VISIBLE_DEVICES="", MEMSTRAT_SIM_DEVICE="none"
    )


def test_a_plan_reaches_a_spawned_process():
    plan = memstrat.plan(SCALE, N, quick=True)
    x, _ = arrays()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(plan, (x,)).get(timeout=120), 2 * x)
