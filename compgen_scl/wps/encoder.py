"""A pretrained text encoder, kept frozen, which gives the readers a vector for each word of a clause."""

from __future__ import annotations

import json
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from compgen_scl.errors import InputError
from compgen_scl.wps.clauses import Clause
from compgen_scl.wps.relations import Pronoun
from compgen_scl.wps.text import read_word

_BATCH_SIZE = 32
_CACHED_CLAUSES = 16_384
_AFTER_THE_NUMBER = 0.5
_CLEAR_LEANING = 0.04
_PROMPT = (",", None, "the", "total", "to", "20", ",", "so", "now", "there", "are", None, ".")
GAPS = _PROMPT.count(None)
_VIEW_SCALES = (0.2, 0.05, 0.05)
_DROPOUT = 0.2


class Encoder(nn.Module):
    def __init__(self, network: Any, tokenizer: Any, gap: str) -> None:
        super().__init__()
        self.network = network.float().requires_grad_(False).eval()
        self.size: int = network.config.hidden_size
        self.mean: Tensor
        self.deviation: Tensor
        self.register_buffer("mean", torch.zeros(GAPS + 1, self.size))
        self.register_buffer("deviation", torch.ones(GAPS + 1, self.size))
        self._gap = gap
        self._tokenizer = tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._cache: OrderedDict[Clause, Tensor] = OrderedDict()
        self.suggest = lru_cache(maxsize=4096)(self._suggest)

    @classmethod
    def pretrained(cls, name: str) -> Encoder:
        """Load a Hugging Face model by its name, or from a folder."""
        with _transformers() as transformers:
            try:
                tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
                network = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
                encoder = cls(
                    network.get_encoder() if network.config.is_encoder_decoder else network,
                    tokenizer.backend_tokenizer,
                    tokenizer.mask_token or "_",
                )
                encoder([Clause((read_word("7"),), 0)])
            except Exception as error:
                reason = str(error).strip().partition("\n")[0]
                raise InputError(
                    f"cannot load the encoder {name!r} ({reason}); name a Hugging Face text encoder, "
                    "such as FacebookAI/roberta-base, or a folder with its config, tokenizer and weights"
                ) from None
        return encoder

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> Encoder:
        """Rebuild an encoder from `state`, ready for its saved weights."""
        with _transformers() as transformers:
            from tokenizers import Tokenizer

            try:
                config = transformers.AutoConfig.for_model(**state["config"])
                network = transformers.AutoModel.from_config(config, trust_remote_code=False)
                tokenizer = Tokenizer.from_str(state["tokenizer"])
            except Exception as error:
                raise InputError(f"cannot rebuild the run's encoder ({error}); upgrade transformers") from None
        return cls(network.get_encoder() if config.is_encoder_decoder else network, tokenizer, state["gap"])

    def state(self) -> dict[str, Any]:
        config = json.loads(self.network.config.to_json_string(use_diff=False))
        return {"config": config | {"_name_or_path": ""}, "tokenizer": self._tokenizer.to_str(), "gap": self._gap}

    def train(self, mode: bool = True) -> Encoder:
        return super().train(False)

    def forward(self, clauses: Sequence[Clause]) -> Tensor:
        """Give (clauses, views, size): the mean of a clause's words, and then each gap of the prompt that follows."""
        # Clauses of one length go together, so that little of the work is spent on padding.
        new = sorted(dict.fromkeys(c for c in clauses if c not in self._cache), key=lambda clause: len(clause.words))
        for start in range(0, len(new), _BATCH_SIZE):
            batch = new[start : start + _BATCH_SIZE]
            self._cache.update(zip(batch, self._encode(batch), strict=True))
        views = torch.stack([self._cache[clause] for clause in clauses])
        for clause in clauses:
            self._cache.move_to_end(clause)
        while len(self._cache) > _CACHED_CLAUSES:
            self._cache.popitem(last=False)
        return (views.to(self.mean.device) - self.mean) / self.deviation

    def standardise(self, clauses: Sequence[Clause]) -> None:
        """Make each dimension's mean 0 and its deviation 1, over these clauses."""
        views = self(clauses)
        self.mean += self.deviation * views.mean(0)
        self.deviation *= views.std(0, correction=0).clamp(min=1e-2)

    @torch.no_grad()
    def _encode(self, clauses: Sequence[Clause]) -> list[Tensor]:
        device = self.network.device
        prompt = [_spaced(word or self._gap) for word in _PROMPT]
        texts = [[_spaced(word.text) for word in clause.words] + prompt for clause in clauses]
        encodings = [self._tokenizer.encode(text, is_pretokenized=True) for text in texts]
        ids = pad_sequence([torch.tensor(encoding.ids) for encoding in encodings], batch_first=True).to(device)
        mask = pad_sequence([ids.new_ones(len(encoding.ids)) for encoding in encodings], batch_first=True)
        layers = self.network(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
        stack = functional.layer_norm(torch.stack(tuple(layers)).float(), (self.size,))
        # The lower layers keep each word's own meaning. The upper ones know what belongs in a gap.
        lower, upper = stack[: len(stack) // 2 + 1].mean(0), stack[len(stack) * 2 // 3 :].mean(0)
        views = []
        for clause, encoding, low, high in zip(clauses, encodings, lower, upper, strict=True):
            weights = _word_weights(clause).to(device)[:, [-1 if word is None else word for word in encoding.word_ids]]
            weights = functional.normalize(weights, p=1)
            views.append(torch.cat([weights[:1] @ low[: weights.shape[1]], weights[1:] @ high[: weights.shape[1]]]))
        return views

    @torch.no_grad()
    def _suggest(self, name: str) -> Pronoun | None:
        """Tell whether a name's embedding leans clearly toward that of "he" or of "she"."""
        embeddings = self.network.get_input_embeddings().weight
        pieces = (self._tokenizer.encode(f" {word}", add_special_tokens=False).ids for word in (name, "he", "she"))
        named, he, she = (functional.normalize(embeddings[ids].sum(0), dim=0) for ids in pieces)
        leaning = float(functional.cosine_similarity(named, he - she, dim=0))
        return None if abs(leaning) < _CLEAR_LEANING else Pronoun.HE if leaning > 0 else Pronoun.SHE


class Probe(nn.Module):
    """A linear model of an encoder's views. With so few problems, anything larger learns their templates."""

    def __init__(self, size: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(GAPS + 1, size, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, views: Tensor) -> Tensor:
        """Give (clauses, outputs), from (clauses, views, size)."""
        scaled = functional.dropout(views, _DROPOUT, self.training) * views.new_tensor(_VIEW_SCALES)[:, None]
        return scaled.flatten(1) @ self.weight.flatten(0, 1) + self.bias


def _word_weights(clause: Clause) -> Tensor:
    """Give (views, words of the clause and the prompt + 1). The last column is for the tokenizer's own marks."""
    is_question = clause.words[clause.anchor].amount is None
    own = [
        0 if word.is_name else 1 if i <= clause.anchor or is_question else _AFTER_THE_NUMBER
        for i, word in enumerate(clause.words)
    ]
    gaps = torch.eye(len(_PROMPT), len(_PROMPT) + 1)[[i for i, word in enumerate(_PROMPT) if word is None]]
    return torch.block_diag(torch.tensor([own], dtype=gaps.dtype), gaps)


def _spaced(word: str) -> str:
    return word if word in ",." else f" {word}"


@contextmanager
def _transformers() -> Iterator[ModuleType]:
    """Import transformers, and keep its notes on unused weights from the user."""
    try:
        import transformers
    except ImportError:
        raise InputError('a pretrained encoder needs transformers; run pip install ".[encoder]" in the clone') from None
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield transformers
    finally:
        transformers.logging.set_verbosity(verbosity)
