"""What each provenance gives on one circuit, as plainly as it can be written. Every back end is compared with this."""

import itertools
import math
from functools import reduce

import torch

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, OR, UNGROUPED


def evaluate(circuit, leaves, gate_value, zero, same=lambda old, new: old == new):
    """Give the outputs. A cycle starts from `zero`, and is swept until nothing changes."""
    values = dict(enumerate(leaves))
    for cyclic, block in circuit.blocks():
        values |= {node: zero for node, _ in block}
        changed = True
        while changed:
            changed = False
            for node, gate in block:
                new = gate_value(gate, values[node], [(values[left], values[right]) for left, right in gate.terms])
                if not cyclic or not same(values[node], new):
                    values[node], changed = new, cyclic
    return [values[node] for node in circuit.wiring.outputs.tolist()]


def semiring(circuit, tags, add, mult, clamps=False):
    def gate_value(gate, _, terms):
        if gate.kind == NOT:
            return 1 - terms[0][0]
        total = reduce(add, itertools.starmap(mult, terms))
        return total + (total.clamp(max=1) - total).detach() if clamps and gate.kind == OR else total

    zero = tags.sum() * 0
    return torch.stack(evaluate(circuit, [zero, zero + 1, *tags], gate_value, zero))


def worlds(circuit, tags, exclusive=True):
    """Yield each world's probability, and which inputs hold in it."""
    variables = {}
    for fact, group in enumerate(circuit.wiring.groups.tolist()):
        variables.setdefault(group if exclusive and group != UNGROUPED else FIRST_INPUT + fact, []).append(fact)
    picks = [[*((tags[fact], fact) for fact in own), (1 - tags[own].sum(), None)] for own in variables.values()]
    for world in itertools.product(*picks):
        held = {fact for _, fact in world}
        yield math.prod(chance for chance, _ in world), [fact in held for fact in range(circuit.inputs)]


def exact(circuit, tags):
    def gate_value(gate, _, terms):
        return any(map(all, terms)) != (gate.kind == NOT)

    return sum(
        chance * torch.tensor(evaluate(circuit, [False, True, *holds], gate_value, False))
        for chance, holds in worlds(circuit, tags)
    )


def top_k_proofs(circuit, tags, k):
    """A proof is a set of (input, whether it holds). Of proofs that cost the same, the one found first is kept."""
    groups, chances = circuit.wiring.groups.tolist(), tags.tolist()

    def cost(proof):
        literals = (chances[fact] if holds else 1 - chances[fact] for fact, holds in proof)
        return sum(int(1.5 - 2**24 * math.log(max(chance, 1e-300))) for chance in literals)

    def is_possible(proof):
        picks = [groups[fact] for fact, holds in proof if holds and groups[fact] != UNGROUPED]
        return len(set(picks)) == len(picks) and len(dict(proof)) == len(proof)

    def best(proofs, count):
        ranked = sorted(filter(is_possible, dict.fromkeys(proofs)), key=cost)
        return [proof for proof in ranked if not any(other < proof for other in ranked)][:count]

    def gate_value(gate, known, terms):
        if gate.kind != NOT:
            return best([*known, *(a | b for left, right in terms for a in left for b in right)], k)
        beam = [frozenset()]
        for proof in terms[0][0]:
            flips = sorted((fact, not holds) for fact, holds in proof)
            beam = best([each | {flip} for flip in flips for each in beam], 2 * k)
        return beam[:k]

    leaves = [[], [frozenset()], *([frozenset({(fact, True)})] for fact in range(circuit.inputs))]
    return evaluate(circuit, leaves, gate_value, [])


def top_k(circuit, tags, k, exclusive):
    outputs = top_k_proofs(circuit, tags, k)
    return sum(
        chance * torch.tensor([any(proof <= set(enumerate(holds)) for proof in proofs) for proofs in outputs])
        for chance, holds in worlds(circuit, tags, exclusive)
    )
