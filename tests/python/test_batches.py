"""memstrat.batches."""

import contextlib
import gc
import time
import weakref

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
    resident_bytes,
)
from support import run_script

import memstrat


def assert_batches_of(library, found, x, batch):
    starts = range(0, len(x), batch)
    for g, start in zip(found, starts, strict=True):
        assert library.owns(g)
        assert_same(library.to_host(g), x[start : start + batch])


@pytest.mark.parametrize("seed", range(2 * len(LAYOUTS)))
def test_random_arrays_arrive_as_slices_would(library, seed, tmp_path):
    rng = np.random.default_rng(seed)
    values = random_values(rng, random_shape(rng), DTYPES[seed % len(DTYPES)])
    x = laid_out(values, LAYOUTS[seed % len(LAYOUTS)], tmp_path / "x")
    batch = int(rng.integers(1, len(x) // 2 + 3))
    assert_batches_of(library, memstrat.batches(x, batch=batch, using=library.name), x, batch)


def test_several_inputs_come_as_tuples_of_256_rows(library):
    x, labels = numbered(600, 5), np.arange(600.0)[::-1]
    pairs = list(memstrat.batches(x, labels, using=library.name))
    assert all(type(pair) is tuple for pair in pairs)
    for found, expected in zip(zip(*pairs, strict=True), (x, labels), strict=True):
        assert_batches_of(library, found, expected, 256)


def test_an_empty_input_gives_no_batch(library):
    assert list(memstrat.batches(numbered(0, 3), using=library.name)) == []


@pytest.mark.parametrize("width", [3, MIB // 4])
def test_kept_batches_are_never_overwritten(library, stream, width):
    x = numbered(23, width)
    kept = list(memstrat.batches(x, batch=2, using=library.name))
    views = [g[1:] for g in memstrat.batches(x, batch=2, using=library.name)]
    for _ in memstrat.batches(-x, batch=2, using=library.name):
        pass
    assert_batches_of(library, kept, x, 2)
    assert_same(np.concatenate([library.to_host(view) for view in views]), x[1::2])


@pytest.mark.parametrize("width", [3, MIB // 4])
def test_a_dropped_batch_lasts_until_the_work_on_it_is_done(library, stream, width):
    x = numbered(24, width)
    gathered = library.from_host(np.zeros_like(x))
    for i, g in enumerate(memstrat.batches(x, batch=2, using=library.name)):
        assert library.current_stream() == stream
        library.delay()
        gathered[2 * i : 2 * i + 2] = g
    assert_same(library.to_host(gathered), x)


def test_a_batch_does_not_land_under_work_on_memory_that_the_loop_freed(library, stream):
    x, copies = numbered(24, 1000), []
    marks = library.from_host(-x[:2])
    for g in memstrat.batches(x, batch=2, using=library.name):
        library.delay()
        copies.append(library.copy(library.copy(marks)))  # The inner one is as large as a batch.
        copies.append(library.copy(g))
    assert_batches_of(library, copies[0::2], np.tile(-x[:2], (12, 1)), 2)
    assert_batches_of(library, copies[1::2], x, 2)


@pytest.mark.parametrize("keep", [True, False], ids=["kept", "dropped"])
def test_each_batch_may_be_taken_and_used_on_another_stream(library, keep):
    """The libraries give a freed block back to the stream on which it was allocated."""
    x, streams = numbered(24, 100), [library.new_stream() for _ in range(3)]
    for _ in range(50 if library.is_simulated else 1):  # The simulator draws a new order each time.
        batches, copies, kept = memstrat.batches(x, batch=2, using=library.name), [], []
        for i in range(12):
            with streams[i % 3]:
                kept.append(next(batches))
                library.delay()
                copies.append(library.copy(kept[-1] if keep else kept.pop()))
        for i, copy in enumerate(copies):
            with streams[i % 3]:
                assert_same(library.to_host(copy), x[2 * i : 2 * i + 2])


@pytest.mark.parametrize("library", ["cupy"], indirect=True)
def test_a_script_may_end_in_the_middle_of_a_loop(library):
    printed = run_script("""
        import memstrat, numpy
        batches = memstrat.batches(numpy.ones((20, 1 << 18)), batch=2, using="cupy")
        print(next(batches).shape)
        """)
    assert printed == "(2, 262144)"


@pytest.mark.parametrize("how", ["break", "raise", "close", "unstarted"])
def test_leaving_early_frees_everything(library, how):
    def leave(x):
        if how in ("close", "unstarted"):
            batches = memstrat.batches(x, batch=2, using=library.name)
            first = next(batches) if how == "close" else library.from_host(x[:2])
            batches.close()
            assert list(batches) == []
            return first
        try:
            for first in memstrat.batches(x, batch=2, using=library.name):
                if how == "raise":
                    raise KeyError
                return first
        except KeyError:
            return first

    gc.collect()
    before = library.used_bytes()
    x = numbered(20, MIB // 4)
    watched = weakref.ref(x.base)
    first = leave(x)
    x[...] = -1
    del x
    assert watched() is None
    y = numbered(9, MIB // 4) + 5
    assert_batches_of(library, memstrat.batches(y, batch=2, using=library.name), y, 2)
    assert_same(library.to_host(first), numbered(2, MIB // 4))
    del first
    assert library.used_bytes() == before


def test_two_loops_and_a_map_can_take_turns(library):
    x = numbered(12, 1000)
    up, down = (memstrat.batches(a, batch=3, using=library.name) for a in (x, -x))
    for i, (g, h) in enumerate(zip(up, down, strict=True)):
        assert_same(memstrat.map(lambda b: b + 1, x, batch=5, using=library.name), x + 1)
        assert_same(library.to_host(g - h), 2 * x[3 * i : 3 * i + 3])
    assert i == 3


def test_memory_does_not_grow_with_the_data(library):
    def peaks(rows):
        x = np.broadcast_to(numbered(MIB // 4), (rows, MIB // 4))
        batches = memstrat.batches(x, batch=2, using=library.name)
        return np.max([(resident_bytes(), library.used_bytes()) for _ in batches], axis=0)

    small = peaks(64)
    host, gpu = peaks(224) - small
    assert host < 64 * MIB and gpu <= 0


@pytest.mark.parametrize(
    ("inputs", "batch"),
    [([numbered(4), numbered(5)], 2), ([numbered(4)], 0), ([numbered(4)], -1), ([np.ones(())], 1)],
)
def test_bad_arguments_are_refused(library, inputs, batch):
    with pytest.raises(memstrat.UsageError):
        next(memstrat.batches(*inputs, batch=batch, using=library.name))


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_a_write_to_the_arrays_raises_during_the_loop(library, layout, tmp_path):
    whole, labels = laid_out(numbered(12, 3), layout, tmp_path / "x"), numbered(10)
    x = whole[:10]
    for _ in memstrat.batches(x, labels, batch=2, using=library.name):
        for array in (x, labels, x[4:], x.base):
            with pytest.raises(ValueError, match="read-only"):
                array[...] = 0
    assert all(array.flags.writeable for array in (x, labels, whole, x.base))


@pytest.mark.parametrize("how", ["break", "raise", "close", "drop"])
def test_the_arrays_are_writable_however_the_loop_ends(library, how):
    x, frozen = numbered(20, 3), numbered(20)
    frozen.flags.writeable = False
    batches = memstrat.batches(x, frozen, batch=2, using=library.name)
    assert x.flags.writeable
    next(batches)
    assert not x.flags.writeable
    if how == "close":
        batches.close()
    elif how == "drop":
        del batches
    else:
        with contextlib.suppress(KeyError):
            for _ in batches:
                if how == "raise":
                    raise KeyError
                break
    assert x.flags.writeable and x.base.flags.writeable and not frozen.flags.writeable


def test_a_loop_that_is_taken_up_again_sees_the_writes_since(library):
    x = numbered(20, 3)
    batches = memstrat.batches(x, batch=2, using=library.name)
    for _ in batches:
        break
    x[3, 0] = x[6, 2] = -1
    assert_batches_of(library, batches, x[2:], 2)


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_loops_may_share_their_memory(library, first_to_end):
    whole = np.arange(20)
    parts = [whole[:10], whole[10:]]
    loops = [memstrat.batches(part, batch=2, using=library.name) for part in parts]
    for loop in loops:
        next(loop)
    loops.pop(first_to_end).close()
    assert parts.pop(first_to_end).flags.writeable
    assert not whole.flags.writeable and not parts[0].flags.writeable
    loops[0].close()
    assert whole.flags.writeable and parts[0].flags.writeable


@pytest.mark.parametrize("kind", ["older view", "buffer", "strided"])
def test_rows_ahead_that_cannot_be_made_read_only_go_up_again(library, kind):
    x = np.zeros(40, np.int32)
    writer = x[:]
    if kind == "buffer":
        x = x.data
    elif kind == "strided":
        writer = x = np.lib.stride_tricks.as_strided(x)
    for i, g in enumerate(memstrat.batches(x, batch=4, using=library.name)):
        assert_same(library.to_host(g), np.full(4, i, np.int32))
        writer[4 * i + 4 : 4 * i + 8] = i + 1
    assert np.asarray(x).flags.writeable


def test_a_write_to_a_tensors_rows_ahead_reaches_its_batch(torch):
    x = torch.zeros(1000, 7)
    rows = x.view(10, 700)
    for i, g in enumerate(memstrat.batches(x, batch=100)):
        assert g[1, 0].item() == i
        rows[(i + 1) % 10, 7] = i + 1


def test_a_training_loop_learns_what_the_plain_one_does(torch):
    x, y = torch.linspace(-1, 1, 400).reshape(100, 4), torch.linspace(0, 3, 100)

    def train(batches):
        weights = torch.zeros(4, device="cuda", requires_grad=True)
        for inputs, targets in batches:
            ((inputs * weights).sum(1) - targets).square().mean().backward()
            weights = (weights - 0.1 * weights.grad).detach().requires_grad_()
        return weights.tolist()

    plain = train((a.cuda(), b.cuda()) for a, b in zip(x.split(16), y.split(16), strict=True))
    assert train(memstrat.batches(x, y, batch=16)) == plain != [0] * 4


def test_a_graph_can_be_recorded_inside_the_loop(torch):
    x = np.arange(64 * MIB, dtype=np.int32).reshape(8, -1)
    for step, batch in enumerate(memstrat.batches(x, batch=1, using="torch")):
        graph = torch.cuda.CUDAGraph()
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        # As torch.cuda.graph does, but without first waiting for the uploads.
        with torch.cuda.stream(side):
            graph.capture_begin()
            doubled = batch * 2
            time.sleep(0.01)
            graph.capture_end()
        graph.replay()
        assert np.array_equal(doubled.cpu().numpy()[0], x[step] * 2)
