"""memstrat.map and memstrat.batches over arrays that are read and written by slices."""

import gc
import importlib.util
import itertools
import os
import signal
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest
from host_arrays import MIB, assert_same, numbered
from support import run_script
from test_interrupts import is_interrupted

import memstrat

WRITABLE = ["h5", "h5-gzip", "h5-swapped", "zarr", "zarr-shards", "zarr-memory", "swapped", "duck"]
LAZY = ["dask", "xarray", "xarray-dask"]


@pytest.fixture
def run(library):
    return lambda *arguments, **options: memstrat.map(*arguments, using=library.name, **options)


@pytest.fixture(autouse=True)
def nothing_is_left_running():
    yield
    assert not [thread for thread in threading.enumerate() if "memstrat" in thread.name]


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


class Duck:
    """Has only what is promised to be enough, and notes each use."""

    def __init__(self, values, chunk=None, on_read=None, on_write=None):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype
        self.chunks = chunk and (chunk, *values.shape[1:])
        self.on_read, self.on_write = on_read, on_write
        self.reads, self.writes, self.threads = [], [], set()

    def __getitem__(self, key):
        self.reads.append(key)
        self.threads.add(threading.current_thread())
        part = self.values[key].copy()
        return self.on_read(key, part) if self.on_read else part

    def __setitem__(self, key, part):
        self.writes.append(key)
        self.threads.add(threading.current_thread())
        if not self.on_write or self.on_write(key):
            self.values[key] = part


@pytest.fixture
def store(tmp_path):
    paths = (tmp_path / str(number) for number in itertools.count())

    def store(kind, values):
        path, chunks = next(paths), tuple(min(n, 4) for n in values.shape)
        swapped = values.dtype.newbyteorder()
        if kind == "duck":
            return Duck(values.copy())
        if kind == "swapped":
            array = np.memmap(path, swapped, "w+", shape=values.shape, order="F")
        elif kind.startswith("h5"):
            options = {"chunks": chunks, "compression": "gzip"} if kind == "h5-gzip" else {}
            dtype = swapped if kind == "h5-swapped" else values.dtype
            file = pytest.importorskip("h5py").File(path, "w", userblock_size=512)
            array = file.create_dataset("x", values.shape, dtype, **options)
        elif kind == "dask":
            return pytest.importorskip("dask.array").from_array(store("h5", values - 1), chunks) + 1
        elif kind.startswith("xarray"):
            xarray = pytest.importorskip("xarray")
            pytest.importorskip("zarr")
            xarray.DataArray(values, name="x").to_zarr(
                path, consolidated=False, encoding={"x": {"chunks": (4, *values.shape[1:])}}
            )
            lazily = {} if kind == "xarray-dask" else None
            return xarray.open_zarr(path, chunks=lazily, consolidated=False)["x"]
        else:
            options = {"chunks": (4, *values.shape[1:])}
            if kind == "zarr-shards":
                options["shards"] = (12, *values.shape[1:])
            if kind == "zarr-memory":
                path, options["compressors"] = {}, None
            zarr = pytest.importorskip("zarr")
            array = zarr.create_array(path, shape=values.shape, dtype=values.dtype, **options)
        array[...] = values
        return array

    return store


def loaded(array):
    values = np.asarray(array[...])
    return values.astype(values.dtype.name)


def smoothing(axis):
    """What scipy.ndimage.correlate1d does with the weights 1, 2, 4 and zeros outside."""

    def smooth(g):
        y, before = g * 2, (slice(None),) * (axis % g.ndim)
        y[(*before, slice(1, None))] += g[(*before, slice(-1))]
        y[(*before, slice(-1))] += 4 * g[(*before, slice(1, None))]
        return y

    return smooth


