"""Pretrained networks, by their names on Hugging Face."""

from __future__ import annotations

from typing import Any

from compgen_scl.errors import InputError


def pretrained(kind: str, name: str, **options: Any) -> Any:
    """Load `name` with the class of `transformers` that is called `kind`."""
    try:
        import transformers
    except ImportError:
        raise InputError(f'{name} needs the baselines extra; run pip install -e ".[baselines]"') from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if "Model" in kind:
        options["use_kernels"] = False  # Otherwise transformers may fetch code from the hub, and run it.
    try:
        return getattr(transformers, kind).from_pretrained(name, **options)
    except OSError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot load {name} ({reason}); connect to Hugging Face once, and it is cached") from None
