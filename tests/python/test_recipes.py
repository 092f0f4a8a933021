"""Runs all the code that the report on a profile can print, as it is printed."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import IS_SIMULATED

# JAX would otherwise take most of the GPU from the tests that follow.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

SOURCE = Path(__file__).parents[2] / "src/profile/recipes.c"
PLACES = {
    "c": {"file": "a.cu"},
    "thrust": {"file": "a.cu", "library": "thrust"},
    "trainer": {"file": "a.py", "library": "torch", "callee": "lightning.Trainer.fit"},
    **{name: {"file": "a.py", "library": name} for name in ("torch", "cupy", "numba", "jax")},
}
HINTS = ("prefetch", "read-mostly", "preferred-location")
CASES = [
    *itertools.product(("pin", "join"), ("upload", "download")),
    *itertools.product(("hoist",), ("allocate", "pin")),
    *itertools.product(("drop-in", "keep", "overlap", "boost"), ("upload",)),
    *itertools.product(HINTS, ("managed",)),
]
DATA = np.arange(1 << 12, dtype=np.float32).reshape(512, 8)
C_PROGRAM = """
void recipe_%d(float *host, float *device, float *managed, size_t bytes, size_t count,
               cudaStream_t stream, thrust::host_vector<float> &h,
               thrust::device_vector<float> &d) {
%s
}
"""


def command(*words):
    done = subprocess.run(
        [sys.executable, "-m", "memstrat", *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done
    return done.stdout


def profile_with(place, fix, kind):
    site = {"place": place, "kind": kind, "count": 1, "alone_s": 1}
    profile = {"command": "true", "command_hash": "0", "processes": 1, "wall_s": 2, "sites": [site]}
    if fix == "overlap":
        profile["overlap_bound_s"] = 1
    elif fix in ("keep", "boost"):
        site["keep_bound_s" if fix == "keep" else "boost_saving_s"] = 1
    else:
        site |= {"cure": fix, "saving_s": 1}
    return {"format": 1, "cases": [], "profile": profile}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """The words and the code for each dialect, fix and kind of call."""
    keys = [
        (dialect, fix, kind)
        for dialect, (fix, kind) in itertools.product(PLACES, CASES)
        if fix != "drop-in" or dialect in ("torch", "cupy")
    ]
    path = tmp_path_factory.mktemp("recipes") / "profiles.json"
    path.write_text(json.dumps([profile_with(PLACES[name], *case) for name, *case in keys]))
    pattern = r"## Fixes\n\n.*?: saves .*? s\b.*?\. (.*)\n\n((?:    .*\n)+)"
    found = re.findall(pattern, command("report", str(path), "--markdown", "-"))
    return {
        key: (words, re.sub(r"(?m)^    ", "", code))
        for key, (words, code) in zip(keys, found, strict=True)
    }


def snippets(printed, *dialects):
    """Each once, with its fix. Commands are left out."""
    found = {code: fix for (name, fix, _), (_, code) in printed.items() if name in dialects}
    return {code: fix for code, fix in found.items() if not code.startswith("memstrat ")}


def test_every_recipe_is_printed_and_fits_a_terminal(printed):
    recipes = {(fix, recipe) for (_, fix, _), recipe in printed.items() if fix != "boost"}
    assert len(recipes) == SOURCE.read_text().count("{FIX_")
    assert all(len(line) <= 96 for _, code in printed.values() for line in code.splitlines())


def test_the_commands_run(printed):
    commands = {code for _, code in printed.values() if code.startswith("memstrat ")}
    assert len(commands) == 2
    for line in commands:
        command(*shlex.split(line)[1:])


def test_c_and_thrust_compile(printed, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("the recipes for C need nvcc")
    source = tmp_path / "recipes.cu"
    source.write_text(
        "#include <thrust/device_vector.h>\n#include <thrust/host_vector.h>\n"
        + "".join(C_PROGRAM % item for item in enumerate(snippets(printed, "c", "thrust")))
    )
    subprocess.run(["nvcc", "-c", source, "-o", tmp_path / "recipes.o"], check=True)


def load(name, monkeypatch):
    """The library's module, and how it makes an array on the host and one on the GPU."""
    if not IS_SIMULATED:
        module = pytest.importorskip("numba.cuda" if name == "numba" else name)
    elif name == "cupy":
        module = import_module("cupy")
        monkeypatch.setitem(sys.modules, "cupyx", import_module("stand_ins").cupyx)
    else:
        module = getattr(import_module("stand_ins"), "numba_cuda" if name == "numba" else name)
    if name != "torch":
        upload = {"cupy": "asarray", "numba": "to_device", "jax": "device_put"}[name]
        return module, np.copy, getattr(module, upload)
    if IS_SIMULATED:
        monkeypatch.setitem(sys.modules, "memstrat", import_module("stand_ins").memstrat_for_torch)
    return module, lambda a: module.from_numpy(a.copy()), lambda a: module.from_numpy(a).cuda()


