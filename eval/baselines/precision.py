"""bfloat16 on the CPUs that have instructions for it. On others it is emulated, and slower than float32."""

import torch


def fast_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())
