"""Sums are judged by their terms, and gates and fleets by what was computed."""

import json
import resource
from pathlib import Path

import numpy as np
import pytest

import memstrat
from memstrat import _core

SUM = """
#pragma memstrat sum total
__global__ void add(const float *x, float *total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, FACTOR * x[i]);
}
"""
QUICK = {"strategies": "explicit,explicit-pinned,streams", "repeats": 1}
NOISE = np.random.default_rng(1).standard_normal(2048).astype(np.float32)
CANCELLING = {
    "centred": NOISE - NOISE.mean(),
    "sorted": np.sort(NOISE - NOISE.mean()),
    "neighbours": np.stack([NOISE, -NOISE], 1).ravel(),
    "halves": np.concatenate([NOISE, -NOISE]),
    "three": np.float32([1e8, 1, -1e8]),
}


def summed(x, factor, declare):
    right = np.float32([x.sum(dtype=np.float64)])
    kernel = SUM.replace("FACTOR", factor)
    return memstrat.compare(kernel, inputs=[x], expect=[right], declare=declare, **QUICK)


@pytest.mark.parametrize("declare", ["elementwise", "uncut"])
@pytest.mark.parametrize("x", [abs(NOISE) * 4e-9, NOISE * 1e-7], ids=["positive", "mixed"])
def test_a_small_sum_is_wrong_when_it_is_wrong(x, declare):
    assert summed(x, "1.0f", declare).ok
    for factor in ("-100.0f", "2.0f", "0.0f"):
        assert "is not as expected" in summed(x, factor, declare).rows[0]["reason"]


@pytest.mark.parametrize("declare", ["elementwise", "uncut"])
@pytest.mark.parametrize("name", CANCELLING)
def test_a_right_sum_may_cancel(name, declare):
    results = summed(CANCELLING[name] * np.float32(1000), "1.0f", declare)
    assert results.ok and results.rows[0]["status"] == "ok", results


def command(*words):
    return _core.main([str(word).encode() for word in ("memstrat", *words)])


def element(name, body, before=""):
    return (
        f"{before}\n__device__ void element(const {name} &a, const {name} &b, {name} &c) "
        f"{{ c = {body}; }}"
    )


LOOSE = "#pragma memstrat tolerance 1e-4"


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (element("int", "a + b"), element("int", "a - b"), 4),
        (element("int", "a + b"), element("int", "b + a"), 0),
        (element("float", "a + b"), element("float", "(a + b) * 1.00001f"), 4),
        (element("float", "a + b", LOOSE), element("float", "(a + b) * 1.00001f", LOOSE), 0),
        (element("float", "a + b", LOOSE), element("float", "(a + b) * 1.01f", LOOSE), 4),
        (element("float", "a", LOOSE), element("float", "a > 0.9f ? a / 0.0f : a", LOOSE), 4),
        (SUM.replace("FACTOR", "1e-9f"), SUM.replace("FACTOR", "2e-9f"), 4),
        (SUM.replace("FACTOR", "1.0f"), SUM.replace("FACTOR", "1.00001f"), 0),
    ],
    ids=range(8),
)
def test_gates_and_fleets_judge_the_output_by_its_tolerance(before, after, status, tmp_path):
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    memstrat.compare(before, 3000, **QUICK).save(a)
    memstrat.compare(after, 3000, **QUICK).save(b)
    assert command("compare", a, b, "--fail-above", "10000%") == status
    # As if another GPU had computed that from the same source.
    record = json.loads(b.read_text())
    record["source_hash"] = json.loads(a.read_text())["source_hash"]
    record["device"]["uuid"] = "another"
    b.write_text(json.dumps(record))
    assert command("fleet", a, b, "--fail-above", "10000%") == status


def test_a_gate_refuses_to_judge_a_sum_by_a_record_that_lacks_it(tmp_path):
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    results = memstrat.compare(SUM.replace("FACTOR", "1.0f"), 3000, **QUICK)
    results.save(b)
    del results.records[0]["cases"][0]["output"]
    a.write_text(json.dumps(results.records[0]))
    assert command("compare", a, b) == 0
    assert command("compare", a, b, "--fail-above", "10000%") == 2


def test_no_macro_is_saved_and_no_header_is_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.h").write_text("// Mine.\n")
    Path("k.cu").write_text(element("int", "a + b", '#include "k.h"'))
    words = ("--kernel", "k.cu", "-D", "KEY=hunter2", "--size", "4K", "--strategy", "explicit")
    assert command(*words, "--json", "k.h") == 2
    assert Path("k.h").read_text() == "// Mine.\n"
    assert command(*words, "--repeats", "1", "--json", "r.json", "--html", "r.html") == 0
    assert "hunter2" not in Path("r.json").read_text() + Path("r.html").read_text()


@pytest.mark.parametrize("suffix", [".json", ".csv", ".md", ".html"])
def test_save_replaces_only_its_own_kind_and_only_with_a_whole_file(suffix, tmp_path):
    results = memstrat.load(Path(__file__).parents[1] / "fixtures" / "format-1.json")
    path = tmp_path / f"r{suffix}"
    path.write_text("mine")
    with pytest.raises(memstrat.UsageError, match="did not write"):
        results.save(path)
    assert path.read_text() == "mine"
    path.write_text("")
    results.save(path)
    results.save(path)
    whole = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            results.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == whole and list(tmp_path.iterdir()) == [path]
    with pytest.raises(FileNotFoundError):
        results.save(tmp_path / "missing" / path.name)
