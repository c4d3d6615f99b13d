"""Weighted model counting: the probability that at least one of an output's proofs holds, and its gradient.

It is inclusion-exclusion over the subsets of the proofs. Literals that are in the same proofs form a class, which a
bit mask names, so each literal is read once however many subsets there are. The proofs {a, b} and {a, c} have
the classes 11 = {a}, 01 = {b} and 10 = {c}. A subset multiplies the classes whose masks meet its own, which gives
ab + ac - abc.

The members of an exclusive group are not independent. In the conjunction of a subset's proofs, two members of one
group give 0, one member makes the group's negated members certain, and negated members alone give 1 less their sum.

`count_any` does all of this, and `count_few` is the usual case written out. Both take the words of `count` proofs, end
to end. Given an `output_gradient`, they also add to `shares` the gradient in each literal's logarithm.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from compgen_scl.engine.backends.base import Pass
from compgen_scl.engine.backends.kernels.arithmetic import LOG_FLOOR, log_complement
from compgen_scl.engine.backends.kernels.proof_rows import (
    ODD_BITS,
    UNROLLED_K,
    WORD,
    Format,
    Proofs,
    contradict,
    words_of,
)
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, Wiring
from compgen_scl.engine.jit import as_int64, subroutine
from compgen_scl.engine.jit.primitives import (
    Pointer,
    bit_count,
    greater,
    lesser,
    pointer_to,
    trailing_zeros,
)
from compgen_scl.engine.values.arrays import Array

_FLOOR = 2.0**-300
"""The backward pass takes this for a probability of 0, so that dividing it out of a product leaves the rest."""
_UNKNOWN = math.inf
"""A class's gradient until a literal asks for it. Of many proofs' classes, most are empty."""


class Counter(NamedTuple):
    """One worker's view of one sample."""

    format: Format
    log_space: bool
    has_groups: bool
    """Whether any group may count as exclusive."""
    siblings: Pointer
    """(inputs,): the next member of each one's group, in a rising ring. An independent input is its own."""
    exclusive: Pointer
    """(words,): the bits of the groups that count as exclusive, and of their members."""
    literals: Pointer
    """(literals,): their tags."""
    shares: Pointer
    """(literals,)"""
    classes: Pointer
    """(subsets,): the product of each class's literals, and then the gradient in its logarithm."""
    terms: Pointer
    """(subsets,): the signed probability that all of a subset's proofs hold."""
    absences: Pointer
    """(subsets,): the probability that the members of one group that a subset negates all fail."""


CountOutput = Callable[[Counter, Pointer, int, float], float]


def are_few(found: Proofs, log_space: bool, siblings: Array) -> bool:
    """Whether `count_few` will do."""
    return not (found.most > UNROLLED_K or log_space or (found.format.negation and siblings.size))


@subroutine
def room_to_count(inputs: int, most: int, workers: int) -> int:
    """The floats that one sample needs, besides a proof's worth of integers. The workers share only `literals`."""
    return 2 * inputs + workers * (2 * inputs + (3 << most) + (1 << UNROLLED_K))


@subroutine
def counter_of(
    found: Proofs,
    sample: int,
    log_space: bool,
    siblings: Array,
    inputs: int,
    room: tuple[Pointer, Pointer],
    worker: int,
) -> Counter:
    (exclusive, literals), own_siblings = room, pointer_to(siblings)[sample * siblings.shape[1] :]
    shares = literals[room_to_count(inputs, found.most, worker) :]
    terms, subsets = shares[2 * inputs :], 1 << found.most
    absences, classes = terms[subsets:], terms[2 * subsets :]
    has_groups = siblings.shape[1] > 0
    return Counter(
        found.format, log_space, has_groups, own_siblings, exclusive, literals, shares, classes, terms, absences
    )


@subroutine
def _is_exclusive(counter: Counter, fact: int) -> bool:
    return counter.has_groups and counter.siblings[fact] != fact


