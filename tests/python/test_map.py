"""memstrat.map, against the loop that it replaces."""

import array
import gc
import itertools
import os
import signal
import sys
import threading
import tracemalloc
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
    resident_bytes,
)
from test_interrupts import is_interrupted

import memstrat

WIDTHS = [5, MIB // 4]  # Of a row, for batches that are copied plainly and in stages.


@pytest.fixture
def run(library):
    return lambda *arguments, **options: memstrat.map(*arguments, using=library.name, **options)


def plain_loop(library, f, inputs, batch, halo):
    parts = []
    for start in range(0, len(inputs[0]), batch):
        low = max(0, start - halo)
        results = f(*(library.from_host(x[low : start + batch + halo]) for x in inputs))
        parts.append([library.to_host(y)[start - low :][:batch] for y in results])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def assert_the_next_call_works(run):
    x = numbered(9, 1000)
    assert_same(run(lambda g: g + 1, x, batch=2), x + 1)


@pytest.mark.parametrize("seed", range(4 * len(LAYOUTS)))
def test_random_cases_match_the_plain_loop(library, run, seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = random_shape(rng)[0]
    inputs = [
        laid_out(
            random_values(rng, (rows, *random_shape(rng)[1:]), DTYPES[(seed + i) % len(DTYPES)]),
            LAYOUTS[(seed + 3 * i) % len(LAYOUTS)],
            tmp_path / f"x{i}",
        )
        for i in range(rng.integers(1, 4))
    ]
    batch, halo = int(rng.integers(1, rows // 2 + 3)), int(rng.choice([0, 0, 1, 3, 40]))

    def f(*batches):  # Rolling shows exactly which rows it was given.
        return [library.xp.roll(g, 1, 0) for g in reversed(batches)]

    expected = plain_loop(library, f, inputs, batch, halo)
    out = tuple(
        laid_out(np.zeros_like(y), rng.choice(WRITABLE_LAYOUTS), tmp_path / f"y{i}")
        for i, y in enumerate(expected)
    )
    made = run(f, *inputs, batch=batch, halo=halo, check=False)
    filled = run(f, *inputs, batch=batch, halo=halo, out=out, check=False)
    checked = run(lambda *batches: batches, *inputs, batch=batch, halo=halo)
    for found, x in zip(checked, inputs, strict=True):
        assert_same(found, x)
    assert type(made) is tuple
    for new, returned, given, y in zip(made, filled, out, expected, strict=True):
        assert returned is given
        assert_same(new, y)
        assert_same(given, y)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_large_batches_in_every_layout(run, layout, tmp_path):
    x = laid_out(numbered(67, 129, 257), layout, tmp_path / "x")
    out = laid_out(x * 0, layout, tmp_path / "y") if layout in WRITABLE_LAYOUTS else None
    assert_same(run(lambda g: g + 1, x, batch=30, halo=1, out=out), x + 1)


def test_results_may_have_other_types_and_trailing_shapes(library, run):
    x = numbered(50, 4, 3)

    def f(g):
        return library.cast(g[:, 0, 0], "float64"), g > 70, g.reshape(len(g), 2, 1, 6), g[:, :0]

    expected = x[:, 0, 0].astype(np.float64), x > 70, x.reshape(50, 2, 1, 6), x[:, :0]
    for found, y in zip(run(f, x, batch=16), expected, strict=True):
        assert_same(found, y)


@pytest.mark.parametrize("shape", [(0,), (0, 3), (5, 0), (1,), (1000,)])
@pytest.mark.parametrize("batch", [None, 7])
def test_empty_and_flat_inputs(library, run, shape, batch):
    x = numbered(*shape)
    assert_same(run(lambda g: library.cast(g, "float64"), x, batch=batch), x.astype(np.float64))


def test_a_buffer_is_an_input(run):
    assert_same(run(lambda g: g + 1, array.array("i", range(9)), batch=4), numbered(9) + 1)


@pytest.mark.parametrize("halo", [1, 4])
def test_a_halo_gives_a_stencil_the_answer_for_the_whole_array(library, run, halo):
    def differences(g):
        y = library.copy(g)
        y[halo:] -= g[:-halo]
        y[:-halo] += g[halo:]
        return y

    x = numbered(41, 3) ** 2
    expected = library.to_host(differences(library.from_host(x)))
    for batch in (1, 3, 40, None):
        assert_same(run(differences, x, batch=batch, halo=halo), expected)


@pytest.mark.parametrize("width", WIDTHS)
def test_unchecked_f_is_called_once_a_batch_in_order_on_this_thread(library, stream, run, width):
    x, calls, seen = numbered(11, width), [], []

    def f(g):
        calls.append((len(g), library.owns(g), threading.get_ident(), library.current_stream()))
        seen.append(library.copy(g))
        return g

    run(f, x, batch=3, check=False)
    assert calls == [(rows, True, threading.get_ident(), stream) for rows in (3, 3, 3, 2)]
    assert_same(np.concatenate([library.to_host(g) for g in seen]), x)
    assert library.current_stream() == stream


def test_the_batch_that_memstrat_picks_is_of_one_size_with_no_trials(run):
    x, sizes = np.broadcast_to(numbered(MIB // 4), (101, MIB // 4)), []
    assert_same(run(lambda g: sizes.append(len(g)) or g[:, 7], x, check=False), x[:, 7])
    assert sum(sizes) == len(x) and len(sizes) > 1
    assert set(sizes[:-1]) == {sizes[0]} and 0 < sizes[-1] <= sizes[0]


@pytest.mark.parametrize("width", WIDTHS)
def test_slow_work_before_the_call_and_inside_f_is_waited_for(library, stream, run, width):
    x = numbered(14, width)
    offset, later = library.from_host(x[:2] * 0), library.from_host(x[:2] * 0 + 3)
    library.delay()
    offset[...] = later

    def f(g):
        library.delay()
        return g + offset

    assert_same(run(f, x, batch=2), x + 3)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kind", ["input", "view", "copy", "buffer", "twice", "changed"])
def test_whatever_memory_f_returns(library, stream, run, kind, width):
    x = numbered(9, width)
    buffer = library.from_host(x[:4])

    def f(g):
        library.delay()
        if kind == "buffer":
            buffer[: len(g)] = g
            return [buffer[: len(g)]]
        if kind == "changed":
            g += 1
        if kind in ("view", "copy"):
            return [g[:, 1::2] if kind == "view" else library.copy(g)]
        return [g, g] if kind == "twice" else [g]

    expected = {"view": [x[:, 1::2]], "twice": [x, x], "changed": [x + 1]}.get(kind, [x])
    given = x.copy()
    for found, y in zip(run(f, given, batch=2, halo=1), expected, strict=True):
        assert_same(found, y)
    assert_same(given, x)


def test_batches_and_results_that_f_keeps_are_not_overwritten(library, run):
    x, kept = numbered(20, 1000), []
    run(lambda g: kept.append((g, g + 1)) or kept[-1][1], x, batch=2, check=False)
    assert_the_next_call_works(run)
    for column, y in zip(zip(*kept, strict=True), (x, x + 1), strict=True):
        assert_same(np.concatenate([library.to_host(g) for g in column]), y)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_an_input_may_be_the_output(run, layout, tmp_path):
    x = laid_out(numbered(21, 50, 100), layout, tmp_path / "x")
    assert run(lambda g, h: g + h, numbered(21, 50, 100), x, out=x, batch=2) is x
    assert_same(x, 2 * numbered(21, 50, 100))


def test_pinned_arrays(run, stream):
    x, out = (memstrat.pinned_empty(3 * MIB, np.int32) for _ in range(2))
    x[:] = numbered(3 * MIB)
    assert_same(run(lambda g: g + 1, x, out=out, batch=MIB // 2 + 1), x + 1)


def test_maps_nest_and_run_on_several_threads(library, run):
    def work(number):
        x = numbered(12, 20_000) + number
        with library.new_stream():
            y = run(lambda g: assert_the_next_call_works(run) or g + 1, x, batch=4)
        return np.array_equal(y, x + 1)

    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(work, range(3)))


@pytest.mark.parametrize("failing_call", [0, 1, 5])
@pytest.mark.parametrize("kind", [KeyError, StopIteration, SystemExit])
def test_an_exception_comes_through_as_itself(library, run, kind, failing_call):
    x, error, calls = numbered(12, MIB // 4), kind("mine"), []
    out = np.full_like(x, -1)

    def f(g):
        calls.append(None)
        if len(calls) > failing_call:
            raise error
        library.delay()
        return g

    with pytest.raises(kind) as raised:
        run(f, x, out=out, batch=2, check=False)
    left = out.copy()
    assert raised.value is error and error.args == ("mine",) and len(calls) == failing_call + 1
    assert_the_next_call_works(run)
    assert np.array_equal(out, left), "a copy was still running"
    done = 2 * failing_call
    assert np.array_equal(out[:done], x[:done]) and (out[done:] == -1).all()


@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("width", WIDTHS)
def test_a_failure_in_place_says_which_rows_are_done(library, run, kind, width):
    x = numbered(20, width)

    def f(g):
        if int(g[0, 0]) == 12 * width and len(g) == 4:
            raise kind
        library.delay()
        return -g

    with pytest.raises(kind) as raised:
        run(f, x, out=x, batch=4)
    assert raised.value.__notes__ == [
        "memstrat.map stopped after 12 of 20 rows: out[:12] holds f's results, and out[12:] is "
        "unchanged"
    ]
    run(lambda g: -g, x[12:], out=x[12:], batch=4)
    assert_same(x, -numbered(20, width))


@pytest.mark.parametrize("after_seconds", [0, 0.002, 0.01, 0.03])
def test_ctrl_c_ends_a_long_map(library, run, after_seconds):
    x, calls = np.broadcast_to(numbered(MIB // 4), (40_000, MIB // 4)), []
    timer = threading.Timer(after_seconds, os.kill, (os.getpid(), signal.SIGINT))

    def f(g):
        calls.append(None)
        if len(calls) == 3:
            timer.start()
        return g[:, :1]

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(f, x, batch=2, check=False)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert 3 <= len(calls) < len(x) // 2
    assert_the_next_call_works(run)


def test_ctrl_c_between_bytecodes_leaves_nothing_running(run):
    x, outputs = numbered(4, 3), []
    for step in itertools.count(0, 211):
        out = np.full_like(x, -1)
        if not is_interrupted(lambda out=out: run(lambda g: g, x, out=out, batch=1), step):
            break
        outputs.append((out, out.copy()))
    assert_same(out, x)
    assert all(np.array_equal(*pair) for pair in outputs)


@pytest.mark.parametrize("from_call", [0, 2])
@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        (lambda g: g[1:], memstrat.UsageError),
        (lambda g: g[0, 0], memstrat.UsageError),
        (lambda g: (g, g[1:]), memstrat.UsageError),
        (lambda g: (g, g), TypeError),
        (lambda g: g[:, 1:], memstrat.UsageError),
        (lambda g: g > 0, TypeError),
        (lambda g: None, TypeError),
        (lambda g: numbered(*g.shape), TypeError),
    ],
    ids=["length", "scalar", "second", "count", "trailing", "dtype", "none", "host"],
)
def test_a_result_that_does_not_fit_is_refused(run, wrong, error, from_call):
    x, calls = numbered(12, 5), iter(range(9))
    out = np.zeros_like(x) if from_call == 0 else None
    with pytest.raises(error):
        run(lambda g: wrong(g) if next(calls) >= from_call else g, x, out=out, batch=3, check=False)
    assert out is None or not out.any()
    assert_the_next_call_works(run)


def test_a_wrong_length_is_told_with_both_numbers(run):
    with pytest.raises(memstrat.UsageError, match=r"\b(16\b.*\b17|17\b.*\b16)\b"):
        run(lambda g: g[1:], numbered(40), batch=17)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda a: ([a[:-1]], {"out": a[1:]}),
        lambda a: ([a[1:]], {"out": a[:-1]}),
        lambda a: ([a], {"out": a[::-1]}),
        lambda a: ([a], {"out": a.T}),
        lambda a: ([a], {"out": a, "halo": 1}),
        lambda a: ([a, a[::-1]], {"out": a}),
        lambda a: ([np.broadcast_to(a[0], a.shape)], {"out": a}),
        lambda a: ([a.copy()], {"out": (a, a)}),
        lambda a: ([a.copy()], {"out": np.lib.stride_tricks.as_strided(a, strides=(0, 4))}),
        lambda a: ([a.copy()], {"out": a[1:]}),
        lambda a: ([a, a[1:]], {}),
        lambda a: ([a[0, 0, ...]], {}),
        lambda a: ([a], {"batch": 0}),
        lambda a: ([a], {"halo": -1}),
    ],
)
def test_unsafe_overlaps_and_bad_arguments_are_refused_before_f_is_called(run, arguments):
    a = numbered(8, 8)
    inputs, options = arguments(a)
    with pytest.raises(memstrat.UsageError):
        run(lambda *_: pytest.fail("f was called"), *inputs, **{"batch": 2, **options})
    assert_same(a, numbered(8, 8))


@pytest.mark.parametrize("link", [os.symlink, os.link], ids=["symbolic", "hard"])
def test_an_overlap_through_another_name_of_the_file_is_refused(run, link, tmp_path):
    x = laid_out(numbered(24), "read_only_file", tmp_path / "x")
    link(tmp_path / "x", tmp_path / "same")
    with pytest.raises(memstrat.UsageError, match="overlap"):
        run(lambda g: g, x, out=np.memmap(tmp_path / "same", x.dtype, "r+")[::-1], batch=2)


def test_a_read_only_output_is_refused(run, tmp_path):
    out = laid_out(numbered(8), "read_only_file", tmp_path / "out")
    with pytest.raises((memstrat.UsageError, TypeError), match="read-only|writ"):
        run(lambda g: g, numbered(8), out=out)


@pytest.mark.parametrize(("width", "batch"), [(8, None), (32 * MIB, 2)], ids=["in_f", "in_upload"])
def test_running_out_of_gpu_memory_says_to_lower_the_batch(library, run, width, batch):
    x = np.broadcast_to(np.int32(1), (2, width))
    with library.memory_limit(64 * MIB), pytest.raises(library.out_of_memory) as raised:
        run(lambda g: library.from_host(np.empty((len(g), 64 * MIB), np.uint8)), x, batch=batch)
    assert "batch=" in " ".join([str(raised.value), *getattr(raised.value, "__notes__", [])])
    assert_the_next_call_works(run)


def test_progress_is_shown_only_when_asked_for(run, capsys):
    pytest.importorskip("tqdm")
    assert_the_next_call_works(run)
    assert capsys.readouterr() == ("", "")
    assert_same(run(lambda g: g, numbered(30), batch=4, progress=True), numbered(30))
    printed = capsys.readouterr()
    assert printed.out == "" and "100%" in printed.err


def test_progress_without_tqdm_names_it(run, monkeypatch):
    for name in ("tqdm", "tqdm.auto"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises((memstrat.UnavailableError, ImportError), match="tqdm"):
        run(lambda g: g, numbered(3), progress=True)


def test_memory_does_not_grow_with_the_data(library, run):
    def peaks(rows):
        samples = []

        def f(g):
            samples.append((resident_bytes(), library.used_bytes()))
            return g[:, :1]

        run(f, np.broadcast_to(numbered(MIB // 4), (rows, MIB // 4)), batch=2)
        return np.max(samples, axis=0)

    gc.collect()
    before = library.used_bytes()
    small = peaks(64)
    host, gpu = peaks(224) - small
    assert host < 64 * MIB and gpu < 16 * MIB and library.used_bytes() == before


@pytest.mark.parametrize("layout", ["file", "f_file", "gaps"])
def test_no_whole_copy_is_made_of_an_input_or_output(run, layout, tmp_path):
    x, out = (laid_out(numbered(512, 8192) * i, layout, tmp_path / str(i)) for i in (1, 0))
    tracemalloc.start()
    try:
        run(lambda g: g, x, out=out, batch=16)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 2 and np.array_equal(out, x)


def test_calls_that_end_or_fail_leave_no_cuda_object_behind(run, counters):
    def objects_after_calls():
        assert_the_next_call_works(run)
        with pytest.raises(ZeroDivisionError):
            run(lambda g: g if len(g) == 2 else 1 / 0, numbered(9, 1000), batch=2)
        gc.collect()
        return counters().live_objects

    counts = [objects_after_calls() for _ in range(4)]
    assert counts[1:] == [counts[1]] * 3


def test_a_module_runs_under_the_callers_no_grad_and_autocast(torch):
    torch.manual_seed(0)
    model, x, modes = torch.nn.Linear(8, 4).cuda(), torch.randn(50, 8), []
    model.register_forward_hook(lambda *_: modes.append(torch.is_grad_enabled()))
    with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
        expected = torch.cat([model(part.cuda()).cpu() for part in x.split(16)])
        for given in (x, x.numpy()):
            y = memstrat.map(model, given, batch=16)
            assert y.dtype == torch.bfloat16 and not y.is_cuda and torch.equal(y, expected)
    assert len(modes) >= 12 and not any(modes)


@pytest.mark.parametrize("mode", ["enable_grad", "inference_mode"])
def test_a_module_runs_in_other_modes(torch, mode):
    model, x = torch.nn.Linear(8, 4).cuda(), torch.randn(50, 8)
    with getattr(torch, mode)():
        expected = torch.cat([model(part.cuda()).detach().cpu() for part in x.split(16)])
        y = memstrat.map(model, x, batch=16)
        assert_same(memstrat.map(model, x.numpy(), batch=16), expected.numpy())
    assert not y.requires_grad and torch.equal(y, expected)


def test_strided_bfloat16_tensors_in_and_out(torch):
    x = torch.arange(120).reshape(4, 30).to(torch.bfloat16).T
    out = torch.zeros(30, 8, dtype=torch.bfloat16)[:, ::2]
    assert memstrat.map(lambda g: g * 2, x, out=out, batch=7) is out and torch.equal(out, x * 2)


@pytest.mark.parametrize(
    "views",
    [
        lambda a, o: (np.lib.stride_tricks.sliding_window_view(a, 3)[:, 0], o[2:]),
        lambda a, o: (a[:3000], np.memmap(o.filename, "f4", "r+", offset=4000)),
        lambda a, o: (a[::-1][:3000], o[:3000]),
    ],
    ids=["window", "offset", "reversed"],
)
def test_any_view_of_a_file_is_seen_to_overlap(library, tmp_path, views):
    np.arange(4000, dtype="f4").tofile(tmp_path / "x")
    a, o = (np.memmap(tmp_path / "x", "f4", mode) for mode in ("r", "r+"))
    x, out = views(a, o)
    with pytest.raises(memstrat.UsageError, match="overlaps"):
        memstrat.map(lambda b: b, x, out=out, batch=100, using=library.name)
    memstrat.map(lambda b: b, a[::2], out=o[1::2], batch=100, using=library.name)
    memstrat.map(lambda b: b + 1, a.reshape(-1, 1), out=o[:, None], using=library.name)
    assert np.array_equal(a, np.arange(4000) // 2 * 2 + 1)