@pytest.mark.parametrize(("axis", "batch"), [(0, 5), (0, None), (1, 2), (-1, 3)])
@pytest.mark.parametrize("kind", WRITABLE + LAZY)
def test_a_filter_with_a_halo_gives_scipys_answer(run, store, kind, axis, batch):
    ndimage = pytest.importorskip("scipy.ndimage")
    x = numbered(23, 7, 8) ** 2
    out = store(kind, x * 0) if kind in WRITABLE else None
    y = run(smoothing(axis), store(kind, x), out=out, halo=1, axis=axis, batch=batch)
    assert out is None or y is out
    assert_same(loaded(y), ndimage.correlate1d(x, [1, 2, 4], axis, mode="constant"))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("kind", WRITABLE + LAZY)
def test_batches_arrive_as_slices_would(library, store, kind, axis):
    x = numbered(11, 11)
    pairs = list(memstrat.batches(store(kind, x), -x, batch=3, axis=axis, using=library.name))
    for found, expected in zip(zip(*pairs, strict=True), (x, -x), strict=True):
        assert [g.shape[axis] for g in found] == [3, 3, 3, 2]
        assert_same(np.concatenate([library.to_host(g) for g in found], axis), expected)


def test_buffers_are_reused_only_once_their_copies_have_ended(library, stream, run, store):
    x = numbered(14, MIB // 4)
    out = store("h5", x * 0)
    run(lambda g: library.delay() or g + 1, store("h5", x), out=out, batch=2, halo=1)
    assert_same(out[...], x + 1)


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "<f2", ">f4", ">f8", "<c8", ">c16"])
def test_each_type_of_hdf5_and_of_either_byte_order(run, h5py, tmp_path, dtype):
    x = (numbered(9, 4) % 5 * (1 + 2j if "c" in dtype else 1)).astype(dtype)
    with h5py.File(tmp_path / "x", "w") as file:
        out = run(lambda g: g, file.create_dataset("x", data=x), out=np.zeros_like(x), batch=2)
        assert np.array_equal(out, x)
        assert_same(run(lambda g: g, x, batch=2), loaded(x))


@pytest.mark.parametrize("kind", ["unwritten", "core", "external", "virtual", "24 bits", "astype"])
def test_datasets_that_do_not_lie_in_the_file_as_in_memory(run, h5py, tmp_path, kind):
    x = numbered(9, 4) - 5
    driver = "core" if kind == "core" else None
    with h5py.File(tmp_path / "x", "w", driver=driver, userblock_size=512) as file:
        if kind == "virtual":
            layout = h5py.VirtualLayout(x.shape, x.dtype)
            layout[...] = h5py.VirtualSource(file.create_dataset("source", data=x))
            array = file.create_virtual_dataset("x", layout)
        elif kind == "24 bits":
            narrow = h5py.h5t.STD_I32LE.copy()
            narrow.set_precision(24)
            narrow.set_offset(3)
            array = h5py.Dataset(
                h5py.h5d.create(file.id, b"x", narrow, h5py.h5s.create_simple(x.shape))
            )
        else:
            external = str(tmp_path / "raw") if kind == "external" else None
            array = file.create_dataset("x", x.shape, x.dtype, fillvalue=7, external=external)
        if kind not in ("unwritten", "virtual"):
            array[...] = x
        array = array.astype("f8") if kind == "astype" else array
        assert_same(run(lambda g: g, array, batch=2), array[...])


def test_a_dataset_whose_items_are_arrays_is_refused(run, h5py, tmp_path):
    with h5py.File(tmp_path / "x", "w") as file:
        array = file.create_dataset("x", (9,), np.dtype(("i4", (4,))))
        array[...] = numbered(9, 4)
        with pytest.raises(memstrat.UsageError, match=r"must have the shape .*, 4\)"):
            run(lambda g: g, array, batch=2)


def test_a_memmap_goes_with_a_dataset_that_is_not_yet_flushed(run, store, tmp_path):
    x = numbered(9, 4)
    out = np.memmap(tmp_path / "out", x.dtype, "w+", shape=x.shape)
    run(lambda g: -g, store("h5", x), out=out, batch=2)
    assert_same(run(lambda g: -g, out, out=store("h5", x * 0), batch=2)[...], x)