@subroutine
def mark_exclusive(counter: Counter, wiring: Wiring) -> None:
    format, group = counter.format, 0
    for word in range(format.words):
        counter.exclusive[word] = 0
    for fact in range(wiring.input_count if counter.has_groups else 0):
        literal, is_exclusive = fact << format.negation, counter.siblings[fact] != fact
        counter.exclusive[literal // WORD] |= is_exclusive << literal % WORD
        if wiring.groups[fact] == FIRST_INPUT + fact:
            counter.exclusive[format.literal_words + group // WORD] |= is_exclusive << group % WORD
            group += 1


@subroutine
def enter_literals(counter: Counter, fact: int, tag: float, floored: bool) -> None:
    literal, floor = fact << counter.format.negation, _FLOOR if floored else 0.0
    counter.literals[literal] = tag if counter.log_space else greater(tag, floor)
    if counter.format.negation and _is_exclusive(counter, fact):
        counter.literals[literal + 1] = 0.0 if counter.log_space else 1.0  # `_visit_groups` weighs it.
    elif counter.format.negation and counter.log_space:
        counter.literals[literal + 1] = log_complement(tag, LOG_FLOOR if floored else -math.inf)
    elif counter.format.negation:
        counter.literals[literal + 1] = greater(1 - tag, floor)


@subroutine
def input_gradient(counter: Counter, shares: Pointer, fact: int) -> float:
    literal = fact << counter.format.negation
    tag = counter.literals[literal]
    gradient = shares[literal] if counter.log_space else shares[literal] / tag
    if counter.format.negation:
        complement = counter.literals[literal + 1]
        gradient -= shares[literal + 1] * (math.exp(tag - complement) if counter.log_space else 1 / complement)
    return float(gradient)


@subroutine
def _clash(counter: Counter, left: Pointer, right: Pointer) -> bool:
    """Whether two proofs cannot both hold. If they share more groups than members, they differ on a group."""
    format, excess = counter.format, 0
    for word in range(format.words if counter.has_groups else 0):
        shared = left[word] & right[word] & counter.exclusive[word]
        if shared:
            excess += bit_count(shared) if word >= format.literal_words else -bit_count(shared)
    return excess > 0 or contradict(format, left, right)


@subroutine
def _visit_few(counter: Counter, proofs: Pointer, count: int, is_sharing: bool) -> None:
    """Multiply each literal into its class, or give it its class's gradient."""
    words, classes = counter.format.words, counter.classes
    for word in range(counter.format.literal_words):
        a, b, c = proofs[word], proofs[words + word] if count > 1 else 0, proofs[2 * words + word] if count > 2 else 0
        union, literals, shares = a | b | c, counter.literals[word * WORD :], counter.shares[word * WORD :]
        while union:
            bit, union = trailing_zeros(union), union & union - 1
            mask = (a >> bit & 1) + 2 * (b >> bit & 1) + 4 * (c >> bit & 1)
            if is_sharing:
                shares[bit] += classes[mask]
            else:
                classes[mask] *= literals[bit]


@subroutine
def count_few(counter: Counter, proofs: Pointer, count: int, output_gradient: float) -> float:
    """For up to three proofs, a, b and c, in probabilities and with no exclusive fact negated."""
    classes, words = counter.classes, counter.format.words
    for mask in range(1 << UNROLLED_K):
        classes[mask] = 1.0
    _visit_few(counter, proofs, count, False)
    only_b, only_c = classes[0b010] if count > 1 else 0.0, classes[0b100] if count > 2 else 0.0
    in_ab, in_ac, in_bc, in_all = classes[0b011], classes[0b101], classes[0b110], classes[0b111]
    a, b, c = classes[0b001] * in_ab * in_ac * in_all, only_b * in_ab * in_bc * in_all, only_c * in_ac * in_bc * in_all
    ab, ac, bc, abc = a * only_b * in_bc, a * only_c * in_bc, b * only_c * in_ac, a * only_b * in_bc * only_c
    if counter.has_groups or counter.format.negation:
        if count > 1 and _clash(counter, proofs, proofs[words:]):
            ab = abc = 0.0
        if count > 2 and _clash(counter, proofs, proofs[2 * words :]):
            ac = abc = 0.0
        if count > 2 and _clash(counter, proofs[words:], proofs[2 * words :]):
            bc = abc = 0.0
    total = a + b - ab + c - ac - bc + abc
    if output_gradient:
        # A class has the terms of the subsets that it meets.
        classes[0b001] = output_gradient * (a - ab - ac + abc)
        classes[0b010] = output_gradient * (b - ab - bc + abc)
        classes[0b100] = output_gradient * (c - ac - bc + abc)
        classes[0b011] = output_gradient * (a + b - ab - ac - bc + abc)
        classes[0b101] = output_gradient * (a - ab + c - ac - bc + abc)
        classes[0b110] = output_gradient * (b - ab + c - ac - bc + abc)
        classes[0b111] = output_gradient * total
        _visit_few(counter, proofs, count, True)
    return lesser(greater(total, 0.0), 1.0)


@subroutine
def _sum_terms(terms: Pointer, subsets: int, mask: int) -> float:
    total = 0.0
    for subset in range(1, subsets):
        total += terms[subset] if subset & mask else 0.0
    return total


@subroutine
def _proofs_with(counter: Counter, proofs: Pointer, count: int, literal: int) -> int:
    """The literal's class."""
    word, bit, mask = literal // WORD, literal % WORD, 0
    for proof in range(count):
        mask |= (proofs[proof * counter.format.words + word] >> bit & 1) << proof
    return mask


@subroutine
def _union(counter: Counter, proofs: Pointer, count: int, word: int) -> int:
    union = 0
    for proof in range(count):
        union |= proofs[proof * counter.format.words + word]
    return union


@subroutine
def _visit_literals(counter: Counter, proofs: Pointer, count: int, output_gradient: float) -> None:
    """Multiply each literal into its class or, given an `output_gradient`, give it its class's gradient."""
    classes = counter.classes
    for word in range(counter.format.literal_words):
        union = _union(counter, proofs, count, word)
        while union:
            literal, union = word * WORD + trailing_zeros(union), union & union - 1
            mask = _proofs_with(counter, proofs, count, literal)
            if output_gradient:
                if literal & counter.format.negation and _is_exclusive(counter, literal >> 1):
                    continue
                if classes[mask] == _UNKNOWN:
                    classes[mask] = output_gradient * _sum_terms(counter.terms, 1 << count, mask)
                counter.shares[literal] += classes[mask]
            elif counter.log_space:
                classes[mask] += counter.literals[literal]
            else:
                classes[mask] *= counter.literals[literal]


@subroutine
def _is_last_negated(counter: Counter, proofs: Pointer, count: int, fact: int) -> bool:
    """Whether a negated fact is in a group, and no later member of that group is negated."""
    member = as_int64(counter.siblings[fact])
    while member > fact and not _proofs_with(counter, proofs, count, 2 * member + 1):
        member = as_int64(counter.siblings[member])
    return member <= fact and counter.siblings[fact] != fact


@subroutine
def _fill_absences(counter: Counter, proofs: Pointer, count: int, fact: int) -> int:
    """Fill `absences` for the fact's group, and give the proofs that hold one of its members."""
    absences, holding = counter.absences, 0
    for subset in range(1 << count):
        absences[subset] = 1.0
    # A likely member goes first, and by its complement, so that a small remainder is not lost to rounding.
    for likely in (True, False):
        member, is_first = fact, True
        while is_first or member != fact:
            tag, negating = counter.literals[2 * member], _proofs_with(counter, proofs, count, 2 * member + 1)
            chance = math.exp(tag) if counter.log_space else tag
            complement = -math.expm1(tag) if counter.log_space else 1 - tag
            for subset in range(1 << count if negating and (chance > 0.5) == likely else 0):
                if subset & negating:
                    absences[subset] = absences[subset] - 1 + complement if likely else absences[subset] - chance
            holding |= _proofs_with(counter, proofs, count, 2 * member)
            member, is_first = as_int64(counter.siblings[member]), False
    return holding


@subroutine
def _share_among_negated(counter: Counter, proofs: Pointer, count: int, fact: int, output_gradient: float) -> None:
    """`absences` has each subset's term without the factor of the fact's group."""
    member = fact
    while True:
        negating = _proofs_with(counter, proofs, count, 2 * member + 1)
        if negating:
            counter.shares[2 * member + 1] += output_gradient * _sum_terms(counter.absences, 1 << count, negating)
        member = as_int64(counter.siblings[member])
        if member == fact:
            return


@subroutine
def _visit_groups(counter: Counter, proofs: Pointer, count: int, floor: float, output_gradient: float) -> None:
    """Multiply in each group's absences or, given an `output_gradient`, give negated members their shares."""
    terms, absences = counter.terms, counter.absences
    for word in range(counter.format.literal_words if counter.format.negation and counter.has_groups else 0):
        negated = _union(counter, proofs, count, word) & ODD_BITS
        while negated:
            fact, negated = (word * WORD + trailing_zeros(negated)) >> 1, negated & negated - 1
            if not _is_last_negated(counter, proofs, count, fact):
                continue
            holding = _fill_absences(counter, proofs, count, fact)
            for subset in range(1, 1 << count):
                absence = 1.0 if subset & holding else greater(absences[subset], floor)
                if output_gradient:
                    absences[subset] = 0.0 if subset & holding else terms[subset] / absence
                elif counter.log_space:
                    terms[subset] += math.log(absence) if absence > 0 else -math.inf
                else:
                    terms[subset] *= absence
            if output_gradient:
                _share_among_negated(counter, proofs, count, fact, output_gradient)


@subroutine
def _expand(counter: Counter, count: int) -> None:
    """Fill in the terms, without their signs."""
    classes, terms, subsets = counter.classes, counter.terms, 1 << count
    one = 0.0 if counter.log_space else 1.0
    for subset in range(subsets):
        terms[subset] = one
    for mask in range(1, subsets):
        tag = classes[mask]
        for subset in range(mask & -mask, subsets if tag != one else 0):
            factor = tag if subset & mask else one
            terms[subset] = terms[subset] + factor if counter.log_space else terms[subset] * factor


@subroutine
def _sign_terms(counter: Counter, count: int) -> float:
    """In log space the terms also become relative to the likeliest proof, whose logarithm is returned."""
    terms, scale = counter.terms, -math.inf
    for proof in range(count):
        scale = greater(scale, terms[1 << proof])
    for subset in range(1, 1 << count):
        if counter.log_space:
            terms[subset] = 0.0 if terms[subset] == -math.inf else math.exp(terms[subset] - scale)
        terms[subset] *= 2 * (bit_count(subset) & 1) - 1
    return scale


@subroutine
def _drop_clashes(counter: Counter, proofs: Pointer, count: int) -> None:
    words = counter.format.words
    for left in range(count):
        for right in range(left):
            pair = subset = 1 << left | 1 << right
            if _clash(counter, proofs[left * words :], proofs[right * words :]):
                while subset < 1 << count:
                    counter.terms[subset], subset = 0, subset + 1 | pair


@subroutine
def count_any(counter: Counter, proofs: Pointer, count: int, output_gradient: float) -> float:
    for mask in range(1 << count):
        counter.classes[mask] = 0.0 if counter.log_space else 1.0
    _visit_literals(counter, proofs, count, 0.0)
    _expand(counter, count)
    _visit_groups(counter, proofs, count, _FLOOR if output_gradient else 0.0, 0.0)
    scale = _sign_terms(counter, count)
    _drop_clashes(counter, proofs, count)
    total = _sum_terms(counter.terms, 1 << count, -1)

    if counter.log_space:
        output_gradient = output_gradient / total if total > 0 else 0.0
    if output_gradient:
        for mask in range(1 << count):
            counter.classes[mask] = _UNKNOWN
        _visit_literals(counter, proofs, count, output_gradient)
        _visit_groups(counter, proofs, count, _FLOOR, output_gradient)
    if counter.log_space:
        return lesser(scale + math.log(total), 0.0) if total > 0 else -math.inf
    return lesser(greater(total, 0.0), 1.0)


@subroutine
def count_outputs(
    count_output: CountOutput, counter: Counter, found: Proofs, sample: int, step: Pass, first: int, stride: int
) -> None:
    """Take every `stride`-th of a sample's outputs. The forward pass fills `results`, and the backward one `shares`."""
    for output in range(first, found.counts.shape[1], stride):
        gradient = step.output_gradients[sample, output] if step.is_backward else 0.0
        count, value = as_int64(found.counts[sample, output]), -math.inf if counter.log_space else 0.0
        if count and (gradient or not step.is_backward):
            value = count_output(counter, words_of(found, sample, output), count, gradient)
        if not step.is_backward:
            step.results[sample, output] = value
