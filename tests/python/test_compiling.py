"""Signals while a compiler runs, and files that only the simulator cannot build."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import memstrat

ELEMENT = "__device__ void element(const int &x, int &y) { y = x; }\n"
ENDLESS = """
template <int N, class T> constexpr int v = v<N - 1, T *> | v<N - 1, T (*)()>;
template <class T> constexpr int v<0, T> = 0;
__device__ int endless = v<60, int>;
"""
SCRIPT = """
import memstrat, signal, sys
{}
try:
    memstrat.plan("k.cu", 1)
except BaseException as error:
    print(repr(error))
"""


def processes_in(folder):
    """The CPU seconds of each process that works there."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder:
                ticks = (process / "stat").read_text().rpartition(")")[2].split()[11]
                found[int(process.name)] = int(ticks) / os.sysconf("SC_CLK_TCK")
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(params=["", "#include <new>\n"], ids=["nvrtc", "nvcc"])
def interrupt(request, tmp_path):
    """Signals a new interpreter's group in mid-compile, and gives its status and output."""

    def run(number, *arguments, **environment):
        (tmp_path / "k.cu").write_text(request.param + ENDLESS + ELEMENT)
        temporary = tmp_path / "temp"
        temporary.mkdir()
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with subprocess.Popen(
            [sys.executable, "-B", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": path, "TMPDIR": str(temporary), **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as caller:
            try:
                wait_until(lambda: max((processes_in(tmp_path) | {caller.pid: 0}).values()) > 0.7)
                assert any(temporary.iterdir())
                os.killpg(caller.pid, number)
                output = caller.communicate(timeout=30)[0]
            finally:
                caller.kill()
        if caller.returncode < 0:  # It had no chance to wait for the clean-up.
            wait_until(lambda: not processes_in(tmp_path))
        assert not processes_in(tmp_path) and not any(temporary.iterdir())
        return caller.returncode, output.strip()

    return run


def test_ctrl_c_raises_keyboard_interrupt(interrupt):
    assert interrupt(signal.SIGINT, "-c", SCRIPT.format("")) == (0, "KeyboardInterrupt()")


def test_sigterm_reaches_the_programs_handler(interrupt):
    script = SCRIPT.format("signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))")
    assert interrupt(signal.SIGTERM, "-c", script) == (0, "SystemExit(7)")


def test_compiling_goes_on_after_a_handler_that_raises_nothing(interrupt):
    script = SCRIPT.format("signal.signal(signal.SIGINT, lambda *_: print('heard'))")
    status, output = interrupt(signal.SIGINT, "-c", script, MEMSTRAT_COMPILE_SECONDS="4")
    assert status == 0 and output.startswith("heard\nKernelError") and "more than 4 s" in output


def test_a_daemon_threads_compiler_ends_with_the_program(interrupt):
    script = """import memstrat, threading, time
threading.Thread(target=memstrat.plan, args=("k.cu", 1), daemon=True).start()
try:
    time.sleep(99)
except KeyboardInterrupt:
    pass"""
    assert interrupt(signal.SIGINT, "-c", script) == (0, "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_program_that_is_killed_leaves_nothing(interrupt, number):
    assert interrupt(number, "-c", SCRIPT.format("")) == (-number, "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_exits_with_the_signals_status(interrupt, number):
    status, output = interrupt(number, "-m", "memstrat", "--kernel", "k.cu")
    assert status == 128 + number and "interrupted while compiling" in output


def test_the_command_line_inside_a_program_passes_the_signal_on(interrupt):
    script = """import memstrat.__main__, signal
signal.signal(signal.SIGTERM, lambda *_: print("heard"))
print(memstrat.__main__.main())"""
    status, output = interrupt(signal.SIGTERM, "-c", script, "--kernel", "k.cu")
    assert status == 0 and output.endswith("heard\n143")


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("cuda_runtime.h", "__ldcs(&x)"),
        ("cuda/std/array", "cuda::std::array<int, 1>{x}[0]"),
        ("thrust/device_vector.h", "thrust::plus<int>()(x, 1)"),
    ],
)
def test_the_simulator_says_what_it_cannot_build(counters, header, value):
    source = f"#include <{header}>\n" + ELEMENT.replace("y = x", f"y = {value}")
    with pytest.raises(memstrat.RunError, match="the simulator cannot build .*kernel.cu"):
        memstrat.plan(source, 8, quick=True)
