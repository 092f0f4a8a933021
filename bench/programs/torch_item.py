"""A loop that reads its loss in every step."""

import functools
from typing import Any

import torch
from timed_fixes import time_fixes

STEPS = 20_000
JOINED = 1000


@functools.cache
def errors() -> Any:
    return torch.linspace(0, 1, 4096, device="cuda")


def step() -> Any:
    return errors().square().sum()


def plain() -> float:
    losses: list[float] = []
    for _ in range(STEPS):
        loss = step()
        losses.append(loss.item())  # The costly line.
    return sum(losses)


def joined(steps: int = STEPS) -> float:
    losses: list[float] = []
    for _ in range(steps // JOINED):
        losses += torch.stack([step() for _ in range(JOINED)]).tolist()
    return sum(losses)


time_fixes(lambda: joined(JOINED) + step().item(), {"none": plain, "join": joined})
