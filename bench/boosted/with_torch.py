"""Everyday PyTorch. Each workload yields the seconds and the checksum of one run after another."""

import gc
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import accelerate
import safetensors.torch
import torch
import torchvision
from transformers import LlamaConfig, LlamaForCausalLM

Runs = Iterator[tuple[float, int]]
MODEL = "model"
WEIGHTS = f"{MODEL}/model.safetensors"

torch.set_grad_enabled(False)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect()
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = work()
    torch.cuda.synchronize()
    return time.perf_counter() - start, result


def checksum(tensors: Iterable[Any]) -> int:
    """Of every bit and its place, worked out on the GPU."""
    sums = []
    for tensor in tensors:
        words = tensor.flatten().view(torch.int16)
        sums.append((words * torch.arange(1, len(words) + 1, device="cuda")).sum())
    return zlib.crc32(torch.stack(sums).cpu().numpy().tobytes())


def loads(load: Callable[[], dict[str, Any]]) -> Runs:
    while True:
        seconds, weights = timed(load)
        total = checksum(weights[name] for name in sorted(weights))
        for name in weights:
            weights[name].zero_()  # The next load gets this memory, and must fill it itself.
        del weights
        yield seconds, total


def save() -> Runs:
    """A transformer of 2.2 GB. The GPU makes its random weights much faster than the CPU would."""
    config = LlamaConfig(
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=22,
        num_attention_heads=32,
        num_key_value_heads=4,
    )
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).bfloat16()
    seconds, _ = timed(lambda: model.save_pretrained(MODEL, max_shard_size="10GB"))
    yield seconds, checksum(model.parameters())


def pretrained(**options: str) -> Any:
    return LlamaForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16, **options)


def round_trip() -> Runs:
    model = pretrained(device_map="cuda")
    while True:
        # The weights change and their old memory is cleared, so that stale data would show.
        earlier = [weight.data.neg_() for weight in model.parameters()]
        seconds, _ = timed(lambda: model.cpu().cuda())
        while earlier:
            earlier.pop().zero_()
        yield seconds, checksum(model.parameters())


def from_pretrained() -> Runs:
    yield from loads(lambda: pretrained(device_map="cuda").state_dict())


def load_file() -> Runs:
    yield from loads(lambda: safetensors.torch.load_file(WEIGHTS, device="cuda"))


def fastsafetensors() -> Runs:
    from fastsafetensors import fastsafe_open

    def load() -> dict[str, Any]:
        with fastsafe_open([WEIGHTS], device="cuda:0", nogds=True) as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}

    yield from loads(load)


def offload() -> Runs:
    model = accelerate.cpu_offload(pretrained(), execution_device=torch.device("cuda:0"))
    tokens = torch.arange(128, device="cuda")[None]
    while True:
        seconds, logits = timed(lambda: model(tokens, use_cache=False).logits)
        yield seconds, checksum([logits])


def resnet() -> Runs:
    torch.manual_seed(0)
    model = torchvision.models.resnet18().eval().half().cuda()
    batches = [torch.rand(256, 3, 224, 224, device="cuda").cpu() for _ in range(10)]
    while True:
        seconds, scores = timed(lambda: [model(batch.cuda().half()) for batch in batches])
        yield seconds, checksum(scores)


def item() -> Runs:
    values = torch.arange(20_000, device="cuda")
    while True:
        yield timed(lambda: sum(values[i].item() for i in range(len(values))))
