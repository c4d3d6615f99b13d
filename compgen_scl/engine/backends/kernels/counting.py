"""Weighted model counting: the probability that at least one of an output's proofs holds, and its gradient.

It is inclusion-exclusion over the subsets of the proofs. Literals that are in the same proofs form a class, which a
bit mask names, so each literal is read once however many subsets there are.

The members of an exclusive group are not independent. In the conjunction of a subset's proofs, two members of one
group give 0, one member makes the group's negated members certain, and negated members alone give 1 less their sum.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from compgen_scl.engine.backends.kernels.arithmetic import LOG_FLOOR, log_complement
from compgen_scl.engine.backends.kernels.proofs import ODD_BITS, UNROLLED_K, WORD, Format, contradict
from compgen_scl.engine.jit import as_int64, lowest_bit, subroutine
from compgen_scl.engine.values.arrays import Array

_FLOOR = 2.0**-300
"""The backward pass takes this for a probability of 0, so that dividing it out of a product leaves the rest."""
_UNKNOWN = math.inf
"""A class's gradient until a literal asks for it. Of many proofs' classes, most are empty."""


class Counter(NamedTuple):
    """One worker's view of one sample."""

    format: Format
    log_space: bool
    siblings: Array
    """(inputs,): the next member of each one's group, in a rising ring. An independent input is its own."""
    literals: Array
    """(literals,): their tags."""
    classes: Array
    """(subsets,): the product of each class's literals, and then the gradient in its logarithm."""
    terms: Array
    """(subsets,): the signed probability that all of a subset's proofs hold."""
    absences: Array
    """(subsets,): the probability that the members of one group that a subset negates all fail."""


def subsets_of(proofs: int) -> int:
    """The room that a counter needs."""
    return 1 << max(proofs, UNROLLED_K)


@subroutine
def enter_literals(counter: Counter, fact: int, tag: float, floored: bool) -> None:
    literal, floor = fact << counter.format.negation, _FLOOR if floored else 0.0
    counter.literals[literal] = tag if counter.log_space else max(tag, floor)
    if counter.format.negation and counter.siblings[fact] != fact:
        counter.literals[literal + 1] = 0.0 if counter.log_space else 1.0  # `_visit_groups` weighs it.
    elif counter.format.negation and counter.log_space:
        counter.literals[literal + 1] = log_complement(tag, LOG_FLOOR if floored else -math.inf)
    elif counter.format.negation:
        counter.literals[literal + 1] = max(1 - tag, floor)


@subroutine
def _sum_terms(terms: Array, subsets: int, mask: int) -> float:
    total = 0.0
    for subset in range(1, subsets):
        if subset & mask:
            total += terms[subset]
    return total


@subroutine
def _visit_literals(counter: Counter, proofs: Array, count: int, output_gradient: float, shares: Array) -> None:
    """Multiply each literal into its class or, given an `output_gradient`, give it its class's gradient."""
    classes = counter.classes
    for word in range(counter.format.literal_words):
        first, second, third = proofs[0, word], proofs[1, word] if count > 1 else 0, proofs[2, word] if count > 2 else 0
        union = first | second | third
        for proof in range(UNROLLED_K, count):
            union |= proofs[proof, word]
        while union:
            bit = lowest_bit(union)
            union &= union - 1
            mask, literal = first >> bit & 1 | (second >> bit & 1) << 1 | (third >> bit & 1) << 2, word * WORD + bit
            proof = UNROLLED_K
            while proof < count:
                mask, proof = mask | (proofs[proof, word] >> bit & 1) << proof, proof + 1
            if output_gradient:
                if literal & counter.format.negation and counter.siblings[literal >> 1] != literal >> 1:
                    continue
                if classes[mask] == _UNKNOWN:
                    classes[mask] = output_gradient * _sum_terms(counter.terms, 1 << count, mask)
                shares[literal] += classes[mask]
            elif counter.log_space:
                classes[mask] += counter.literals[literal]
            else:
                classes[mask] *= counter.literals[literal]


