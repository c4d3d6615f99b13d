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

_BATCH_SIZE = 32
_CACHED_CLAUSES = 16_384
_ANY_NUMBER = "7"
_CLEAR_LEANING = 0.04
_PROMPT = (",", None, "the", "total", "to", "20", ",", "so", "now", "there", "are", None, ".")
GAPS = _PROMPT.count(None)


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
        self._cache: OrderedDict[tuple[str, ...], Tensor] = OrderedDict()
        self.suggest = lru_cache(maxsize=4096)(self._suggest)

    @classmethod
    def pretrained(cls, name: str) -> Encoder:
        """Load a Hugging Face model by its name, or from a folder."""
        with _transformers() as transformers:
            try:
                tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
                network = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
                encoder = cls(network.get_encoder() if network.config.is_encoder_decoder else network, tokenizer.backend_tokenizer, tokenizer.mask_token or "_")
                encoder._encode([("a", "test")])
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
        """Give (clauses, words, size)."""
        texts = [tuple(_ANY_NUMBER if word.amount is not None else word.text for word in c.words) for c in clauses]
        # Clauses of one length go together, so that none of the work is spent on padding.
        new = sorted({text for text in texts if text not in self._cache}, key=lambda text: (len(text), text))
        for start in range(0, len(new), _BATCH_SIZE):
            batch = new[start : start + _BATCH_SIZE]
            self._cache.update(zip(batch, self._encode(batch), strict=True))
        vectors = pad_sequence([self._cache[text] for text in texts], batch_first=True)
        for text in texts:
            self._cache.move_to_end(text)
        while len(self._cache) > _CACHED_CLAUSES:
            self._cache.popitem(last=False)
        kinds = torch.arange(vectors.shape[1], device=self.mean.device).clamp(max=GAPS)
        return (vectors.to(self.mean.device) - self.mean[kinds]) / self.deviation[kinds]

    def standardise(self, clauses: Sequence[Clause]) -> None:
        """Make each dimension's mean 0 and its deviation 1, over the words of these clauses."""
        vectors = self(clauses)
        words = torch.cat([each[GAPS : GAPS + len(clause.words)] for each, clause in zip(vectors, clauses, strict=True)])
        kinds = [*vectors[:, :GAPS].unbind(1), words]
        self.mean += self.deviation * torch.stack([kind.mean(0) for kind in kinds])
        self.deviation *= torch.stack([kind.std(0, correction=0) for kind in kinds]).clamp(min=1e-3)

    @torch.no_grad()
    def _encode(self, texts: Sequence[tuple[str, ...]]) -> list[Tensor]:
        """Give each text's (words, size): the mean over a word's pieces."""
        device = self.network.device
        prompted = [[f" {word}" for word in text] + [_spaced(word or self._gap) for word in _PROMPT] for text in texts]
        encodings = [self._tokenizer.encode(words, is_pretokenized=True) for words in prompted]
        ids = pad_sequence([torch.tensor(encoding.ids) for encoding in encodings], batch_first=True).to(device)
        lengths = torch.tensor([len(encoding.ids) for encoding in encodings], device=device)
        mask = torch.arange(ids.shape[1], device=device) < lengths[:, None]
        layers = self.network(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True).hidden_states
        stack = functional.layer_norm(torch.stack(tuple(layers)).float(), (self.size,))
        lower, upper = stack[: len(stack) // 2 + 1].mean(0), stack[len(stack) * 2 // 3 :].mean(0)
        vectors = []
        for text, encoding, low, high in zip(texts, encodings, lower, upper, strict=True):
            owners = torch.tensor([-1 if word is None else word for word in encoding.word_ids], device=device)
            shares = functional.normalize((torch.arange(len(text) + len(_PROMPT), device=device)[:, None] == owners).float(), p=1)
            gaps = [len(text) + i for i, word in enumerate(_PROMPT) if word is None]
            vectors.append(torch.cat([shares[gaps] @ high[: len(owners)], shares[: len(text)] @ low[: len(owners)]]))
        return vectors

    @torch.no_grad()
    def _suggest(self, name: str) -> Pronoun | None:
        """Tell whether a name's embedding leans clearly toward that of "he" or of "she"."""
        embeddings = self.network.get_input_embeddings().weight
        pieces = (self._tokenizer.encode(f" {word}", add_special_tokens=False).ids for word in (name, "he", "she"))
        named, he, she = (functional.normalize(embeddings[ids].sum(0), dim=0) for ids in pieces)
        leaning = float(functional.cosine_similarity(named, he - she, dim=0))
        return None if abs(leaning) < _CLEAR_LEANING else Pronoun.HE if leaning > 0 else Pronoun.SHE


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
