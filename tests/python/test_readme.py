"""The README's steps, word for word on a GPU, and smaller on the simulator."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import IS_SIMULATED

import memstrat

ROOT = Path(__file__).parents[2]
SITE = Path(memstrat.__file__).absolute().parents[1]
README = (ROOT / "README.md").read_text()
STEPS = re.split(r"\n## \d\. ", README.split("\n## Limits")[0])[1:]
# The row of each benchmark that the README speaks of.
QUOTED_ROWS = {
    "boost": "plain / boosted, explicit.cu",
    "hosts": "CuPy / a plan, 256 MiB on an idle host",
    "staging": "cudaMemcpy / upload, 1 GiB",
    "functions": "the best loop / map, sin(a) * 2 + a",
}


def example(step):
    return re.search(r"```\w+\n(.*?)```", STEPS[step - 1], re.DOTALL)[1]


def shell(script):
    command = f'memstrat() {{ PYTHONPATH="{SITE}" "{sys.executable}" -m memstrat "$@"; }}\n{script}'
    return subprocess.run(["bash", "-ec", command], capture_output=True, text=True, timeout=300)


@pytest.fixture
def program(tmp_path, monkeypatch):
    if not shutil.which("nvcc"):
        pytest.skip("the README's program needs nvcc")
    monkeypatch.chdir(tmp_path)
    assert shell(example(1).splitlines()[0]).returncode == 0


def test_step_1_compares_the_kernel(program):
    smaller = " --size 64K --repeats 2" * IS_SIMULATED
    table, advice = (shell(line.split("#")[0] + smaller) for line in example(1).splitlines()[1:])
    assert table.returncode == 0 and re.search(r"^streams .* yes$", table.stdout, re.MULTILINE)
    assert advice.returncode == 0 and "streams-staged" in advice.stdout


def test_steps_2_and_3_profile_and_boost_the_program(program):
    no_gpu = "export CUDA_VISIBLE_DEVICES=\n" * IS_SIMULATED
    profiled, boosted = (shell(no_gpu + example(step)) for step in (2, 3))
    if IS_SIMULATED:  # The program is a real one, and stops at its first call.
        assert profiled.returncode == 1 and "No use of a GPU was seen in ./add" in profiled.stderr
        assert boosted.returncode == 1 and "boost staged nothing" in boosted.stderr
    else:
        assert profiled.returncode == 0 and re.search(r"add.cu:\d+", profiled.stderr), profiled
        assert boosted.returncode == 0 and re.search(r"staged \d+ copies", boosted.stderr), boosted


def test_step_4_runs_the_winner(program):
    names = {}
    exec(example(4).replace("1 << 26", "1 << 16") if IS_SIMULATED else example(4), names)
    assert (names["c"] == 2).all()


def test_the_table_has_the_times_of_its_record():
    (case,) = json.loads((ROOT / "docs/records/run.json").read_text())["cases"]
    measured = {result["strategy"]: result["median_s"] for result in case["results"]}
    rows = re.findall(r"\| \[?`([a-z-]+)`.*\| \**([\d.]+) ms\** \|$", README, re.MULTILINE)
    assert {"explicit", "streams"} <= {strategy for strategy, _ in rows}
    assert len(rows) == len(re.findall(r" ms\** \|$", README, re.MULTILINE))
    for strategy, shown in rows:
        assert float(shown) == pytest.approx(1e3 * measured[strategy], rel=0.005)


def test_each_speed_up_is_in_its_record():
    claims = re.findall(r"\[([\d.]+) times\]\((.*?)\)", README)
    assert len(claims) == README.count(" times]") > 0
    for shown, path in claims:
        rows = json.loads((ROOT / path).read_text())["rows"]
        (row,) = (row for row in rows if row["what"] == QUOTED_ROWS[Path(path).stem])
        assert shown == f"{row['top'] / row['bottom']:.1f}"