@pytest.mark.parametrize("library", ["cupy"], indirect=True)
def test_the_caller_may_hold_h5pys_lock(library, h5py, tmp_path):
    script = """
        import faulthandler, os, h5py, numpy as np, conftest, memstrat
        faulthandler.dump_traceback_later(60, exit=True)
        x = np.arange(40).reshape(20, 2)
        def double(name, array):
            memstrat.map(lambda g: g * 2, array, out=array, batch=3, using="cupy")
        with h5py.File(os.environ["FILE"], "w") as file:
            file["plain"] = x
            chunked = file.create_dataset("chunked", data=x, chunks=(2, 2))
            file.visititems(double)
            for name, array in file.items():
                double(name, array)
            rows = memstrat.batches(chunked, batch=1, using="cupy")
            found = [next(rows).get()]
            for array in file.values():
                found += [next(rows).get() for _ in range(6)]
            for array in file.values():
                rows.close()
        with h5py.File(os.environ["FILE"]) as file:
            print(*(np.array_equal(array, x * 4) for array in file.values()))
        print(np.array_equal(np.concatenate(found), x[:13] * 4))
        """
    assert run_script(script, FILE=str(tmp_path / "x")).split() == ["True"] * 3


def test_a_plain_dataset_is_read_without_h5pys_lock(run, h5py, store, monkeypatch):
    array = store("h5", numbered(9, 4))
    array[3] = -1
    expected = array[...]
    monkeypatch.setattr(h5py.Dataset, "__getitem__", None)
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    assert_same(run(lambda g: g, array, batch=2), expected)
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= before


@pytest.mark.parametrize("kind", WRITABLE)
def test_an_array_may_be_its_own_out_only_without_a_halo(run, store, kind):
    x = numbered(23, 4)
    array = store(kind, x)
    with pytest.raises(memstrat.UsageError, match="overlaps"):
        run(lambda g: -g, array, out=array, halo=1, batch=5)
    run(lambda g: -g, array, out=array, batch=5)
    assert_same(loaded(array), -x)


@pytest.mark.parametrize("way", ["h5", "memmap", "dask", "zarr", "xarray", "xarray-dask"])
def test_an_overlap_through_another_handle_is_refused(run, h5py, store, tmp_path, way):
    x = numbered(12, 4)
    if way in ("h5", "memmap", "dask"):
        out = store("h5", x)
        os.link(tmp_path / "0", tmp_path / "same")
        source = h5py.File(tmp_path / "same", "r+")["x"]
        if way == "memmap":
            source = np.memmap(tmp_path / "same", x.dtype, "r", out.id.get_offset(), x.shape)
        elif way == "dask":
            source = pytest.importorskip("dask.array").from_array(source, 4)[::-1]
    else:
        source = store(way, x)
        os.symlink(tmp_path / "0", tmp_path / "same")
        path = tmp_path / "same" / ("" if way == "zarr" else "x")
        out = pytest.importorskip("zarr").open_array(path, mode="r+")
    with pytest.raises(memstrat.UsageError, match="overlaps"):
        run(lambda g: -g, source, out=out, halo=1, batch=4)
    assert_same(out[...], x)


def test_an_overlap_with_what_dask_opened_by_its_path_is_refused(run, store, tmp_path):
    out = store("zarr", numbered(12, 4))
    source = pytest.importorskip("dask.array").from_zarr(str(tmp_path / "0"))
    with pytest.raises(memstrat.UsageError, match="overlaps"):
        run(lambda g: -g, source[::-1], out=out, batch=2)


