"""Checking a device's name before any work is done on it."""

import torch

from compgen_scl.errors import InputError


def check_device(name: str) -> None:
    try:
        torch.zeros(1, device=name).item()
    except Exception as error:  # Each back end reports its absence with an exception of another type.
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"cannot use the device {name!r} ({reason}); try --device cpu") from None
