"""The command as the wheel starts it."""

import subprocess
import sys
from pathlib import Path

import pytest

import memstrat


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8"}])
def test_boost_imports_no_numpy_and_leaves_the_locale_alone(locale):
    script = """import sys, _memstrat_command
status = _memstrat_command.main()
assert "numpy" not in sys.modules
sys.exit(status)"""
    program = ["/bin/sh", "-c", 'printf %s "$LC_CTYPE"; exit 7']
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, "boost", "--", *program],
        env={"PYTHONPATH": str(Path(memstrat.__file__).parent.parent), **locale},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (7, locale.get("LC_CTYPE", ""))
    assert "never used CUDA" in done.stderr
