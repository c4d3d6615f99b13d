"""Random programs, and their meaning by brute force. Nothing here uses the engine."""

import itertools
from dataclasses import dataclass

import torch

DOMAIN = range(3)
INPUTS = {"e": 2, "n": 1}


@dataclass(frozen=True)
class Rule:
    head: tuple
    positive: list
    negative: list
    unequal: list

    def text(self):
        def atom(relation, *terms):
            return f"{relation}({', '.join(map(str, terms))})"

        body = [atom(*each) for each in self.positive] + [f"not {atom(*each)}" for each in self.negative]
        return f"rel {atom(*self.head)} = " + " and ".join(body + [f"{a} != {b}" for a, b in self.unequal])

    def fire(self, facts):
        bindings = [{}]
        for atom in self.positive:
            bindings = [new for old in bindings for fact in facts if (new := matched(atom, fact, old)) is not None]
        for binding in bindings:
            blocked = any(matched(atom, fact, binding) is not None for atom in self.negative for fact in facts)
            if not blocked and all(binding[a] != binding[b] for a, b in self.unequal):
                yield (self.head[0], *(binding.get(term, term) for term in self.head[1:]))


@dataclass(frozen=True)
class Summary:
    head: str
    aggregator: str
    source: str

    def text(self):
        return f"rel {self.head}(r as i32) = r := {self.aggregator}(x: {self.source}(x))"

    def fire(self, facts):
        values = [fact[1] for fact in facts if fact[0] == self.source]
        if values or self.aggregator not in ("min", "max"):
            summarise = {"count": len, "sum": sum, "min": min, "max": max, "exists": lambda found: int(bool(found))}
            yield self.head, summarise[self.aggregator](values)


def matched(atom, fact, binding):
    if atom[0] != fact[0]:
        return None
    binding = dict(binding)
    for term, value in zip(atom[1:], fact[1:], strict=True):
        if term != "_" and (term if isinstance(term, int) else binding.setdefault(term, value)) != value:
            return None
    return binding


def random_rule(rng, head, arities, lower, negation):
    def atom(relation, terms):
        return (relation, *rng.choices(terms, k=arities[relation]))

    readable = list(arities)
    positive = [atom(rng.choice(readable), [*"xyzxyz_", rng.choice(DOMAIN)]) for _ in range(rng.randint(1, 3))]
    bound = sorted({term for each in positive for term in each[1:] if term in ("x", "y", "z")})
    negative = [atom(rng.choice(lower), [*bound, *bound, "_", 0])] if negation and rng.random() < 0.5 else []
    unequal = [rng.sample(bound, 2)] if len(bound) > 1 and rng.random() < 0.2 else []
    return Rule(atom(head, bound or [0]), positive, negative, unequal)


def random_program(rng, negation=True):
    """Give its text, its strata, and the arity of each derived relation."""
    arities, strata = dict(INPUTS), []
    for level in range(3):
        lower = list(arities)
        if negation and level and rng.random() < 0.3:
            source = rng.choice([name for name in lower if arities[name] == 1])
            arities[f"s{level}"] = 1
            strata.append([Summary(f"s{level}", rng.choice(["count", "sum", "min", "max", "exists"]), source)])
            continue
        heads = [f"r{level}{letter}" for letter in "ab"[: rng.randint(1, 2)]]
        first = [random_rule(rng, head, arities | {head: rng.randint(0, 2)}, lower, negation) for head in heads]
        arities |= {rule.head[0]: len(rule.head) - 1 for rule in first}
        strata.append(first + [random_rule(rng, head, arities, lower, negation) for head in heads * 2])
    lines = [f"type {name}({', '.join(['i32'] * arity)})" for name, arity in arities.items()]
    lines += [rule.text() for stratum in strata for rule in stratum]
    return "\n".join(lines), strata, [name for name in arities if name not in INPUTS]


def random_sample(rng):
    """Give facts by relation, and exclusive groups by relation."""
    edges = rng.sample(list(itertools.product(DOMAIN, DOMAIN)), rng.randint(0, 5))
    nodes = rng.sample([(value,) for value in DOMAIN], rng.randint(1, 2))
    cut = rng.randint(0, min(3, len(edges)))
    return {"e": edges, "n": nodes}, {"e": [list(range(cut))] if cut else [], "n": [[0, 1]] * (len(nodes) - 1)}


def model(strata, facts):
    facts = set(facts)
    for stratum in strata:
        while fresh := {fact for rule in stratum for fact in rule.fire(facts)} - facts:
            facts |= fresh
    return facts


def listing(strata, facts, groups, probabilities):
    """Yield each world's weight, and all the facts that hold in it. `probabilities` has a tensor for each relation."""
    choices = []
    for relation, rows in facts.items():
        grouped = {position for group in groups[relation] for position in group}
        for group in groups[relation] + [[position] for position in range(len(rows)) if position not in grouped]:
            weights = probabilities[relation][group]
            members = [([(relation, *rows[position])], weight) for position, weight in zip(group, weights, strict=True)]
            choices.append([*members, ([], 1 - weights.sum())])
    for world in itertools.product(*choices):
        weight = torch.stack([weight for _, weight in world]).prod()
        yield weight, model(strata, [fact for chosen, _ in world for fact in chosen])


def marginals(*sample):
    """The total weight of the worlds in which each fact holds."""
    totals = {}
    for weight, facts in listing(*sample):
        for fact in facts:
            totals[fact] = totals.get(fact, 0) + weight
    return totals
