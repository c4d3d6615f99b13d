"""The field's usual neuro-symbolic benchmarks, for any engine with scallopy's API.

Perception is synthetic: softmaxes or sigmoids of seeded noise, which require gradients. Where a docstring says that
facts vary, a new seed gives new symbolic facts as well as new probabilities. No workload has two disjunctive mappings,
since scallopy 0.2.5 merges their groups.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from eval.timing import Keywords

DIGITS = range(10)


class Workload(NamedTuple):
    arguments: Keywords
    """Of `Module`. An input mapping that is a dictionary holds the arguments of `InputMapping`."""
    inputs: Callable[[int, int], Keywords]
    """From a batch size and a seed to the arguments of a call."""

    def module(self, engine: ModuleType, **options: Any) -> Any:
        mappings = {
            name: engine.InputMapping(**mapping) if isinstance(mapping, dict) else mapping
            for name, mapping in self.arguments.get("input_mappings", {}).items()
        }
        return engine.Module(**self.arguments | {"input_mappings": mappings}, **options)


def _noise(seed: int, *shape: int) -> Tensor:
    return 2 * torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def _choices(seed: int, *shape: int) -> Tensor:
    """Distributions over the last axis."""
    return _noise(seed, *shape).softmax(-1).requires_grad_()


def _coins(seed: int, *shape: int, bias: float = 0.0) -> Tensor:
    """Independent probabilities."""
    return (_noise(seed, *shape) + bias).sigmoid().requires_grad_()


def _table(*columns: Iterable[Any], **options: Any) -> Keywords:
    """The arguments of an InputMapping with one axis for each column, and one exclusive group along the last."""
    mapping = {place: list(values) for place, values in enumerate(columns)}
    return {"mapping": mapping, "disjunctive_dim": len(columns) - 1, **options}


def grid_edges(side: int) -> list[tuple[int, int]]:
    right = [(cell, cell + 1) for cell in range(side * side) if (cell + 1) % side]
    return right + [(cell, cell + side) for cell in range(side * (side - 1))]


def digit_sum(count: int, flat: bool = False) -> Workload:
    """MNIST sum, as a running total or, if flat, as the single rule that a newcomer writes."""
    if flat:
        terms = " + ".join(f"d{i}" for i in range(count))
        rules = f"rel total({terms}) = " + " and ".join(f"seen({i}, d{i})" for i in range(count))
    else:
        rules = f"""
            rel running(0, d) = seen(0, d)
            rel running(i, s + d) = running(h, s) and i == h + 1 and seen(i, d)
            rel total(s) = running({count - 1}, s)
        """
    arguments = {
        "program": "type seen(place: i32, digit: i32)\n" + rules,
        "input_mappings": {"seen": _table(range(count), DIGITS)},
        "output_relation": "total",
        "output_mapping": list(range(9 * count + 1)),
    }
    return Workload(arguments, lambda batch, seed: {"seen": _choices(seed, batch, count, 10)})


def long_addition(width: int, labelled: bool = False) -> Workload:
    """Two numbers of `width` digits, added with carry.

    Gives each result digit or, if labelled, the probability of the whole label, whose facts vary.
    """
    program = f"""
        type seen(place: i32, digit: i32)
        type carry(place: i32, amount: i32), label(place: i32, digit: i32)
        rel carry(0, 0)
        rel both(i, a + b) = seen(i, a) and j == i + {width} and seen(j, b)
        rel column(i, s + c) = both(i, s) and carry(i, c)
    """
    if labelled:
        program += f"""
            rel written(i, s % 10, s / 10) = column(i, s)
            rel carry(i + 1, c) = written(i, d, c) and label(i, d)
            rel agrees() = carry({width}, c) and label({width}, c)
        """
        outputs = {"output_relation": "agrees", "output_mapping": (), "non_probabilistic": ["label"]}
    else:
        program += f"""
            rel carry(i + 1, s / 10) = column(i, s)
            rel written(i, s % 10) = column(i, s)
            rel written({width}, c) = carry({width}, c)
        """
        outputs = {"output_relation": "written", "output_mapping": [(i, d) for i in range(width + 1) for d in DIGITS]}
    mappings = {"seen": _table(range(2 * width), DIGITS)}

    def inputs(batch: int, seed: int) -> Keywords:
        facts = {"seen": _choices(seed, batch, 2 * width, 10)}
        if labelled:
            draw = random.Random(seed)
            sums = [draw.randrange(10**width) + draw.randrange(10**width) for _ in range(batch)]
            facts["label"] = [[(i, total // 10**i % 10) for i in range(width + 1)] for total in sums]
        return facts

    return Workload({"program": program, "input_mappings": mappings, **outputs}, inputs)


def formula(length: int, keep: int | None = None) -> Workload:
    """HWF: parse and evaluate handwritten arithmetic. Marks 10 to 13 are + - * /.

    With `keep`, only that many marks are kept for each place, as is usual, and so the facts vary.
    """
    program = f"""
        type mark(place: i32, symbol: i32)
        type numeral(place: i32, value: f32)
        type product(first: i32, next: i32, value: f32), prefix(next: i32, value: f32)
        rel numeral(i, m as f32) = mark(i, m) and m < 10
        rel product(i, i + 1, v) = numeral(i, v)
        rel product(i, n + 1, a * b) = product(i, j, a) and mark(j, 12) and n == j + 1 and numeral(n, b)
        rel product(i, n + 1, a / b) = product(i, j, a) and mark(j, 13) and n == j + 1 and numeral(n, b) and b > 0.0
        rel prefix(j, v) = product(0, j, v)
        rel prefix(e, a + b) = prefix(j, a) and mark(j, 10) and n == j + 1 and product(n, e, b)
        rel prefix(e, a - b) = prefix(j, a) and mark(j, 11) and n == j + 1 and product(n, e, b)
        rel value(v) = prefix({length}, v)
    """
    options = {"retain_k": keep, "sample_dim": 1} if keep else {}
    arguments = {
        "program": program,
        "input_mappings": {"mark": _table(range(length), range(14), **options)},
        "output_relation": "value",
    }

    def inputs(batch: int, seed: int) -> Keywords:
        logits = _noise(seed, batch, length, 14)
        logits[:, 0::2, :10] += 4  # A half-trained network tells digits from operators.
        logits[:, 1::2, 10:] += 4
        return {"mark": logits.softmax(-1).requires_grad_()}

    return Workload(arguments, inputs)


def kinship(chain: int) -> Workload:
    """CLUTRR: close a chain of pairs, each with 20 possible relations, under a composition table.

    A relation is a kind of tie and a sex. People are drawn from 200 names, and so the facts vary.
    """
    parent, child, sibling, spouse, grandparent, grandchild, uncle, nephew, parent_in_law, child_in_law = range(10)
    ties = {
        (parent, parent): grandparent, (parent, sibling): uncle, (parent, spouse): parent, (parent, child): sibling,
        (child, child): grandchild, (child, sibling): child, (child, spouse): child_in_law, (child, parent): spouse,
        (child, uncle): sibling, (child, grandparent): parent, (sibling, sibling): sibling, (sibling, parent): parent,
        (sibling, child): nephew, (sibling, grandparent): grandparent, (sibling, uncle): uncle, (spouse, child): child,
        (spouse, parent): parent_in_law, (spouse, grandchild): grandchild, (spouse, child_in_law): child_in_law,
        (grandparent, spouse): grandparent, (grandchild, sibling): grandchild, (nephew, sibling): nephew,
        (uncle, sibling): uncle, (parent_in_law, spouse): parent_in_law,
    }  # fmt: skip
    table = ", ".join(
        f"({2 * first + one}, {2 * second + other}, {2 * tie + other})"
        for (first, second), tie in ties.items()
        for one in (0, 1)
        for other in (0, 1)
    )
    program = f"""
        type told(tie: i32, one: String, other: String), asked(one: String, other: String)
        type combines(first: i32, second: i32, tie: i32)
        rel combines = {{{table}}}
        rel kin(t, a, b) = told(t, a, b)
        rel kin(t, a, c) = kin(r, a, b) and kin(s, b, c) and combines(r, s, t) and a != c
        rel verdict(t) = asked(a, b) and kin(t, a, b)
    """
    arguments = {
        "program": program,
        "non_probabilistic": ["asked"],
        "output_relation": "verdict",
        "output_mapping": list(range(20)),
    }

    def inputs(batch: int, seed: int) -> Keywords:
        draw, scores = random.Random(seed), _choices(seed, batch, chain, 20)
        told, asked = [], []
        for sample in scores:
            people = [f"p{n}" for n in draw.sample(range(200), chain + 1)]
            rows = [(tie, people[i], people[i + 1]) for i in range(chain) for tie in range(20)]
            told.append(list(zip(sample.flatten().unbind(), rows, strict=True)))
            asked.append([(people[0], people[-1])])
        groups = [[list(range(20 * i, 20 * i + 20)) for i in range(chain)] for _ in range(batch)]
        return {"told": told, "asked": asked, "disjunctions": {"told": groups}}

    return Workload(arguments, inputs)


def pathfinder(side: int, all_pairs: bool = True) -> Workload:
    """Pathfinder: are two dots joined, on an undirected grid? Without all_pairs, between opposite corners."""
    edges, cells = grid_edges(side), side * side
    program = """
        type stroke(a: i32, b: i32), spot(cell: i32)
        rel link(a, b) = stroke(a, b) or stroke(b, a)
    """
    mappings = {"stroke": edges}
    if all_pairs:
        mappings["spot"] = list(range(cells))
        program += """
            rel joined(a, b) = link(a, b) or (joined(a, m) and link(m, b))
            rel connected() = spot(a) and spot(b) and joined(a, b) and a < b
        """
    else:
        program += f"""
            rel reached(b) = link(0, b) or (reached(a) and link(a, b))
            rel connected() = reached({cells - 1})
        """

    def inputs(batch: int, seed: int) -> Keywords:
        facts = {"stroke": _coins(2 * seed, batch, len(edges))}
        if all_pairs:
            facts["spot"] = _coins(2 * seed + 1, batch, cells, bias=-4)
        return facts

    outputs = {"output_relation": "connected", "output_mapping": ()}
    return Workload({"program": program, "input_mappings": mappings, **outputs}, inputs)


def maze(side: int) -> Workload:
    """PacMan: which first move starts a route to the goal that meets no ghost?"""
    moves = []
    for a, b in grid_edges(side):
        way = 0 if b == a + 1 else 2
        moves += [(a, b, way), (b, a, way + 1)]
    cells = list(range(side * side))
    program = f"""
        type at(what: String, cell: i32), ghost(cell: i32), move(a: i32, b: i32, way: i32)
        rel move = {{{", ".join(map(str, moves))}}}
        rel clear(c) = move(c, _, _) and not ghost(c)
        rel wins(c) = at("prize", c) and clear(c)
        rel wins(a) = move(a, b, _) and wins(b) and clear(a)
        rel go(w) = at("player", a) and move(a, b, w) and wins(b)
    """
    arguments = {
        "program": program,
        "input_mappings": {"at": _table(["player", "prize"], cells), "ghost": cells},
        "output_relation": "go",
        "output_mapping": list(range(4)),
    }
    return Workload(
        arguments,
        lambda batch, seed: {
            "at": _choices(2 * seed, batch, 2, len(cells)),
            "ghost": _coins(2 * seed + 1, batch, len(cells), bias=-2),
        },
    )


def sudoku(box: int) -> Workload:
    """Visual sudoku: is a full board of side box * box valid? The scores lean towards one valid board."""
    side = box * box
    places = [divmod(cell, side) for cell in range(side * side)]
    rivals = [
        (a, b)
        for a, (r, c) in enumerate(places)
        for b, (s, d) in enumerate(places)
        if a < b and (r == s or c == d or (r // box, c // box) == (s // box, d // box))
    ]
    program = f"""
        type shows(cell: i32, digit: i32), rivals(a: i32, b: i32)
        rel rivals = {{{", ".join(map(str, rivals))}}}
        rel clash() = rivals(a, b) and shows(a, d) and shows(b, d)
        rel valid() = not clash()
    """
    arguments = {
        "program": program,
        "input_mappings": {"shows": _table(range(side * side), range(side))},
        "output_relation": "valid",
        "output_mapping": (),
    }
    solution = torch.eye(side)[[(r * box + r // box + c) % side for r, c in places]]
    return Workload(
        arguments,
        lambda batch, seed: {
            "shows": (_noise(seed, batch, side * side, side) / 2 + 5 * solution).softmax(-1).requires_grad_()
        },
    )


def scene_count(objects: int) -> Workload:
    """CLEVR: how many things of one colour are left of something of one shape? The question varies."""
    program = """
        type colour(thing: i32, value: i32), form(thing: i32, value: i32), left_of(a: i32, b: i32)
        type wanted(colour: i32, form: i32)
        rel fits(a) = wanted(c, f) and colour(a, c) and left_of(a, b) and form(b, f)
        rel how_many(n) = n := count(a: fits(a))
    """
    things = range(objects)
    pairs = [(a, b) for a in things for b in things if a != b]
    arguments = {
        "program": program,
        "input_mappings": {
            "colour": _table(things, range(8), disjunctive_dim=None),  # A question reads one value of each.
            "form": _table(things, range(3), disjunctive_dim=None),
            "left_of": pairs,
        },
        "non_probabilistic": ["wanted"],
        "output_relation": "how_many",
        "output_mapping": list(range(objects + 1)),
    }

    def inputs(batch: int, seed: int) -> Keywords:
        draw = random.Random(seed)
        return {
            "colour": _choices(3 * seed, batch, objects, 8),
            "form": _choices(3 * seed + 1, batch, objects, 3),
            "left_of": _coins(3 * seed + 2, batch, len(pairs)),
            "wanted": [[(draw.randrange(8), draw.randrange(3))] for _ in range(batch)],
        }

    return Workload(arguments, inputs)


def chain(length: int) -> Workload:
    """Reach the end of a chain: a deep recursion with one row in each round."""
    program = f"""
        type edge(a: i32, b: i32)
        rel reached(b) = edge(0, b) or (reached(a) and edge(a, b))
        rel arrives() = reached({length})
    """
    edges = [(node, node + 1) for node in range(length)]
    arguments = {
        "program": program,
        "input_mappings": {"edge": edges},
        "output_relation": "arrives",
        "output_mapping": (),
    }
    return Workload(arguments, lambda batch, seed: {"edge": _coins(seed, batch, length, bias=10)})


WORKLOADS: dict[str, Callable[[], Workload]] = {
    **{f"sum_{n}": partial(digit_sum, n) for n in (5, 10, 15)},
    **{f"sum_flat_{n}": partial(digit_sum, n, flat=True) for n in (5, 10)},
    **{f"addition_{n}": partial(long_addition, n) for n in (4, 15)},
    **{f"addition_label_{n}": partial(long_addition, n, labelled=True) for n in (4, 15)},
    **{f"hwf_{n}": partial(formula, n) for n in (7, 11)},
    **{f"hwf_keep3_{n}": partial(formula, n, keep=3) for n in (7, 11)},
    **{f"kinship_{n}": partial(kinship, n) for n in (3, 6, 10)},
    **{f"pathfinder_{n}": partial(pathfinder, n) for n in (6, 10)},
    **{f"corners_{n}": partial(pathfinder, n, all_pairs=False) for n in (4, 6, 16)},
    "pacman_5": partial(maze, 5),
    **{f"sudoku_{n * n}": partial(sudoku, n) for n in (2, 3)},
    "clevr_10": partial(scene_count, 10),
    **{f"chain_{n}": partial(chain, n) for n in (10, 100, 1000)},
}

SUITES = {
    "fixed": ["sum_15", "addition_15", "hwf_7", "pathfinder_6", "pacman_5", "sudoku_4"],
    "varying": ["addition_label_15", "hwf_keep3_7", "kinship_3", "kinship_10", "clevr_10"],
    "wide": ["sum_flat_5", "sum_flat_10", "hwf_keep3_11", "pathfinder_10"],
}
"""Facts that are the same at each step; facts that are new at each step; programs whose grounding is large."""
