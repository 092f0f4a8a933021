"""What a script that follows the docs of release 1.2 relies on. It never changes."""

import copy
import csv
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import memstrat

N = 20_001
RECORD = Path(__file__).parents[1] / "fixtures" / "release-1.2-run.json"
ADD = "__device__ void element(const float &a, const float &b, float &c) { c = a + b; }"
ROLES = """
#pragma memstrat halo x 1
#pragma memstrat constant table 4
#pragma memstrat in_place y
#pragma memstrat sum total
#pragma memstrat scalar a 1
#pragma memstrat scalar b 7
__device__ void element(const int *x, const int *table, int &y, long long &total, int a, int b,
                        size_t index, size_t before, size_t after) {
    y += a * table[x[before ? -1 : 0] % 4] + b * x[after ? 1 : 0] + (int)index;
    total += x[0];
}
"""
GLOBAL = """
#pragma memstrat kernel saxpy
#pragma memstrat in x
#pragma memstrat in_place y
#pragma memstrat scalar a 2
#pragma memstrat steps 3
#pragma memstrat tolerance 1e-5
__global__ void other(int n, float *y) {}
__global__ void saxpy(int n, float a, float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
"""
ROWS = """
#pragma memstrat width 2
__device__ void element(const int *x, int *y) { y[0] = x[1]; y[1] = x[0]; }
"""
SAVED_TUNING = (
    "memstrat-1 strategy=streams-staged direct=all slot=240384 threads=1 "
    "elements=20001 arrays=in4,in4,out4 gpu=stand-in__discrete_"
)


def vectors(shift=0):
    a = np.arange(N, dtype=np.float32) + shift
    return a, 2 * a, np.zeros_like(a)


def command(*arguments, status=0, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "memstrat", *map(str, arguments)],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    return done.stdout