@pytest.mark.parametrize("file", [".", "0"])
def test_an_overlap_with_a_virtual_datasets_source_is_refused(run, h5py, store, tmp_path, file):
    x = numbered(12, 4)
    out, other = store("h5", x), store("h5", x * 0)
    layout, source = h5py.VirtualLayout(x.shape, x.dtype), h5py.VirtualSource(file, "x", x.shape)
    layout[:6], layout[6:] = source[6:], source[:6]
    virtual = (out if file == "." else other).file.create_virtual_dataset("virtual", layout)
    with pytest.raises(memstrat.UsageError, match="overlaps"):
        run(lambda g: -g, virtual, out=out, batch=2)
    assert_same(run(lambda g: -g, virtual, out=other, batch=2)[...], -np.roll(x, 6, 0))


def test_an_overlap_that_cannot_be_seen_is_still_right(library, run):
    x = numbered(40, 3) ** 2
    expected = library.to_host(smoothing(0)(library.from_host(x)))
    slow = Duck(x, on_read=lambda key, part: time.sleep(0.002) or part)
    run(smoothing(0), slow, out=Duck(x), halo=3, batch=2)
    assert_same(x, expected)


@pytest.mark.parametrize("kind", LAZY)
def test_a_lazy_out_is_refused_with_the_way_out(run, store, kind):
    x = numbered(8, 4)
    out = store(kind, x * 0)
    with pytest.raises(TypeError, match="reach no file; pass the Zarr array"):
        run(lambda g: g, x, out=out)
    if kind != "dask":
        assert run(lambda g: g, x, out=out.load(), batch=3) is out
        assert_same(out.values, x)


def test_an_out_that_drops_writes_is_refused(run):
    x = numbered(8, 4) * (numbered(8, 1) > 3)
    with pytest.raises(memstrat.UsageError, match="does not keep"):
        run(lambda g: g, x, out=Duck(x * 0, on_write=lambda key: False), batch=2)


@pytest.mark.parametrize("kind", ["h5", "zarr"])
def test_a_read_only_file_is_refused_as_out(run, h5py, store, tmp_path, kind):
    array = store(kind, numbered(8, 4))
    if kind == "h5":
        array.file.close()
        array = h5py.File(tmp_path / "0")["x"]
    else:
        array = sys.modules["zarr"].open_array(tmp_path / "0", mode="r")
    with pytest.raises(memstrat.UsageError, match='read-only.*"r\\+"'):
        run(lambda g: pytest.fail("f was called"), numbered(8, 4), out=array)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda part: part[1:], memstrat.UsageError, r"rows 6 to 9 of x .* \(3, 4\).* \(2, 4\)"),
        (lambda part: part / 2, TypeError, "rows 6 to 9 of x have float64"),
        (lambda part: np.ma.masked_equal(part, 25), TypeError, "masked.*set_auto_mask"),
    ],
)
def test_a_slice_that_is_not_what_it_should_be_is_refused(run, change, error, message):
    x = Duck(numbered(12, 4), on_read=lambda key, part: change(part) if key.start == 6 else part)
    with pytest.raises(error, match=message):
        run(lambda g: g, x, batch=3, check=False)


def test_the_mask_of_a_dask_array_is_not_lost(run):
    x = pytest.importorskip("dask.array").from_array(np.ma.masked_equal(numbered(9), 7), 3)
    with pytest.raises(TypeError, match="masked"):
        run(lambda g: g, x)
    with pytest.raises(memstrat.UsageError, match="compute_chunk_sizes"):
        run(lambda g: g, x[x > 2])


