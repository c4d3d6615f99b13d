"""Run several small BiLSTMs as one, on the words that are present and on no padding.

Clauses are short and differ in length, so one `nn.LSTM` at a time spends most of its time on padding and on calls.
Here the words are packed as `pack_padded_sequence` would pack them: clauses are sorted longest first, and step t holds
the t-th word of each clause that has one. Clauses of 3, 1 and 2 words give steps of 3, 2 and 1 slots. Each direction of
each network is a lane with its own weights, and one batched product takes all the lanes through a step.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def bilstm_states(pairs: Sequence[tuple[nn.LSTM, nn.LSTM]], inputs: Sequence[Tensor], present: Tensor) -> Tensor:
    """Give (networks, clauses, words, 2 * hidden), which is 0 for an absent word.

    `pairs` has each network's forward and backward LSTM, of one layer. `present` is (networks, clauses, words) of bool,
    and each network's `inputs` are (its present words, size), in that order.
    """
    lanes: list[Any] = [lstm for pair in pairs for lstm in pair]
    slots, sizes = _packing(present)
    projected = torch.cat([_projected(pair, words) for pair, words in zip(pairs, inputs, strict=True)])
    gates = projected.new_zeros(len(lanes) * sum(sizes), projected.shape[1]).index_copy(0, slots, projected)
    recurrent = torch.stack([lstm.weight_hh_l0.T for lstm in lanes])

    hidden = cell = gates.new_zeros(len(lanes), sizes[0], recurrent.shape[1])
    states = []
    for step in gates.unflatten(0, (len(lanes), -1)).split(sizes, 1):
        size = step.shape[1]
        write, keep, new, read = torch.baddbmm(step, hidden[:, :size], recurrent).chunk(4, 2)
        cell = torch.addcmul(keep.sigmoid() * cell[:, :size], write.sigmoid(), new.contiguous().tanh())
        hidden = read.sigmoid() * cell.tanh()
        states.append(hidden)

    words = torch.cat(states, 1).flatten(0, 1).index_select(0, slots).view(len(slots) // 2, -1)
    padded = words.new_zeros(present.numel(), words.shape[1]).index_copy(0, present.flatten().nonzero()[:, 0], words)
    return padded.unflatten(0, present.shape)


def _projected(pair: Sequence[Any], words: Tensor) -> Tensor:
    """Give (2 * words, 4 * hidden): what each word adds to the gates of the forward LSTM, and then of the backward."""
    weight = torch.cat([lstm.weight_ih_l0 for lstm in pair])
    bias = torch.cat([lstm.bias_ih_l0 + lstm.bias_hh_l0 for lstm in pair])
    return functional.linear(words, weight, bias).view(2 * len(words), -1)


def _packing(present: Tensor) -> tuple[Tensor, list[int]]:
    """Give each present word's forward and backward slot, counted through all the lanes, and the size of each step."""
    lengths = present.sum(2)
    ranks = lengths.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    sizes = (lengths[..., None] > torch.arange(int(lengths.max()), device=present.device)).sum(1).amax(0)
    network, clause, _ = present.nonzero().unbind(1)
    forwards = present.cumsum(2)[present] - 1
    steps = torch.stack([forwards, lengths[network, clause] - 1 - forwards], 1)
    lanes = torch.stack([2 * network, 2 * network + 1], 1)
    slots = lanes * sizes.sum() + (sizes.cumsum(0) - sizes)[steps] + ranks[network, clause, None]
    return slots.flatten(), sizes.tolist()
