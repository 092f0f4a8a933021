"""A Lightning run, in which no line of the program's own makes a copy."""

import functools
from typing import Any

import lightning
import torch
from images import loader, loss_of, warm_model
from lightning.pytorch.plugins.environments import LightningEnvironment
from timed_fixes import time_fixes

the_model = functools.cache(warm_model)


class Classifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.model = the_model()
        self.brightness = 0.0

    def training_step(self, batch: dict[str, Any]) -> Any:
        self.brightness += batch["image"].mean()
        return loss_of(self.model, batch)

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters(), 1e-3)


def train(**options: Any) -> float:
    classifier = Classifier()
    alone = LightningEnvironment()  # Looking for a cluster would start MPI.
    trainer = lightning.Trainer(devices=1, max_epochs=1, barebones=True, plugins=alone)
    trainer.fit(classifier, loader(**options))  # The costly line.
    return float(classifier.brightness)


time_fixes(the_model, {"none": train, "pin": lambda: train(pin_memory=True)})
