"""Load a Hugging Face text model and its tokenizer, and refuse what transformers would only warn of.

That is a folder with no tokenizer, or with weights that do not fit its config.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NoReturn
from unittest.mock import patch

from compgen_scl.errors import InputError


def extra(module: str) -> ModuleType:
    """Import a library of the `encoder` extra."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f'a pretrained encoder needs {module}; run pip install ".[encoder]" in the clone') from None


@contextmanager
def quiet_transformers() -> Iterator[ModuleType]:
    """Import transformers, keep its progress bars and notes from the user, and let it fetch no kernels."""
    transformers = extra("transformers")
    logging = transformers.logging
    verbosity, shows_progress = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        # Some architectures and quantisers fetch a kernel as they are built, whatever `use_kernels` says.
        with patch("transformers.integrations.hub_kernels.get_kernel", _no_kernel, create=True):
            yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if shows_progress:
            logging.enable_progress_bar()


def _no_kernel(name: str, *arguments: Any, **options: Any) -> NoReturn:
    """With this error, transformers uses its own PyTorch code where it has any."""
    raise FileNotFoundError(f"it needs the kernel {name}, and no code from the hub is run")


@contextmanager
def loading(name: str, example: str) -> Iterator[ModuleType]:
    """Give transformers, and turn any failure within the block into one message that names the encoder."""
    with quiet_transformers() as transformers:
        try:
            yield transformers
        except InputError:
            raise
        except Exception as error:  # Every kind of file and model fails in a way of its own.
            raise InputError(
                f"cannot load the encoder {name!r} ({first_line(error)}); name a Hugging Face text encoder, "
                f"such as {example}, or a folder with its config, tokenizer and weights"
            ) from None


def load_pretrained(transformers: ModuleType, name: str, revision: str | None = None, **config: Any) -> tuple[Any, Any]:
    """Give a model, in float32, and its tokenizer. No code from the hub is run."""
    source = {"revision": revision, "trust_remote_code": False}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
    # Without its files, a tokenizer is built from the config alone, and knows only its special tokens.
    if set(tokenizer.get_vocab()) <= {*tokenizer.all_special_tokens, "▁"}:
        raise ValueError("it has no tokenizer")
    own_code = {"attn_implementation": "eager", "use_kernels": False}
    network, report = transformers.AutoModel.from_pretrained(
        name, output_loading_info=True, ignore_mismatched_sizes=True, **own_code, **source, **config
    )
    # Weights that are absent or of another shape are drawn at random. Only the pooler is never used.
    if mismatched := report["mismatched_keys"]:
        raise ValueError(f"its weights do not fit its config: {len(mismatched)} have mismatched shapes")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"its weights do not fit its config: {len(missing)} are missing, such as {missing[0]}")
    if len(tokenizer) > network.get_input_embeddings().num_embeddings:
        raise ValueError("its tokenizer has more tokens than its weights do")
    return network.float(), tokenizer


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
