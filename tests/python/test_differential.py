"""Random kernels and declarations against NumPy: only the right answer or a refusal will do.

MEMSTRAT_RANDOM_CASES sets how many there are. A case depends only on its number.
"""

import os

import numpy as np
import pytest
from random_kernels import FAMILIES, STALE, Dice, decoy

import memstrat

CASES = int(os.environ.get("MEMSTRAT_RANDOM_CASES", 3 * len(FAMILIES)))


def declare(dice, code, declarations, scalars):
    """Returns a source, and the options for its plan and its call. Each fact takes a random way."""
    lines = [decoy(dice)]
    planned, called = {"declare": [], "scalars": {}}, {"scalars": {}}
    sets_lengths = any(line.startswith("length") for line in declarations)
    declarations = list(declarations)
    for name, value in scalars.items():
        way = dice.pick("declared", "overruled", "planned", "planned" if sets_lengths else "called")
        if way == "overruled":
            lines.append(f"#pragma memstrat scalar {name} 1")
            planned["declare"].append(f"scalar {name} {value}")
        elif way == "declared":
            declarations.append(f"scalar {name} {value}")
        else:
            planned["scalars"][name] = 1 if way == "called" else value
            called["scalars"].update({name: value} if way == "called" else {})
    for line in declarations:
        if dice.pick(True, False):
            planned["declare"].append(line)
        else:
            lines.append(f"#pragma memstrat {line}")
    type_line = dice.pick(f"typedef {dice.type} T;", f"#define T {dice.type}", "")
    planned["define"] = {} if type_line else {"T": dice.type}
    return "\n".join([type_line, *lines, code, decoy(dice), ""]), planned, called


def route(dice, kernel):
    if not kernel.may_be_cut:
        return {"quick": True}
    staged = f"streams-staged slot={dice.between(200, 1500)}"
    registered = f"streams-registered chunks={dice.between(2, 7)} streams=2"
    return {"tuning": f"memstrat-1 strategy={dice.pick(staged, registered)}"}


@pytest.mark.filterwarnings("ignore::memstrat.KernelWarning")
@pytest.mark.parametrize("case", range(CASES))
def test_the_answer_is_right_or_refused(case):
    dice = Dice(case)
    turn, family = divmod(case, len(FAMILIES))
    kernel = FAMILIES[family](dice)
    declarations = dice.pick(*kernel.wrong) if turn % 2 and kernel.wrong else kernel.right
    source, planned, called = declare(dice, kernel.code, declarations, kernel.scalars)
    planned |= route(dice, kernel)
    print(source, planned, called, sep="\n")  # Shown if the case fails.

    before = STALE if kernel.before is None else kernel.before
    out = None if kernel.expected is None else np.full_like(kernel.expected, before)
    try:
        with memstrat.plan(source, kernel.elements or len(kernel.inputs[0]), **planned) as plan:
            for _ in range(2):  # The first call is checked, and may take another route.
                result = plan(*kernel.inputs, out=out, **called)
                assert kernel.expected is not None, "a scalar that does not fit was taken"
                np.testing.assert_array_equal(result, kernel.expected, strict=True)
                result[:] = before
    except memstrat.UsageError:
        if declarations is kernel.right and kernel.expected is not None:
            raise
        assert out is None or (out == before).all()
