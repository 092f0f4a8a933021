"""Plans, on the simulator in CI and on a GPU where the wheel is installed."""

import array
import gc
import sys
import threading
import time
import weakref

import numpy as np
import pytest

import memstrat

PRODUCT = "__device__ void element(const float &x, const double &y, float &z) { z = x * y; }"
EVERY_ROLE = """
#pragma memstrat constant table 4
#pragma memstrat in_place y
#pragma memstrat sum total
#pragma memstrat scalar a 1
__device__ void element(const int &x, const int *table, int &y, long long &total, int a) {
    y += a * table[x % 4];
    total += x;
}
"""
N = 50_001


@pytest.fixture(scope="module")
def product():
    with memstrat.plan(PRODUCT, N, in_flight=2) as plan:
        yield plan


def arrays(n=N):
    random = np.random.default_rng(n)
    return random.random(n, np.float32), random.random(n), np.full(n, -1, np.float32)


def is_product(x, y, z):
    return np.array_equal(z, (x * y).astype(np.float32))


@pytest.mark.parametrize("n", [N, 1000, 1, 0])
def test_any_length_up_to_the_plans(product, n):
    x, y, z = arrays(n)
    assert product(x, y, out=z) is z
    assert is_product(x, y, z)


def test_new_outputs_have_the_inputs_shape(product):
    x, y, _ = (a.reshape(20, 30) for a in arrays(600))
    assert is_product(x, y, product(x, y))


def test_any_contiguous_buffer_is_written_in_place(product):
    x, y, _ = arrays(100)
    z = bytearray(400)
    product(x.tobytes(), array.array("d", y), out=z)
    assert is_product(x, y, np.frombuffer(z, np.float32))


def test_tensors_of_pytorch(product):
    torch = pytest.importorskip("torch")
    x, y, z = arrays()
    product(torch.from_numpy(x), torch.from_numpy(y), out=torch.from_numpy(z))
    assert is_product(x, y, z)
    with pytest.raises(TypeError, match="x cannot be used.*grad"):
        product(torch.ones(N, requires_grad=True), y, out=z)


def read_only(a):
    return np.frombuffer(a.tobytes(), a.dtype)


def misaligned(a):
    return np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1)


@pytest.mark.parametrize(
    ("spoil", "kind", "message"),
    [
        (lambda x, y, z: (x, x, z), TypeError, "y must be float64, but has float32"),
        (lambda x, y, z: (x.view(np.int32), y, z), TypeError, "x must be float32"),
        (lambda x, y, z: (x.astype(">f4"), y, z), TypeError, "x must be float32"),
        (lambda x, y, z: (list(x), y, z), TypeError, "not list"),
        (lambda x, y, z: (x, z), TypeError, r"inputs are \(x, y\)"),
        (lambda x, y, z: (x, y, (z, z)), TypeError, r"writes \(z\)"),
        (lambda x, y, z: (x, y[1:], z), ValueError, "y has 99 elements, but must have 100"),
        (lambda x, y, z: (x[::2], y[:50], z[:50]), ValueError, "x is strided"),
        (lambda x, y, z: (x, y, read_only(z)), ValueError, "z is read-only"),
        (lambda x, y, z: (misaligned(x), y, z), ValueError, "not aligned"),
        (lambda x, y, z: (z, y, z), ValueError, "overlap"),
        (lambda x, y, z: arrays(N + 1), ValueError, "at most 50001"),
    ],
)
def test_bad_arrays_are_refused_and_nothing_is_written(product, spoil, kind, message):
    x, y, z = arrays(100)
    *inputs, out = spoil(x, y, z)
    with pytest.raises(kind, match=message):
        product(*inputs, out=out)
    assert (z == -1).all()


def test_a_saved_tuning_repeats_and_a_closed_plan_refuses(product):
    x, y, z = arrays()
    with memstrat.plan(PRODUCT, N, tuning=product.tuning, in_flight=2) as again:
        assert again.tuning == product.tuning
    for use in (lambda: again(x, y, out=z), again.refresh, lambda: again.strategy):
        with pytest.raises(ValueError, match="closed"):
            use()
    again.close()
    assert (z == -1).all()


