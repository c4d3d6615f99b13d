"""Let a frozen network multiply in bfloat16, which is up to four times as fast on a CPU that has it built in."""

from __future__ import annotations

import torch
from torch import nn


def is_native(device: str) -> bool:
    """Other CPUs emulate bfloat16, and are slower with it than without."""
    return torch.device(device).type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def round_frozen_maps(network: nn.Module) -> None:
    """Only the frozen linear maps change. What learns stays in float32, as do attention's small products."""
    for module in network.modules():
        if isinstance(module, nn.Linear) and not module.weight.requires_grad:
            module.bfloat16()
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].bfloat16())
            module.register_forward_hook(lambda _, inputs, output: output.float())