@subroutine
def _proofs_with(proofs: Array, count: int, literal: int) -> int:
    mask = 0
    for proof in range(count):
        mask |= (proofs[proof, literal // WORD] >> literal % WORD & 1) << proof
    return mask


@subroutine
def _is_last_negated(counter: Counter, proofs: Array, count: int, fact: int) -> bool:
    """Whether a negated fact is in a group, and no later member of that group is negated."""
    member = as_int64(counter.siblings[fact])
    while member > fact and not _proofs_with(proofs, count, 2 * member + 1):
        member = as_int64(counter.siblings[member])
    return member <= fact and counter.siblings[fact] != fact


@subroutine
def _fill_absences(counter: Counter, proofs: Array, count: int, fact: int) -> int:
    """Fill `absences` for the fact's group, and give the proofs that hold one of its members."""
    absences, holding = counter.absences, 0
    for subset in range(1 << count):
        absences[subset] = 1.0
    # A likely member goes first, and by its complement, so that a small remainder is not lost to rounding.
    for likely in (True, False):
        member, is_first = fact, True
        while is_first or member != fact:
            tag, negating = counter.literals[2 * member], _proofs_with(proofs, count, 2 * member + 1)
            chance = math.exp(tag) if counter.log_space else tag
            complement = -math.expm1(tag) if counter.log_space else 1 - tag
            for subset in range(1 << count if negating and (chance > 0.5) == likely else 0):
                if subset & negating:
                    absences[subset] = absences[subset] - 1 + complement if likely else absences[subset] - chance
            holding |= _proofs_with(proofs, count, 2 * member)
            member, is_first = as_int64(counter.siblings[member]), False
    return holding


@subroutine
def _share_among_negated(
    counter: Counter, proofs: Array, count: int, fact: int, output_gradient: float, shares: Array
) -> None:
    """`absences` has each subset's term without the factor of the fact's group."""
    member = fact
    while True:
        negating = _proofs_with(proofs, count, 2 * member + 1)
        if negating:
            shares[2 * member + 1] += output_gradient * _sum_terms(counter.absences, 1 << count, negating)
        member = as_int64(counter.siblings[member])
        if member == fact:
            return


@subroutine
def _visit_groups(
    counter: Counter, proofs: Array, count: int, floor: float, output_gradient: float, shares: Array
) -> None:
    """Multiply in each group's absences or, given an `output_gradient`, give negated members their shares."""
    terms, absences = counter.terms, counter.absences
    for word in range(counter.format.literal_words * counter.format.negation):
        negated = 0
        for proof in range(count):
            negated |= proofs[proof, word] & ODD_BITS
        while negated:
            fact = (word * WORD + lowest_bit(negated)) >> 1
            negated &= negated - 1
            if not _is_last_negated(counter, proofs, count, fact):
                continue
            holding = _fill_absences(counter, proofs, count, fact)
            for subset in range(1, 1 << count):
                absence = 1.0 if subset & holding else max(absences[subset], floor)
                if output_gradient:
                    absences[subset] = 0.0 if subset & holding else terms[subset] / absence
                elif counter.log_space:
                    terms[subset] += math.log(absence) if absence > 0 else -math.inf
                else:
                    terms[subset] *= absence
            if output_gradient:
                _share_among_negated(counter, proofs, count, fact, output_gradient, shares)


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
            if subset & mask:
                terms[subset] = terms[subset] + tag if counter.log_space else terms[subset] * tag


@subroutine
def _sign_terms(counter: Counter, count: int) -> float:
    """In log space the terms also become relative to the likeliest proof, whose logarithm is returned."""
    terms, subsets, scale = counter.terms, 1 << count, -math.inf
    for proof in range(count):
        scale = max(scale, terms[1 << proof])
    for subset in range(1, subsets):
        if counter.log_space:
            terms[subset] = 0.0 if terms[subset] == -math.inf else math.exp(terms[subset] - scale)
        folded = subset ^ subset >> 8
        terms[subset] *= 2 * (0x6996 >> ((folded ^ folded >> 4) & 15) & 1) - 1  # The sign is that of the parity.
    return scale


@subroutine
def _expand_few(classes: Array, terms: Array, count: int) -> None:
    """The signed terms of up to three proofs, a, b and c, written out since it is the usual case."""
    only_b, only_c = classes[0b010] if count > 1 else 0.0, classes[0b100] if count > 2 else 0.0
    ab, ac, bc, abc = classes[0b011], classes[0b101], classes[0b110], classes[0b111]
    a, b, c = classes[0b001] * ab * ac * abc, only_b * ab * bc * abc, only_c * ac * bc * abc
    terms[0b001], terms[0b010], terms[0b100] = a, b, c
    terms[0b011], terms[0b101], terms[0b110] = -a * only_b * bc, -a * only_c * bc, -b * only_c * ac
    terms[0b111] = a * only_b * bc * only_c


@subroutine
def _hold_siblings(counter: Counter, proofs: Array, left: int, right: int) -> bool:
    """Whether two proofs hold different members of one group."""
    format, shared_groups = counter.format, 0
    for word in range(format.literal_words, format.words):
        shared_groups |= proofs[left, word] & proofs[right, word]
    for word in range(format.literal_words if shared_groups else 0):
        own = proofs[left, word] & ~proofs[right, word] & ~(ODD_BITS * format.negation)
        while own:
            fact, own = (word * WORD + lowest_bit(own)) >> format.negation, own & own - 1
            member = as_int64(counter.siblings[fact])
            while member != fact:
                literal = member << format.negation
                if proofs[right, literal // WORD] >> literal % WORD & 1:
                    return True
                member = as_int64(counter.siblings[member])
    return False


@subroutine
def _drop_clashes(counter: Counter, proofs: Array, count: int) -> None:
    for left in range(count):
        for right in range(left):
            if contradict(counter.format, proofs, left, right, 0) or _hold_siblings(counter, proofs, left, right):
                pair = 1 << left | 1 << right
                for subset in range(pair, 1 << count):
                    if subset & pair == pair:
                        counter.terms[subset] = 0


@subroutine
def _count_output(counter: Counter, proofs: Array, count: int, output_gradient: float, shares: Array) -> float:
    """Given an `output_gradient`, also add to `shares` (literals,) the gradient in each literal's logarithm."""
    if not count:
        return -math.inf if counter.log_space else 0.0
    classes, terms, scale = counter.classes, counter.terms, 0.0
    few, one = count <= UNROLLED_K and not counter.log_space, 0.0 if counter.log_space else 1.0
    for mask in range(1 << UNROLLED_K):
        classes[mask] = one
    for mask in range(1 << UNROLLED_K, 1 << count):
        classes[mask] = one
    _visit_literals(counter, proofs, count, 0.0, shares)
    if few:
        _expand_few(classes, terms, count)
    else:
        _expand(counter, count)
    _visit_groups(counter, proofs, count, _FLOOR if output_gradient else 0.0, 0.0, shares)
    if not few:
        scale = _sign_terms(counter, count)
    _drop_clashes(counter, proofs, count)
    total = _sum_terms(terms, 1 << UNROLLED_K, -1) if few else _sum_terms(terms, 1 << count, -1)

    if output_gradient and few:
        for mask in range(1, 1 << UNROLLED_K):
            classes[mask] = output_gradient * _sum_terms(terms, 1 << UNROLLED_K, mask)
    elif output_gradient:
        for mask in range(1 << count):
            classes[mask] = _UNKNOWN
        output_gradient = output_gradient if not counter.log_space else output_gradient / total if total > 0 else 0.0
    if output_gradient:
        _visit_literals(counter, proofs, count, output_gradient, shares)
        _visit_groups(counter, proofs, count, _FLOOR, output_gradient, shares)
    if counter.log_space:
        return min(scale + math.log(total), 0.0) if total > 0 else -math.inf
    return min(max(total, 0.0), 1.0)


@subroutine
def count_outputs(
    counter: Counter, first: int, stride: int, proofs: Array, counts: Array,
    backward: bool, output_gradients: Array, results: Array, shares: Array,
) -> None:  # fmt: skip
    """Take every `stride`-th of a sample's outputs. The forward pass fills `results`, and the backward one `shares`."""
    for output in range(first, len(counts), stride):
        gradient = output_gradients[output] if backward else 0.0
        if gradient or not backward:
            value = _count_output(counter, proofs[output], as_int64(counts[output]), gradient, shares)
            if not backward:
                results[output] = value


@subroutine
def input_gradient(counter: Counter, shares: Array, fact: int) -> float:
    literal = fact << counter.format.negation
    tag = counter.literals[literal]
    gradient = shares[literal] if counter.log_space else shares[literal] / tag
    if counter.format.negation:
        complement = counter.literals[literal + 1]
        gradient -= shares[literal + 1] * (math.exp(tag - complement) if counter.log_space else 1 / complement)
    return float(gradient)
