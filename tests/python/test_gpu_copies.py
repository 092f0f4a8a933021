"""to_gpu, to_host and release_staging."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from host_arrays import (
    DTYPES,
    LAYOUTS,
    MIB,
    WRITABLE_LAYOUTS,
    assert_same,
    laid_out,
    numbered,
    random_shape,
    random_values,
)
from support import run_script

import memstrat

STAGED = 3 * MIB + 1  # Items of four bytes: too many for one plain copy.


def assert_copied_each_way(library, x):
    g = memstrat.to_gpu(x, using=library.name)
    assert library.owns(g)
    assert_same(library.to_host(g), x)
    assert_same(memstrat.to_host(library.from_host(x)), x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type(library, dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    assert_copied_each_way(library, random_values(rng, random_shape(rng), dtype))


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0), (1,)])
def test_scalars_and_empty_arrays(library, shape):
    assert_copied_each_way(library, np.full(shape, 7, np.float32))


@pytest.mark.parametrize("size", [4095, MIB + 1, 4 * MIB - 1, 70 * MIB + 3])
def test_odd_sizes_at_odd_addresses(library, size):
    x = np.frombuffer(np.random.default_rng(size).bytes(size + 1), np.uint8)[1:]
    g = library.from_host(np.zeros(size + 6, np.uint8))
    memstrat.to_gpu(x, out=g[3:-3])
    assert np.array_equal(library.to_host(g), np.pad(x, 3))
    back = np.zeros(size + 10, np.uint8)
    memstrat.to_host(g[3:-3], out=back[5:-5])
    assert np.array_equal(back, np.pad(x, 5))


@pytest.mark.parametrize("shape", [(7, 5, 3), (67, 129, 131)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_host_layouts(library, layout, shape, tmp_path):
    x = laid_out(numbered(*shape), layout, tmp_path / "x")
    assert_same(library.to_host(memstrat.to_gpu(x, using=library.name)), x)
    g = library.from_host(-numbered(*shape))
    if layout in WRITABLE_LAYOUTS:
        out = laid_out(numbered(*shape), layout, tmp_path / "out")
        assert memstrat.to_host(g, out=out) is out
        assert_same(out, -numbered(*shape))
    assert memstrat.to_gpu(x, out=g) is g
    assert_same(library.to_host(g), x)


@pytest.mark.parametrize("view", [lambda a: a.T, lambda a: a[::2], lambda a: a[1:, 2:5]])
def test_views_on_the_gpu(library, view):
    x = numbered(9, 8)
    g = library.from_host(x)
    assert_same(memstrat.to_host(view(g)), view(x))
    memstrat.to_gpu(-view(x), out=view(g))
    view(x)[...] *= -1
    assert_same(library.to_host(g), x)


def test_pinned_and_partly_pinned_memory(library):
    x = memstrat.pinned_empty(STAGED, np.int32)
    x[:] = numbered(STAGED)
    g = memstrat.to_gpu(x, using=library.name)
    x[:] = 0
    assert_same(memstrat.to_host(g, out=x), numbered(STAGED))
    y = np.zeros(STAGED, np.int32)
    for part in (y[:MIB], y[MIB : 2 * MIB], y[2 * MIB :]):
        with memstrat.pin(part):
            y[:] = 0
            assert_same(memstrat.to_host(g, out=y), x)
            assert_same(library.to_host(memstrat.to_gpu(y, using=library.name)), x)


@pytest.mark.parametrize("count", [100, STAGED])
def test_copies_keep_their_place_on_the_current_stream(library, stream, count):
    old, x = numbered(count), -numbered(count)
    g, earlier, later = (library.from_host(old + i) for i in range(3))
    library.delay()
    earlier[...] = g
    memstrat.to_gpu(x, out=g)
    x[:] = 0  # The caller may use it at once.
    library.delay()
    later[...] = g
    assert_same(memstrat.to_host(later), -old)
    assert_same(library.to_host(earlier), old)


def test_several_threads_at_once(library):
    def round_trips(number):
        x = numbered(STAGED) + number
        with library.new_stream():
            copies = [memstrat.to_gpu(x, using=library.name) for _ in range(2)]
            return all(np.array_equal(memstrat.to_host(g), x) for g in copies)

    with ThreadPoolExecutor(5) as threads:
        assert all(threads.map(round_trips, range(5)))


def test_an_output_that_does_not_fit_is_refused_and_left_alone(library):
    x = numbered(6, 4)
    for other, error in [
        (np.ones((5, 4), np.int32), memstrat.UsageError),
        (np.ones((4, 6), np.int32), memstrat.UsageError),
        (np.ones((6, 4), np.float32), TypeError),
    ]:
        g = library.from_host(other)
        with pytest.raises(error, match="must"):
            memstrat.to_gpu(x, out=g)
        with pytest.raises(error, match="out"):
            memstrat.to_host(library.from_host(x), out=other)
        assert (other == 1).all() and (library.to_host(g) == 1).all()
    with pytest.raises((memstrat.UsageError, TypeError), match="read-only|writ"):
        memstrat.to_host(library.from_host(x), out=np.broadcast_to(x, x.shape))


def test_arrays_on_the_wrong_side_are_refused(library):
    x = numbered(4)
    g = library.from_host(x)
    with pytest.raises(TypeError):
        memstrat.to_host(x)
    with pytest.raises(TypeError):
        memstrat.to_host(g, out=g)
    with pytest.raises(TypeError):
        memstrat.to_gpu(g)
    with pytest.raises(TypeError):
        memstrat.to_gpu(x, out=x.copy())


@pytest.mark.parametrize("dtype", ["O", "U3", "M8[s]", "i4,f4"])
def test_types_that_no_gpu_array_has_are_refused(library, dtype):
    with pytest.raises(TypeError):
        memstrat.to_gpu(np.ones(4, dtype), using=library.name)


def test_copies_work_after_the_staging_was_released(library):
    for _ in range(2):
        g = memstrat.to_gpu(numbered(STAGED), using=library.name)
        memstrat.release_staging()
        memstrat.release_staging()
        assert_same(memstrat.to_host(g), numbered(STAGED))


def test_staging_is_kept_until_it_is_released(library, counters):
    x = numbered(STAGED)
    g = library.from_host(x)
    memstrat.release_staging()
    idle = counters().live_objects
    memstrat.to_host(memstrat.to_gpu(x, out=g))
    first = counters()
    memstrat.to_host(memstrat.to_gpu(x, out=g))
    assert first.live_objects > idle and counters().allocations == first.allocations
    memstrat.release_staging()
    assert counters().live_objects == idle


def test_tensors_and_bfloat16(torch):
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.arange(60).reshape(10, 6).to(dtype).T
        g = memstrat.to_gpu(x)
        assert g.is_cuda and g.dtype == dtype and torch.equal(g.cpu(), x)
        assert torch.equal(torch.as_tensor(memstrat.to_host(g)), x)
        out = torch.empty(6, 10, dtype=dtype)
        assert memstrat.to_host(g, out=out) is out and torch.equal(out, x)


def test_tensors_with_gradients_or_a_pending_conjugate(torch):
    g = torch.arange(5.0, device="cuda", requires_grad=True)
    assert_same(memstrat.to_host(g * 2), np.arange(5, dtype=np.float32) * 2)
    z = torch.tensor([1 + 2j, 3 - 4j])
    assert_same(memstrat.to_host(z.cuda().conj()), z.numpy().conj())
    with pytest.raises(TypeError, match="conj"):
        memstrat.to_gpu(z.conj())


def test_a_missing_library_is_named():
    printed = run_script("""
        import sys
        sys.modules["cupy"] = sys.modules["torch"] = None
        import memstrat, numpy
        x = numpy.ones(3)
        for using in ("cupy", "torch", None):
            for call in (
                lambda: memstrat.to_gpu(x, using=using),
                lambda: memstrat.map(abs, x, using=using),
                lambda: list(memstrat.batches(x, using=using)),
            ):
                try:
                    call()
                except memstrat.UnavailableError as error:
                    print(str(error).lower().replace("\\n", " "))
        """).splitlines()
    assert len(printed) == 9
    assert all("cupy" in line for line in printed[:3] + printed[6:])
    assert all("torch" in line for line in printed[3:])


def test_an_unknown_library_is_refused():
    with pytest.raises(memstrat.UsageError, match="cupy.*torch"):
        memstrat.to_gpu(numbered(3), using="jax")