def test_every_role_and_a_constant_that_changes(tmp_path):
    (tmp_path / "roles.cu").write_text(EVERY_ROLE)
    plan = memstrat.plan(tmp_path / "roles.cu", N, scalars={"a": 3}, quick=True)
    x, total = np.arange(N, dtype=np.int32), np.zeros(1, np.int64)

    def is_right_with(table):
        y = np.ones(N, np.int32)
        plan(x, table, out=(y, total))
        return np.array_equal(y, 1 + 3 * table[x % 4]) and total[0] == x.sum()

    # NumPy would put each of these at the address of the one before.
    assert all(is_right_with(np.full(4, value, np.int32)) for value in range(3))
    table = np.arange(4, dtype=np.int32)
    assert is_right_with(table)
    table += 5
    plan.refresh()
    assert is_right_with(table)
    with pytest.raises(TypeError, match="y in place"):
        plan(x, table)
    with pytest.raises(ValueError, match="at least one element"):
        plan(x[:0], table, out=(np.ones(0, np.int32), total))


def test_pinned_arrays_and_pinning_in_place():
    plan = memstrat.plan(PRODUCT, N, strategy="streams", quick=True)
    x, y, z = arrays()
    with memstrat.pin(x, y, z, x):
        pending = plan.submit(x, y, out=z)
    assert is_product(x, y, z) and pending.wait() is z and plan.strategy == "streams"
    plan(x, y, out=z)
    assert plan.strategy != "streams"
    pinned = [memstrat.pinned_empty(N, a.dtype)[:] for a in (x, y, z)]
    gc.collect()
    pinned[0][:], pinned[1][:] = x, y
    assert is_product(x, y, plan(*pinned[:2], out=pinned[2])) and plan.strategy == "streams"


def test_a_plan_for_pinned_arrays_uses_them_without_staging():
    plan = memstrat.plan(PRODUCT, N, pinned=True, quick=True)
    assert plan.strategy in ("zero-copy", "streams")


def test_arrays_of_bool():
    source = "__device__ void element(const bool &x, bool &y) { y = !x; }"
    x = np.arange(100) % 3 == 0
    y = memstrat.plan(source, 100, quick=True)(x)
    assert y.dtype == bool and np.array_equal(y, ~x)


def test_submitted_work_keeps_its_arrays_alive(product):
    x, y, z = arrays()
    copy = x.copy()
    watched = weakref.ref(copy)
    pending = product.submit(copy, y, out=z)
    del copy
    assert watched() is not None
    assert is_product(x, y, pending.wait())
    assert watched() is None
    frames = [arrays(N - i) for i in range(5)]
    waits = [product.submit(x, y, out=z) for x, y, z in frames]
    assert all(is_product(x, y, p.wait()) for (x, y, _), p in zip(frames, waits, strict=True))


def test_threads_share_a_plan(product):
    frames = [arrays(N - i) for i in range(4)]
    threads = [threading.Thread(target=product, args=f[:2], kwargs={"out": f[2]}) for f in frames]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(is_product(*frame) for frame in frames)


def test_other_threads_run_during_a_call(product):
    x, y, z = arrays()
    seen = threading.Event()
    calling = False

    def watch():
        while not calling:
            time.sleep(0)
        seen.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now only a released GIL lets the watcher in.
    try:
        threading.Thread(target=watch, daemon=True).start()
        calling = True
        assert any(product(x, y, out=z) is z and seen.is_set() for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    ("source", "options", "kind", "message"),
    [
        ("\n" + PRODUCT.replace("x * y", "w"), {}, memstrat.KernelError, r"kernel.cu\(2\)"),
        ("missing.cu", {}, memstrat.KernelError, "missing.cu: No such file"),
        (PRODUCT, {"strategy": "stream"}, memstrat.UsageError, "streams"),
        (PRODUCT, {"scalars": {"a": 1}}, memstrat.KernelError, "'a'"),
        (PRODUCT, {"threads": -1}, memstrat.UsageError, "threads cannot be -1"),
    ],
)
def test_bad_plans_name_their_cause(source, options, kind, message):
    with pytest.raises(kind, match=message):
        memstrat.plan(source, N, **options)
