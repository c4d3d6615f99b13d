"""A vector for each word of a problem, from a frozen RoBERTa: the mean over its layers and the word's pieces."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from eval.baselines.precision import fast_precision
from eval.baselines.pretrained import pretrained

WEIGHTS = "FacebookAI/roberta-base"
BATCH_SIZE = 32

Words = tuple[str, ...]


class Embeddings:
    def __init__(self, weights: str = WEIGHTS) -> None:
        self._tokenizer = pretrained("AutoTokenizer", weights, add_prefix_space=True)
        self._encoder = pretrained("AutoModel", weights, add_pooling_layer=False)
        self._known: dict[Words, Tensor] = {}

    def __call__(self, texts: Sequence[Words]) -> list[Tensor]:
        """Give (words, width) for each text. None is embedded twice."""
        new = sorted(dict.fromkeys(words for words in texts if words not in self._known), key=len)
        for start in range(0, len(new), BATCH_SIZE):
            self._embed(new[start : start + BATCH_SIZE])
        return [self._known[words] for words in texts]

    def _embed(self, texts: Sequence[Words]) -> None:
        pieces = self._tokenizer(list(map(list, texts)), is_split_into_words=True, padding=True, return_tensors="pt")
        with torch.no_grad(), fast_precision():
            layers = self._encoder(**pieces, output_hidden_states=True).hidden_states
        mixed = torch.stack(layers).float().mean(dim=0)
        for row, (words, vectors) in enumerate(zip(texts, mixed, strict=True)):
            owners = torch.tensor([-1 if word is None else word for word in pieces.word_ids(row)])
            membership = (owners == torch.arange(len(words))[:, None]).float()
            self._known[words] = membership @ vectors / membership.sum(dim=1, keepdim=True)
