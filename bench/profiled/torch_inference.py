"""A small network classifies batches of images that arrive in one host buffer."""

from typing import Any

import torch
from timed_fixes import time_fixes

import memstrat

STEPS = 150

torch.manual_seed(0)
torch.set_grad_enabled(False)
model = torch.nn.Sequential(
    torch.nn.Conv2d(3, 32, 8, stride=8),
    torch.nn.ReLU(),
    torch.nn.Conv2d(32, 64, 3, stride=2),
    torch.nn.ReLU(),
    torch.nn.AdaptiveAvgPool2d(1),
    torch.nn.Flatten(),
    torch.nn.Linear(64, 10),
).cuda()
images = torch.rand(64, 3, 224, 224)


def classify(batch: Any) -> float:
    return float(model(batch).max(1).values.cpu().numpy().sum())


def plain(host: Any = images) -> float:
    total = 0.0
    for _ in range(STEPS):
        batch = host.cuda()  # The costly line.
        total += classify(batch)
    return total


def drop_in() -> float:
    return sum(classify(memstrat.to_gpu(images, using="torch")) for _ in range(STEPS))


for _ in range(3):
    warm = images.cuda()
    classify(warm)
del warm
time_fixes({"none": plain, "pin": lambda: plain(images.pin_memory()), "drop-in": drop_in})
