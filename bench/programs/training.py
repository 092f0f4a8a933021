"""A training loop, whose DataLoader has workers and gives dicts."""

import functools
from typing import Any

import torch
from images import loader, loss_of, warm_model
from timed_fixes import time_fixes

the_model = functools.cache(warm_model)


def train(**options: Any) -> float:
    model = the_model()
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    brightness = 0.0
    for loaded in loader(**options):
        batch = {name: value.to("cuda") for name, value in loaded.items()}  # The costly line.
        optimizer.zero_grad()
        loss_of(model, batch).backward()
        optimizer.step()
        brightness += batch["image"].mean().item()
    return brightness


time_fixes(the_model, {"none": train, "pin": lambda: train(pin_memory=True)})