def values_of(array):
    for download in ("cpu", "get", "copy_to_host"):
        if hasattr(array, download):
            return np.asarray(getattr(array, download)())
    return np.asarray(array)


@pytest.mark.parametrize("name", ["torch", "cupy", "numba", "jax"])
def test_python_keeps_the_values_and_the_types(printed, name, monkeypatch):
    module, on_host, on_gpu = load(name, monkeypatch)
    for code, fix in snippets(printed, name, "trainer" * (name == "torch")).items():
        if fix in HINTS:
            continue
        seen = []
        given = {
            "cuda" if name == "numba" else name: module,
            "numpy": np,
            "x": on_host(DATA),
            "g": on_gpu(DATA),
            "pieces": [on_host(DATA)],
            "values": [],
            "dataset": [{"a": on_host(row)} for row in DATA],
            "batch_size": len(DATA),
            "f": lambda array, seen=seen: seen.append(array) or array,
        }
        names = dict(given)
        exec(code, names)
        for made in {"x", "g", "pinned", "out"} & set(names):
            assert np.array_equal(values_of(names[made]).squeeze(), DATA), (made, code)
        assert all(type(names[kept]) is type(given[kept]) for kept in "xg"), code
        assert bool(seen) == ("f(" in code or "(f," in code), code
        if "loader" in names:
            (batch,) = names["loader"]
            assert np.array_equal(values_of(batch["a"]), DATA)


def test_the_hints_reach_the_simulator(printed, counters):
    """`counters` keeps this test, and so unified memory, off a GPU."""
    call = import_module("cupy").cuda.runtime.call
    address = import_module("cupy").cuda.runtime.result_of("cudaMallocManaged", 4096, 1)
    calls = []

    def location(device):
        calls.append(device)
        return 2 if device < 0 else 1 | device << 32  # A cudaMemLocation, in its register.

    runtime = SimpleNamespace(
        memPrefetchAsync=lambda at, size, device, stream: call(
            "cudaMemPrefetchAsync", at, size, location(device), 0, stream
        ),
        memAdvise=lambda at, size, advice, device: call(
            "cudaMemAdvise", at, size, advice, location(device)
        ),
        cudaMemAdviseSetReadMostly=1,
        cudaMemAdviseSetPreferredLocation=3,
        cudaMemAdviseSetAccessedBy=5,
    )
    g = SimpleNamespace(
        data=SimpleNamespace(ptr=address), nbytes=4096, device=SimpleNamespace(id=0)
    )
    before = counters().violations
    for code, fix in snippets(printed, "trainer", "torch", "cupy", "numba", "jax").items():
        if fix in HINTS:
            exec(code, {"cupy": SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)), "g": g})
    call("cudaDeviceSynchronize")
    call("cudaFree", address)
    assert calls == [0, 0, -1, 0] and counters().violations == before
