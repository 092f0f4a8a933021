"""Measuring, records and the command."""

import html
import os
import subprocess
import sys
from pathlib import Path

import pytest

import memstrat

ADD = "__device__ void element(const float &a, const float &b, float &c) { c = a + b; }"
FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1.json"
NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "MEMSTRAT_SIM_DEVICE": "none"}


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], env=NO_GPU, capture_output=True, text=True)


def test_compare_prints_shows_and_gives_rows(tmp_path):
    cores = os.sched_getaffinity(0)
    results = memstrat.compare(ADD, size="64KiB", repeats=2)
    rows = {row["strategy"]: row for row in results.rows}
    assert results.ok and os.sched_getaffinity(0) == cores
    assert rows["streams"]["median_s"] > 0 and rows["streams"]["elements"] == 16384
    assert rows["cpu"]["status"] == "skipped" and rows["cpu"]["median_s"] is None
    assert "\nexplicit-pinned " in str(results)
    assert "<svg" in html.unescape(results._repr_html_())
    results.save(tmp_path / "r.json")
    assert memstrat.load(tmp_path / "r.json").rows == results.rows
    assert python("-m", "memstrat", "report", tmp_path / "r.json").stdout.rstrip() == str(results)


def test_several_lengths_make_a_sweep():
    results = memstrat.compare(ADD, [10, 1000], strategies=["explicit", "zero-copy"], repeats=1)
    assert [row["elements"] for row in results.rows] == [10, 10, 1000, 1000]


def test_a_wrong_kernel_is_a_result_and_a_bad_option_an_exception():
    forgetful = ADD.replace("c = a + b", "if (a > 0.5f) c = b")
    assert not memstrat.compare(forgetful, 1000, strategies="streams", repeats=1).ok
    with pytest.raises(memstrat.UsageError, match="--size"):
        memstrat.compare(ADD, size="lots")


def test_records_open_however_they_were_saved(tmp_path):
    (tmp_path / "r.json").write_bytes(FIXTURE.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert memstrat.load(tmp_path / "r.json").rows == memstrat.load(FIXTURE).rows != []
    (tmp_path / "r.json").write_text("{")
    with pytest.raises(memstrat.UsageError, match="r.json"):
        memstrat.load(tmp_path / "r.json")


def test_without_a_gpu_records_open_and_the_rest_says_why():
    assert "explicit" in python("-c", f"import memstrat as m; print(m.load('{FIXTURE}'))").stdout
    for call in (f"plan('{ADD}', 9)", f"compare('{ADD}', 9)", "pinned_empty(9)"):
        assert "UnavailableError" in python("-c", f"import memstrat; memstrat.{call}").stderr
    assert python("-m", "memstrat", "--size", "4K").returncode == 3


def test_the_example_in_the_readme_runs(capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    names = {}
    exec(readme.split("```python\n")[1].split("```")[0], names)
    assert (names["c"] == 2).all() and "Verdict" in capsys.readouterr().out
