"""examples/dask_blocks.py, on a real cluster of processes on this machine."""

from pathlib import Path

import pytest
from support import run_script

EXAMPLE = Path(__file__).parents[2] / "examples" / "dask_blocks.py"
SCRIPT = """
import os, runpy, sys
from distributed import Client, LocalCluster

def count_maps():
    import memstrat
    real, memstrat.calls = memstrat.map, []
    memstrat.map = lambda *a, **k: memstrat.calls.append(os.getpid()) or real(*a, **k)

with LocalCluster(
    n_workers=2, threads_per_worker=1, processes=True, memory_limit=0, silence_logs=False,
    host="127.0.0.1", dashboard_address=None,
    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
) as cluster, Client(cluster) as client:
    client.run(count_maps)
    sys.argv[1:] = [cluster.scheduler_address]
    runpy.run_path(os.environ["EXAMPLE"], run_name="__main__")
    calls = sum(client.run(lambda: sys.modules["memstrat"].calls).values(), [])
    print(len(calls), "blocks in", len(set(calls) - {os.getpid()}), "processes")
"""


@pytest.mark.parametrize("library", ["cupy"], indirect=True)
def test_worker_processes_share_the_blocks_and_get_them_right(library, tmp_path):
    pytest.importorskip("dask.array")
    pytest.importorskip("distributed")
    printed = run_script(
        SCRIPT,
        EXAMPLE=str(EXAMPLE),
        DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD="spawn",
        DASK_LOGGING__DISTRIBUTED="critical",
        DASK_TEMPORARY_DIRECTORY=str(tmp_path),
        PYTHONDONTWRITEBYTECODE="1",
    )
    assert printed == "4096 of 4096 frequencies were found\n16 blocks in 2 processes"