@pytest.mark.parametrize("library", ["cupy"], indirect=True)
def test_netcdf_is_scaled_and_stays_on_the_callers_thread(library, tmp_path):
    if not importlib.util.find_spec("netCDF4"):  # An import would take the other tests' threads.
        pytest.skip("could not import 'netCDF4'")
    script = """
        import os, threading, netCDF4, numpy as np, conftest, memstrat
        with netCDF4.Dataset(os.environ["FILE"], "w") as file:
            file.createDimension("t", 9)
            x, y = (file.createVariable(name, "i2", ("t",), chunksizes=(2,)) for name in "xy")
            x.scale_factor = y.scale_factor = np.float32(0.5)
            x[:], threads = np.arange(9) / 2, set()
            def f(g):
                threads.update(thread.name for thread in threading.enumerate())
                return g + 1
            memstrat.map(f, x, out=y, batch=4, using="cupy")
            print(*y[:], *threads)
        """
    printed = run_script(script, FILE=str(tmp_path / "x.nc"))
    assert printed == "1.0 1.5 2.0 2.5 3.0 3.5 4.0 4.5 5.0 MainThread"


@pytest.mark.parametrize(("batch", "halo"), [(3, 0), (10, 2), (7, 12), (25, 1)])
def test_each_chunk_is_read_once_however_the_batches_lie(run, batch, halo):
    x = Duck(numbered(95, 3), chunk=10)
    assert_same(run(lambda g: g, x, batch=batch, halo=halo, check=False), x.values)
    reads = x.reads[1:]  # The first shows the type.
    assert [key.start for key in reads] == [0, *(key.stop for key in reads[:-1])]
    assert all(key.start % 10 == 0 for key in reads)


