"""A transformer of 4 GB, made from a config, is loaded and then generates."""

from typing import Any

import torch
from timed_fixes import time_fixes
from transformers import LlamaConfig, LlamaForCausalLM

MODEL = "model"


def new_model(layers: int) -> Any:
    torch.manual_seed(0)
    with torch.device("cuda"):
        return LlamaForCausalLM(LlamaConfig(num_hidden_layers=layers)).bfloat16()


def generate(model: Any) -> float:
    prompt = torch.arange(3, 35, device="cuda")[None]
    return float(model.generate(prompt, min_new_tokens=16, max_new_tokens=16).sum())


def save() -> float:
    new_model(9).save_pretrained(MODEL, max_shard_size="10GB")
    torch.cuda.empty_cache()
    return 0


def plain() -> float:
    model = LlamaForCausalLM.from_pretrained(MODEL, device_map="cuda")  # The costly line.
    return generate(model)


time_fixes(lambda: generate(new_model(1)), {"none": plain, "save": save})
