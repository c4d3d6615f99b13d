"""A pretrained encoder with low-rank adapters, and the head that gives each number's part."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from compgen_scl.tasks.wps.hub import extra, load_pretrained, loading
from compgen_scl.tasks.wps.language.stems import stem_of
from compgen_scl.tasks.wps.settings import STORY_ENCODER
from compgen_scl.tasks.wps.story_reader.beliefs import PART_LOGITS
from compgen_scl.tasks.wps.story_reader.cues import Cue, cues_of
from compgen_scl.tasks.wps.story_reader.passage import Passage, lower

_FROZEN_SHARE, _KEPT_SHARE = 1 / 2, 5 / 6
"""Of the layers. The highest ones serve the task that the encoder was trained for, and are dropped."""
_RANK = 16
_HEAD_SCALE, _HINT_SCALE = 0.4, 4.0
_FIRST_LOGITS = [2.0, 0, 0, 0, 0]
"""The head's bias: whether a number counts, is a source and is a state, and the last two for the question."""
_FIRST_TRAIT_LOGITS = [-1.5, 0, 0, -1.5, 0, -1.5]
"""Then whether a number is a rate, a total and the greater, and whether a rate, a total or a difference is asked."""
_SURELY = 30.0
_STAND_INS = torch.arange(3, 60)
_FIXED_STAND_INS = (_STAND_INS * 23 % len(_STAND_INS) + 3).tolist()
_MOST_TOKENS = 510
_MOST_PADDING = 48
_MOST_TOKENS_A_PASS = 2048


class StoryEncoder(nn.Module):
    def __init__(self, name: str, operations: bool, revision: str | None = None) -> None:
        super().__init__()
        self.name, self._operations = name, operations
        peft = extra("peft")
        with loading(name, STORY_ENCODER) as transformers:
            config = transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
            self.revision: str | None = revision or _revision(name)
            depth = config.num_hidden_layers
            kept = max(1, round(_KEPT_SHARE * depth))
            network, self._tokenizer = load_pretrained(transformers, name, self.revision, num_hidden_layers=kept)
            self._layers = _layers(network, kept)[int(_FROZEN_SHARE * depth) :]
            tuned = _linear_maps(network, self._layers)
            self.fingerprint = _fingerprint(network.get_submodule(tuned[-1]).weight)
            adapters = peft.LoraConfig(r=_RANK, lora_alpha=2 * _RANK, target_modules=tuned)
            self.network = peft.inject_adapter_in_model(adapters, network.requires_grad_(False)).eval()
        for module in self.network.modules():
            if hasattr(module, "pos_ebd_size"):
                module.register_forward_pre_hook(partial(_only_near_positions, module.pos_ebd_size), with_kwargs=True)
        self.hint = nn.Parameter(torch.zeros(config.hidden_size))
        # One for each cue, and two for the words that are the standard of a comparison or the unit of a rate.
        self.cue_hints = nn.Parameter(torch.zeros(len(Cue) + 2, config.hidden_size)) if operations else None
        first_logits = _FIRST_LOGITS + (_FIRST_TRAIT_LOGITS if operations else [])
        # The head also sees the token on each side, since the verb and the noun are often next to the number.
        self.head = nn.Conv1d(config.hidden_size, len(first_logits), 3, padding=1)
        nn.init.zeros_(self.head.weight)
        self.head.bias = nn.Parameter(torch.tensor(first_logits))

    def train(self, mode: bool = True) -> StoryEncoder:
        super().train(mode)
        self.network.eval()  # Dropout only slows so short a training down.
        return self

    def forward(self, passages: Sequence[Passage]) -> list[Tensor]:
        """Give each passage's (numbers + 1, logits), as `log_weights` takes them."""
        texts, offsets = zip(*(passage.written(self._stand_ins()) for passage in passages), strict=True)
        encoded = self._tokenizer(list(texts), truncation=True, max_length=_MOST_TOKENS)
        ids = [torch.tensor(each, device=self.head.weight.device) for each in encoded["input_ids"]]
        places = [[encoded.char_to_token(i, offset) or 0 for offset in each] for i, each in enumerate(offsets)]
        hints = list(map(self._hints, passages, ids, places))
        pad = partial(nn.utils.rnn.pad_sequence, batch_first=True)
        logits: dict[int, Tensor] = {}
        for group in _by_length(list(map(len, ids))):
            mask = pad([torch.ones_like(ids[i]) for i in group])
            states = self._states(pad([ids[i] for i in group]), mask, pad([hints[i] for i in group]))
            for i, outputs in zip(group, self.head(_HEAD_SCALE * (states * mask[..., None]).mT).mT, strict=True):
                logits[i] = self._logits(outputs[[places[i][anchor] for anchor in passages[i].anchors]])
        return [logits[i] for i in range(len(passages))]

    def _hints(self, passage: Passage, ids: Tensor, places: list[int]) -> Tensor:
        """Give (tokens, width), which marks the tokens that the question repeats, and the story's cues.

        `ids` is (tokens,), and `places` says at which of them each word of the passage starts.
        """
        hints = torch.isin(ids, ids[places[passage.anchors[-1]] :])[:, None] * self.hint
        if self.cue_hints is None:
            return hints
        cues, marks = cues_of(passage), hints.new_zeros(len(ids), len(self.cue_hints))
        stems = [stem_of(lower(token)) for token in passage.tokens]
        marks[places, len(Cue) :] = marks.new_tensor([[stem in cues.standards, stem in cues.units] for stem in stems])
        for anchor, noticed in zip(passage.anchors, cues.of_anchors, strict=True):
            marks[places[anchor], noticed] = 1
        return hints + marks @ self.cue_hints

    def _states(self, tokens: Tensor, mask: Tensor, hints: Tensor) -> Tensor:
        """Give (texts, tokens, width). `hints` has that shape too, and is added to the first tuned layer's input."""
        first = self.network.get_submodule(self._layers[0])
        with first.register_forward_pre_hook(lambda _, inputs: (inputs[0] + _HINT_SCALE * hints, *inputs[1:])):
            return self.network(input_ids=tokens, attention_mask=mask).last_hidden_state

    def _logits(self, outputs: Tensor) -> Tensor:
        """From the head's (numbers + 1, outputs), take the numbers' outputs for them and the question's for it."""
        parts, traits = outputs.tensor_split([len(_FIRST_LOGITS)], 1)
        sought = nn.functional.pad(parts[-1:, PART_LOGITS:], (1, 0), value=_SURELY)
        logits = torch.cat([parts[:-1, :PART_LOGITS], sought])
        if not self._operations:
            return logits
        told, asked = traits.chunk(2, 1)
        # Trait.BOTH is left to the lexicon. The encoder would learn that a story with a comparison never asks for it.
        return torch.cat([logits, nn.functional.pad(torch.cat([told[:-1], asked[-1:]]), (0, 1))], 1)

    def _stand_ins(self) -> list[int]:
        return _STAND_INS[torch.randperm(len(_STAND_INS))].tolist() if self.training else _FIXED_STAND_INS


