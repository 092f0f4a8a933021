"""Epochs of ResNet-18 from a DataLoader, whose workers outlive each epoch."""

import functools
from collections.abc import Iterable
from typing import Any

import torch
from images import loader, loss_of, warm_model
from timed_fixes import time_fixes

import memstrat

the_model = functools.cache(warm_model)
the_loader = functools.cache(lambda pins: loader(persistent_workers=True, pin_memory=pins))


def epoch(batches: Iterable[dict[str, Any]]) -> float:
    model = the_model()
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    checksum = torch.zeros((), dtype=torch.int64, device="cuda")
    for step, batch in enumerate(batches, 1):
        optimizer.zero_grad()
        loss_of(model, batch).backward()
        optimizer.step()
        checksum += step * (batch["image"].view(torch.int32).sum() % 65521 + batch["label"].sum())
    return float(checksum)


def moved(pins: bool) -> float:
    return epoch(
        {name: value.to("cuda", non_blocking=pins) for name, value in batch.items()}
        for batch in the_loader(pins)
    )


time_fixes(
    the_model,
    {
        "none": lambda: moved(False),
        "pin": lambda: moved(True),
        "batches": lambda: epoch(memstrat.batches(the_loader(False))),
    },
)
