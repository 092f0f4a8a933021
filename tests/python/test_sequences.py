"""Random sequences of calls on one plan, against NumPy.

Between calls the data, the scalars and the constants change, and the plan is bound, pickled and
submitted to. Each kernel is harmless on its first data, so that no sample could vouch for it. Its
declarations are true, but any of them may be missing. MEMSTRAT_RANDOM_CASES sets how many cases
there are, and a case depends only on its number.
"""

import os
import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from random_kernels import Dice, element, whole

import memstrat

TABLE = 16
STEPS = 14


@dataclass
class Kernel:
    statement: str  # With the input x, the output y, the scalar t and the constant w.
    answer: Any  # Of x, the output's earlier values, t and w.
    promises: tuple = ("elementwise", "out y")


def index(x):
    return np.arange(len(x))


KERNELS = [
    Kernel("y[i] = t * x[i] + w[x[i] & 15];", lambda x, y, t, w: t * x + w[x & 15]),
    Kernel("y[i] = x[i] + t * i;", lambda x, y, t, w: x + t * index(x), ("out y",)),
    Kernel(
        "y[i] = x[i] < 0 ? i : -1;", lambda x, y, t, w: np.where(x < 0, index(x), -1), ("out y",)
    ),
    Kernel("y[i] = x[i] + t * n;", lambda x, y, t, w: x + t * len(x), ("out y",)),
    Kernel(
        "y[i] = x[i] < 0 ? x[n - 1 - i] : w[3];",
        lambda x, y, t, w: np.where(x < 0, x[::-1], w[3]),
        ("out y",),
    ),
    Kernel(
        "if (x[i] >= 0) y[i] = x[i] * w[0];",
        lambda x, y, t, w: np.where(x >= 0, x * w[0], y),
        ("elementwise",),
    ),
    Kernel("y[i] = x[i] + t * y[i];", lambda x, y, t, w: x + t * y, ("elementwise",)),
    Kernel(
        "if (w[1] >= 0) y[i] = x[i];", lambda x, y, t, w: x if w[1] >= 0 else y, ("elementwise",)
    ),
]
ROUTES = [
    "streams-staged slot=3000 threads=2",
    "streams-registered chunks=3 streams=2",
    "streams-registered chunks=2 streams=2 graph=on",
    "streams chunks=5 streams=2",
    "zero-copy",
    "explicit",
    None,
]
CASES = int(os.environ.get("MEMSTRAT_RANDOM_CASES", 3 * len(KERNELS)))


def source_of(dice, kernel):
    in_variable = dice.pick(True, False)
    parameters = "const int *x, " + "const int *w, " * (not in_variable) + "int *y, int t"
    code = whole(parameters, f"if (i < n) {{ {kernel.statement} }}")
    if "elementwise" in kernel.promises and dice.pick(True, False):
        references = parameters.replace("*x", "&x").replace("*y", "&y")
        code = element(references, kernel.statement.replace("[i]", ""))
    return f"__constant__ int w[{TABLE}];\n" * in_variable + code


class Sequence:
    def __init__(self, case):
        self.dice = dice = Dice(case)
        dice.type = "int"
        self.kernel = KERNELS[case % len(KERNELS)]
        promises = [line for line in (*self.kernel.promises, "frozen w") if dice.pick(True, False)]
        self.is_frozen = "frozen w" in promises
        route = dice.pick(*ROUTES)
        options = {"tuning": f"memstrat-1 strategy={route}"} if route else {"quick": True}
        options |= {"declare": [f"constant w {TABLE}", *promises], "in_flight": dice.pick(0, 2, 3)}
        source = source_of(dice, self.kernel)
        print(source, options, sep="\n")  # Shown if the case fails.
        self.plan = memstrat.plan(source, dice.n, scalars={"t": 0}, **options)
        new = dice.pick(np.empty, memstrat.pinned_empty)
        self.x, self.y = new(dice.n, np.int32), new(dice.n, np.int32)
        self.x[:], self.y[:] = dice.values(None, 0), dice.values()
        self.w = dice.values(TABLE, 0)
        self.t = 0

    def start(self, run, out, count=None):
        """Returns what `run` does, and the right answer."""
        x = self.x[:count]
        before = np.zeros_like(x) if out is None else out
        expected = np.array(self.kernel.answer(x, before, self.t, self.w), np.int32)
        return run(x, self.w, out=out, scalars={"t": self.t}), expected

    def call(self):
        np.testing.assert_array_equal(*self.start(self.plan, self.y))

    def call_on_a_part(self):
        count = self.dice.between(1, self.dice.n)
        np.testing.assert_array_equal(*self.start(self.plan, self.dice.values(count), count))

    def call_without_out(self):
        np.testing.assert_array_equal(*self.start(self.plan, None))

    def submit(self):
        started = []
        for _ in range(self.dice.between(1, 4)):
            started.append(self.start(self.plan.submit, self.dice.values()))
            self.dice.pick(self.change_scalar, self.replace_constant)()
        for pending, expected in reversed(started):
            np.testing.assert_array_equal(pending.wait(), expected)

    def change_data(self):
        self.x[:], self.y[:] = self.dice.values(), self.dice.values()

    def change_scalar(self):
        self.t = self.dice.between(-3, 3)

    def change_constant(self):
        self.w[self.dice.pick(0, 1, 3, slice(None))] = self.dice.between(-9, 9)
        if self.is_frozen:
            self.plan.refresh()

    def replace_constant(self):
        self.w = None  # So that the next may get its address.
        self.w = self.dice.values(TABLE)

    def bind(self):
        self.plan.bind(self.x, self.w, out=self.y)

    def unbind(self):
        self.plan.unbind()

    def pickle(self):
        with self.plan as old:
            self.plan = pickle.loads(pickle.dumps(old))


CALLS = [Sequence.call, Sequence.call, Sequence.call_on_a_part, Sequence.call_without_out]
CHANGES = [
    *[Sequence.change_data, Sequence.change_scalar, Sequence.change_constant] * 3,
    *[Sequence.replace_constant, Sequence.bind, Sequence.bind, Sequence.unbind, Sequence.pickle],
]


# Nothing here is false, so not even a refusal or a warning will do.
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", range(CASES))
def test_every_answer_is_right(case):
    sequence = Sequence(case)
    sequence.call()
    for _ in range(STEPS):
        for steps in (CHANGES, [*CALLS, Sequence.submit]):
            step = sequence.dice.pick(*steps)
            print(step.__name__)
            step(sequence)
    sequence.plan.close()