def _revision(name: str) -> str | None:
    """Give the commit of a model on the hub, which names the folder that holds its files in the cache."""
    config = Path(extra("transformers.utils").cached_file(name, "config.json"))
    return None if Path(name).is_dir() else config.parent.name


def _layers(network: Any, depth: int) -> list[str]:
    lists = (name for name, each in network.named_modules() if isinstance(each, nn.ModuleList) and len(each) == depth)
    if (stack := next(lists, None)) is None or network.config.is_encoder_decoder:
        raise ValueError("it is not a stack of encoder layers, as BERT is")
    return [f"{stack}.{layer}" for layer in range(depth)]


def _linear_maps(network: Any, layers: Sequence[str]) -> list[str]:
    """Name what gets an adapter: every linear map of those layers but the keys'."""
    modules = (each for layer in layers for each in network.get_submodule(layer).named_modules(prefix=layer))
    return [name for name, module in modules if isinstance(module, nn.Linear) and "key" not in name]


def _fingerprint(weights: Tensor) -> str:
    return hashlib.sha256(weights.detach().numpy().tobytes()).hexdigest()[:16]


def _only_near_positions(
    widest: int, attention: Any, arguments: tuple[Any, ...], options: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """DeBERTa scores 512 relative positions however short the text. Those that cannot occur are a third of its time."""
    attention.pos_ebd_size = span = min(widest, arguments[0].shape[1])
    return arguments, options | {"rel_embeddings": options["rel_embeddings"][widest - span : widest + span]}


def _by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Group texts so that little of a pass is padding."""
    group: list[int] = []
    for i in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = lengths[i] * len(group)
        if padded - sum(lengths[j] for j in group) > _MOST_PADDING or padded > _MOST_TOKENS_A_PASS:
            yield group
            group = []
        group.append(i)
    yield group
