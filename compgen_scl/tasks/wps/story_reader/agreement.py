"""Make the numbers of a product agree where they count the same things.

In "had 15 games, but 6 of them were broken; each sells for $7", one view shows the 15 and another the 6. Alone, either
could be a total, a count or a distractor. But both count games, so they are of one kind, and the 6 is no use without
the 15.
"""

from __future__ import annotations

from collections import defaultdict

from torch import Tensor

from compgen_scl.tasks.wps.story_reader.beliefs import COUNTS, IS_RATE, IS_TOTAL
from compgen_scl.tasks.wps.story_reader.cues import cues_of
from compgen_scl.tasks.wps.story_reader.passage import Passage


def in_agreement(passage: Passage, logits: Tensor) -> Tensor:
    """`logits` is (numbers + 1, logits), in the order of the text. A story without a rate is left as it is."""
    is_rate = (logits[:, IS_RATE] > 0).tolist()
    if not any(is_rate):
        return logits
    cues, agreed = cues_of(passage), logits.clone()
    by_noun: dict[str, list[int]] = defaultdict(list)
    latest = None
    for position, number in enumerate(passage.as_written):
        if is_rate[position]:
            latest = None  # After "3 packs of 8", a bare 5 may count either.
            continue
        noun = cues.things[number]
        if latest and number in cues.leaning:
            noun, earlier = latest, by_noun[latest][-1]
            agreed[earlier, COUNTS] = logits[[earlier, position], COUNTS].max()
        if noun:
            by_noun[noun].append(position)
            latest = noun
    for positions in by_noun.values():
        agreed[positions, IS_TOTAL] = logits[positions, IS_TOTAL].mean()
    return agreed
