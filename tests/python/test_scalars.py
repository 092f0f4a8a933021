"""Scalars for one call."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from support import GRAPH, SCALE, N, arrays

import memstrat

ECHO = """
#pragma memstrat scalar s -1
#pragma memstrat scalar u 2
#pragma memstrat scalar c 3
#pragma memstrat scalar b 0
#pragma memstrat scalar f 0.5
#pragma memstrat scalar d 0.25
__device__ void element(const int &x, long long &os, unsigned long long &ou, int &oc, int &ob,
                        float &of, double &od, size_t index, long long s, unsigned long long u,
                        unsigned char c, bool b, float f, double d) {
    os = s; ou = u; oc = c; ob = b; of = f; od = d;
}
"""
USUAL = {"s": -1, "u": 2, "c": 3, "b": 0, "f": 0.5, "d": 0.25}


@pytest.fixture(scope="module")
def echo():
    with memstrat.plan(ECHO, 1, quick=True) as plan:

        def seen(**scalars):
            outputs = plan(np.zeros(1, np.int32), scalars=scalars)
            return dict(zip(USUAL, (output.item() for output in outputs), strict=True))

        yield seen


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("s", 2**60 + 7, 2**60 + 7),
        ("s", np.int64(2**60 + 7), 2**60 + 7),
        ("s", np.array(2**60 + 7), 2**60 + 7),
        ("s", -(2**63), -(2**63)),
        ("s", 4.0, 4),
        ("u", np.uint64(2**64 - 1), 2**64 - 1),
        ("c", 255, 255),
        ("c", True, 1),
        ("b", np.True_, 1),
        ("f", math.inf, math.inf),
        ("f", 0.1, float(np.float32(0.1))),
        ("f", 3, 3),
        ("f", 2**70, 2**70),
        ("f", Fraction(1, 4), 0.25),
        ("u", Decimal(2**64 - 1), 2**64 - 1),
        ("d", 0.1, 0.1),
        ("d", np.float32(-math.inf), -math.inf),
    ],
)
def test_a_value_arrives_exactly_and_for_one_call(echo, name, value, expected):
    assert echo(**{name: value}) == {**USUAL, name: expected}
    assert echo() == USUAL


def test_a_nan_is_taken_for_a_float(echo):
    assert math.isnan(echo(f=math.nan)["f"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("c", 300),
        ("c", -1),
        ("s", 2.5),
        ("s", 2**63),
        ("s", math.inf),
        ("s", math.nan),
        ("u", 2**64),
        ("u", np.int64(-1)),
        ("b", 2),
        ("f", 1e300),
        ("f", 1e-60),
        ("f", 2**24 + 1),
        ("d", np.int64(2**60 + 7)),
        ("d", 10**400),
        ("d", 2**70 + 1),
        ("f", Decimal(2**24 + 1)),
        ("d", Decimal("1e-400")),
        ("s", Decimal("1e999999999")),
        ("s", Decimal("1.00000000000000000001")),
    ],
)
def test_a_value_that_its_type_cannot_hold_is_refused(echo, name, value):
    with pytest.raises(memstrat.UsageError, match=f"^{name} is .* cannot hold"):
        echo(**{name: value})


@pytest.mark.parametrize("value", ["3", None, 1j, np.complex64(1), np.ones(2)])
def test_only_real_numbers_are_taken(echo, value):
    with pytest.raises(TypeError, match="f must be a real number"):
        echo(f=value)


@pytest.mark.parametrize("name", ["nothing", "x", "index"])
def test_only_scalars_can_be_set(echo, name):
    with pytest.raises(memstrat.UsageError, match=f"no scalar '{name}'; it has s, u, c, b, f, d"):
        echo(**{name: 1})


@pytest.mark.parametrize("pinned", [False, True])
def test_each_frame_in_flight_has_its_own(pinned):
    plan = memstrat.plan(SCALE, N, scalars={"a": 9}, in_flight=3, pinned=pinned, quick=True)
    x = arrays(pinned=pinned)[0]
    values = [3, None, 4, 5, None, 6, 7]
    waits = [plan.submit(x, out=arrays(pinned=pinned)[1], scalars=a and {"a": a}) for a in values]
    for a, pending in zip(values, waits, strict=True):
        assert np.array_equal(pending.wait(), (a or 9) * x)


def test_a_graph_does_not_replay_old_values():
    plan = memstrat.plan(SCALE, N, tuning=GRAPH, in_flight=2)
    x, y = arrays()
    plan.bind(x, out=y)
    for a in (None, 3, 3, 4, None, 5):
        assert np.array_equal(plan(x, out=y, scalars=a and {"a": a}), (a or 2) * x)
    for a in (6, None, 7, 7, 8):
        assert np.array_equal(plan.submit(x, out=y, scalars=a and {"a": a}).wait(), (a or 2) * x)
    assert plan.strategy == "streams-registered" and "graph=on" in plan.tuning