def test_the_default_batch_follows_the_chunks_and_the_check_reads_little(run):
    values = np.broadcast_to(numbered(MIB // 4), (120, MIB // 4))
    x, out = Duck(values, chunk=5), Duck(np.zeros((120, 2), values.dtype), chunk=3)
    run(lambda g: g[:, :2], x, out=out)
    assert len(out.writes) > 4 and all(key.start % 3 == 0 for key in out.writes)
    chunks = sum(-(-key.stop // 5) - key.start // 5 for key in x.reads)
    assert chunks <= 120 // 5 + 3
    assert_same(out.values, values[:, :2])


def test_the_default_batch_writes_whole_shards(run):
    values = np.broadcast_to(numbered(MIB // 4), (28, MIB // 4))
    out = Duck(np.zeros((28, 2), values.dtype), chunk=1)
    out.shards = (7, 2)
    run(lambda g: g[:, :2], values, out=out, check=False)
    assert [key.start for key in out.writes] == [0, 7, 14, 21]


def test_an_out_may_keep_the_arrays_that_it_is_given(run):
    kept = []

    class Keeping(Duck):
        def __setitem__(self, key, part):
            kept.append(part)
            super().__setitem__(key, part)

    x = numbered(12, 3)
    run(lambda g: g, x, out=Keeping(x * 0), batch=2)
    assert_same(np.concatenate(kept), x)


def test_in_place_nothing_is_read_during_a_write(run):
    def write(key):
        before = len(x.reads)
        time.sleep(0.01)
        assert len(x.reads) == before
        return True

    x = Duck(numbered(12, 3), on_write=write)
    run(lambda g: -g, x, out=x, batch=1, check=False)
    assert_same(x.values, -numbered(12, 3))


@pytest.mark.parametrize("kind", ["h5", "h5-gzip", "zarr", "dask"])
def test_the_check_refuses_before_it_writes(run, store, kind):
    x = numbered(24, 4) ** 2
    out = store("h5", x * 0)
    with pytest.raises(memstrat.UsageError, match="halo"):
        run(smoothing(0), store(kind, x), out=out, batch=8)
    assert not out[...].any()


def test_reading_computing_and_writing_overlap(run):
    """None of the three can go on unless all are under way at once."""
    meeting, calls = threading.Barrier(3, timeout=30), itertools.count()
    x = Duck(numbered(8, 3), on_read=lambda key, part: (key.start == 5 and meeting.wait(), part)[1])
    out = Duck(x.values * 0, on_write=lambda key: (key.start == 1 and meeting.wait(), True)[1])

    def f(g):
        if next(calls) == 3:
            meeting.wait()
        return g

    run(f, x, out=out, batch=1, check=False)
    assert_same(out.values, x.values)


@pytest.mark.parametrize("kind", ["h5", "swapped", "duck"])
def test_host_memory_stays_within_a_few_batches(run, store, kind):
    values = numbered(256, 16384)
    x, out = store(kind, values), store(kind, values * 0)
    tracemalloc.start()
    try:
        run(lambda g: g[...], x, out=out, batch=4, halo=1, check=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < values.nbytes / 4
    assert_same(loaded(out), values)


@pytest.mark.parametrize("kind", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("where", ["read", "write", "last write", "f"])
def test_an_error_comes_through_as_itself_and_tells_the_truth(run, where, kind):
    error, calls = kind("mine"), itertools.count()

    def fail(here, row):
        if (here, row) == ((where, 10) if where != "last write" else ("write", 18)):
            raise error
        return True

    x = Duck(numbered(20, 3) + 1, on_read=lambda key, part: fail("read", key.start) and part)
    out = Duck(x.values * 0, on_write=lambda key: fail("write", key.start))
    with pytest.raises(kind) as raised:
        run(lambda g: fail("f", 2 * next(calls)) and g, x, out=out, batch=2, check=False)
    done = {"read": 8, "last write": 18}.get(where, 10)
    assert raised.value is error and f"after {done} of 20 rows" in error.__notes__[0]
    assert np.array_equal(out.values[:done], x.values[:done]) and not out.values[done:].any()


def test_ctrl_c_ends_a_wait_for_the_file(run):
    def interrupt(key):
        if key.start == 4:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.05)
        return True

    x = numbered(400, 3) + 1
    out = Duck(x * 0, on_write=interrupt)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            run(lambda g: g, Duck(x), out=out, batch=2)
    finally:
        signal.signal(signal.SIGINT, before)
    done = out.values.all(axis=1).sum()
    assert 6 <= done <= 10 and f"after {done} of" in raised.value.__notes__[0]


def test_ctrl_c_between_bytecodes_leaves_nothing_running(run):
    x, outputs = numbered(4, 3), []
    for step in itertools.count(0, 307):
        out = Duck(np.full_like(x, -1))
        if not is_interrupted(lambda out=out: run(lambda g: g, Duck(x), out=out, batch=1), step):
            break
        outputs.append((out.values, out.values.copy()))
    assert_same(out.values, x)
    assert all(np.array_equal(*pair) for pair in outputs)


def test_a_loop_that_is_left_stops_reading_and_later_sees_the_writes_since(library, store):
    x = store("h5", numbered(20, 3))
    batches = memstrat.batches(x, batch=2, using=library.name)
    for _ in batches:
        break
    assert not [thread for thread in threading.enumerate() if "memstrat" in thread.name]
    x[3, 0] = x[5, 2] = -1
    assert_same(np.concatenate([library.to_host(g) for g in batches]), x[2:])


@pytest.mark.parametrize("shape", [(0, 3), (5, 0)])
def test_an_empty_dataset(run, store, shape):
    x = numbered(*shape)
    assert_same(run(lambda g: g, store("h5", x), batch=2), x)
    assert run(lambda g: g, store("duck", x), out=store("h5", x), batch=2).shape == shape


def test_a_dataset_of_a_closed_file_is_refused(run, store):
    array = store("h5", numbered(3))
    array.file.close()
    with pytest.raises(memstrat.UsageError, match="file of x is closed"):
        memstrat.batches(array)
    with pytest.raises(memstrat.UsageError, match="file of out is closed"):
        run(lambda g: g, numbered(3), out=array)


def test_what_holds_arrays_is_refused_with_the_way_out(run, store, tmp_path):
    for value, fix in [(store("h5", numbered(3)).file, "by its name"), (tmp_path, "open the file")]:
        with pytest.raises(TypeError, match=fix):
            run(lambda g: g, value)