def fields(value, path=""):
    """The path of every field that holds something, with whether that is text."""
    if isinstance(value, dict):
        return {field for key in value for field in fields(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    return set() if value is None else {(path, isinstance(value, str))}


def test_calls_frames_in_flight_and_pinned_memory():
    options = dict(strategy="auto", pinned=False, runs=1000, device=0, threads=2, in_flight=2)
    with memstrat.plan(ADD, N, **options) as plan:
        assert isinstance(plan, memstrat.Plan) and f"strategy={plan.strategy} " in plan.tuning
        a, b, c = vectors()
        assert plan(a, b, out=c) is c and (c == 3 * a).all()
        square = plan(a[:100].reshape(10, 10), b[:100].reshape(10, 10))
        assert np.array_equal(square, c[:100].reshape(10, 10))

        frames = [vectors(shift) for shift in (1, 2, 3)]
        pending = [plan.submit(a, b, out=c) for a, b, c in frames]
        assert isinstance(pending[0], memstrat.Pending) and pending[0].wait() is frames[0][2]
        plan.finish()
        assert all((c == 3 * a).all() for a, _, c in frames)

        a, b, c = vectors(4)
        with memstrat.pin(a, b, c):
            assert (plan(a, b, out=c) == 3 * a).all()
        assert (plan(a, a, out=memstrat.pinned_empty(N, np.float32)) == b).all()


def test_a_saved_tuning():
    gpu = memstrat.plan(ADD, N, quick=True).tuning.split("gpu=")[1]
    plan = memstrat.plan(ADD, N, tuning=SAVED_TUNING.replace("stand-in__discrete_", gpu))
    a, b, _ = vectors()
    assert (plan(a, b) == 3 * a).all() and plan.strategy == "streams-staged"
    plan.close()
    with pytest.raises(memstrat.UsageError):
        plan(a, b)


def test_roles_and_scalars():
    x = np.arange(N, dtype=np.int32) % 101
    table, total = np.array([2, 3, 5, 7], np.int32), np.zeros(1, np.int64)
    padded = np.pad(x, 1, "edge")
    with memstrat.plan(ROLES, N, scalars={"a": 3}, strategy="streams", pinned=True) as plan:
        for _ in range(2):
            y = np.ones(N, np.int32)
            plan(x, table, out=(y, total))
            assert (y == 1 + 3 * table[padded[:-2] % 4] + 7 * padded[2:] + np.arange(N)).all()
            assert total[0] == x.sum()
            table += 10
            plan.refresh()


def test_a_global_kernel_in_a_file_and_rows(tmp_path):
    (tmp_path / "saxpy.cu").write_text(GLOBAL)
    x, y, _ = vectors()
    with memstrat.plan(tmp_path / "saxpy.cu", N, quick=True) as plan:
        assert (plan(x, out=y) == 8 * x).all()
    pairs = np.arange(200, dtype=np.int32).reshape(100, 2)
    with memstrat.plan(ROWS, 100, quick=True) as plan:
        assert (plan(pairs, out=np.zeros_like(pairs)) == pairs[:, ::-1]).all()


def test_declarations_headers_and_scalars_for_one_call(tmp_path):
    (tmp_path / "offset.h").write_text("#define OFFSET (2 * HALF)\n")
    source = """#include "offset.h"
        __device__ void element(const float &x, float &y, float a) { y = a * x + OFFSET; }"""
    options = dict(declare=["scalar a 2"], include=[tmp_path], define={"HALF": 4}, check=True)
    x, _, y = vectors()
    with memstrat.plan(source, N, quick=True, **options) as plan:
        assert (plan(x, out=y, scalars={"a": 3}) == 3 * x + 8).all()
        assert (plan.submit(x, out=y, scalars={"a": 4}).wait() == 4 * x + 8).all()
        assert (plan(x, out=y) == 2 * x + 8).all()


def test_binding_and_copies_of_a_plan():
    a, b, c = vectors()
    with memstrat.plan(ADD, N, quick=True) as plan:
        plan.bind(a, b, out=c)
        for value in (1, 2):
            a[:] = value
            assert (plan(a, b, out=c) == value + b).all()
        plan.unbind()
        for other in (pickle.loads(pickle.dumps(plan)), copy.copy(plan)):
            with other:
                assert (other(b, b) == 2 * b).all()


@pytest.fixture
def cupy(monkeypatch):
    if json.loads(command("--size", "4K", "--strategy", "explicit", "--json", "-"))["simulated"]:
        monkeypatch.syspath_prepend(Path(__file__).parents[1] / "python" / "simulated")
    return __import__("cupy")


def test_copies_map_batches_and_the_comparison_of_a_function(cupy):
    x, twice, out = vectors()
    on_gpu = memstrat.to_gpu(x, using="cupy")
    assert isinstance(on_gpu, cupy.ndarray) and (memstrat.to_host(on_gpu) == x).all()
    memstrat.to_gpu(twice, out=on_gpu)
    memstrat.to_host(on_gpu, out=out)
    assert (out == twice).all()
    memstrat.release_staging()

    assert (memstrat.map(lambda a: a * 2, x) == twice).all()
    memstrat.map(lambda a, b: a + b, x, twice, out=out, batch=4096, halo=1, using="cupy")
    assert (out == 3 * x).all()
    parts = [(a + b).get() for a, b in memstrat.batches(x, twice, batch=4096, using="cupy")]
    assert len(parts) == 5 and (np.concatenate(parts) == 3 * x).all()
    assert memstrat.compare(lambda a: a * 2, inputs=(x,), strategies=["explicit"], repeats=2).ok


def test_profiles(tmp_path):
    command("profile", "--json", tmp_path / "p.json", "--", "sh", "-c", "exit 7", status=7)
    saved = RECORD.with_name("release-1.2-profile.json")
    assert "add.cu:" in command("report", saved)
    found = json.loads(command("compare", saved, saved, "--json", "-"))
    assert found["real_saving_s"] == 0 < found["predicted_saving_s"] and found["cure"]


def test_exceptions():
    assert issubclass(memstrat.KernelError, memstrat.UsageError)
    for kind, base in (
        (memstrat.UsageError, ValueError),
        (memstrat.UnavailableError, RuntimeError),
        (memstrat.RunError, RuntimeError),
    ):
        assert issubclass(kind, memstrat.Error) and issubclass(kind, base)
    with pytest.raises(memstrat.KernelError):
        memstrat.plan(ADD.replace("a + b", "unknown"), N)
    a, b, c = vectors()
    with memstrat.plan(ADD, N, quick=True) as plan:
        with pytest.raises(TypeError):
            plan(a.astype(np.float64), b, out=c)
        with pytest.raises(memstrat.UsageError):
            plan(a, b[1:], out=c)
    assert not c.any()


def test_compare_save_and_load(tmp_path):
    results = memstrat.compare(
        ROLES,
        size=["4KiB", 16384],
        scalars={"b": 2},
        strategies=["explicit", "streams"],
        passes=1,
        repeats=2,
        device=0,
    )
    assert isinstance(results, memstrat.Results) and results.ok and "streams" in str(results)
    assert [row["elements"] for row in results.rows] == [1024, 1024, 4096, 4096]
    keys = "pipeline device simulated work passes strategy status median_s low_s high_s setup_s"
    assert {*keys.split(), "floor_s", "reason"} <= results.rows[0].keys()
    for suffix in ("json", "csv", "md", "html"):
        results.save(tmp_path / f"r.{suffix}")
        assert "streams" in (tmp_path / f"r.{suffix}").read_text()
    assert memstrat.load(tmp_path / "r.json").rows == results.rows
    assert memstrat.load(RECORD).records[0]["version"] == "1.2.0"


def test_every_option_is_still_offered():
    offered = {
        word.strip(",")
        for name in ("run", "sweep", "advise", "timeline", "compare", "fleet", "code", "profile")
        for word in command(name, "--help").split()
    }
    options = """pipeline kernel set size elements work passes touch steps host-every host-share
        in-flight strategy skip require chunks streams schedule chunk-sizes download-piece copies
        direct graph slot gpu-share block threads device-memory device together no-bind repeats
        budget rounds warmup seed resume runs host-data from fail-above json csv markdown html svg
        junit trace help version declare"""
    assert {f"--{option}" for option in options.split()} <= offered
    assert memstrat.__version__ in command("--version")


def test_the_fields_of_a_run(tmp_path):
    arguments = "--size 64KiB --repeats 6 --rounds 2 --warmup 1 --seed 5 --threads 2 --json -"
    arguments += " --strategy explicit,streams,cpu --require streams --chunks 4 --streams 2"
    record = json.loads(command(*arguments.split(), "--csv", tmp_path / "r.csv"))
    (case,) = record["cases"]
    assert (record["format"], record["seed"], record["partial"]) == (1, 5, False)
    assert case["workload"]["elements"] == 16384 and case["winner"]["strategy"]
    assert [result["strategy"] for result in case["results"]] == ["explicit", "streams", "cpu"]
    streams = case["results"][1]
    assert (streams["status"], len(streams["samples_s"]), streams["plan"]["chunks"]) == ("ok", 6, 4)
    saved = fields(json.loads(RECORD.with_name("release-1.2-simulator.json").read_text()))
    # The simulator has a host like any other, of which less may be known elsewhere.
    assert {field for field in saved if not field[0].startswith(".host.")} <= fields(record)
    columns = """pipeline device simulated partial elements size_bytes work balanced passes touch
        asked_chunks asked_streams block device_memory strategy status median_s low_s
        high_s samples noisy speedup gb_per_s floor_s setup_s schedule chunk_sizes chunks
        streams download_piece threads checksum reason host uuid pci_bus_id upload_s
        download_s duplex_s kernel_s latency_s steps in_flight copies direct graph slot
        gpu_share hints host_write_s host_read_s frame_median_s frame_p99_s together_s"""
    with (tmp_path / "r.csv").open() as file:
        assert next(csv.reader(file))[: len(columns.split())] == columns.split()


def test_exit_codes_and_the_fields_of_a_comparison(tmp_path):
    slower = json.loads(RECORD.read_text())
    result = slower["cases"][0]["results"][0]
    result["samples_s"] = [3 * seconds for seconds in result["samples_s"]]
    (tmp_path / "slower.json").write_text(json.dumps(slower))
    gate = ("--fail-above", "5%", "--json", "-")
    assert json.loads(command("compare", RECORD, RECORD, *gate))["regressions"] == 0
    found = json.loads(command("compare", RECORD, tmp_path / "slower.json", *gate, status=4))
    (worse,) = (row for row in found["results"] if row["regression"])
    assert worse["strategy"] == result["strategy"] and worse["b_s"] == pytest.approx(
        3 * worse["a_s"]
    )
    assert json.loads(command("advise", "--from", RECORD, "--json", "-"))["advice"]["tuning"]

    (tmp_path / "wrong.cu").write_text(ADD.replace("c = a + b", "if (a > 0.5f) c = b"))
    command("--kernel", tmp_path / "wrong.cu", "--size", "4K", "--strategy", "streams", status=1)
    command("--size", "lots", status=2)
    command("--size", "4K", status=3, CUDA_VISIBLE_DEVICES="")
