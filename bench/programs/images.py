"""The model and the data that the two training programs share."""

from typing import Any

import torch
import torchvision

BATCH = 128
STEPS = 60


class Images(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self) -> None:
        self.image = torch.rand(3, 224, 224, generator=torch.Generator().manual_seed(0))

    def __len__(self) -> int:
        return BATCH * STEPS

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"image": self.image + index / len(self), "label": index % 10}


def loader(**options: Any) -> Any:
    return torch.utils.data.DataLoader(Images(), BATCH, num_workers=8, **options)


def loss_of(model: Any, batch: dict[str, Any]) -> Any:
    with torch.autocast("cuda", torch.bfloat16):
        return torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"])


def warm_model() -> Any:
    """Its kernels are loaded, and nothing large has crossed PCIe."""
    with torch.device("cuda"):
        model = torchvision.models.resnet18(num_classes=10)
        batch = {"image": torch.rand(BATCH, 3, 224, 224), "label": torch.arange(BATCH) % 10}
    loss_of(model, batch).backward()
    torch.optim.SGD(model.parameters(), 1e-3).step()
    batch["image"].mean().item()
    return model
