"""Equations in prefix order. A symbol is an operator's index, or a quantity's index counted on from there."""

from __future__ import annotations

import operator
from collections.abc import Sequence

OPERATORS = {"+": operator.add, "-": operator.sub}
FIRST_QUANTITY = len(OPERATORS)

Equation = tuple[int, ...]


def shape(equation: Equation) -> tuple[bool, ...]:
    """Tell which symbols are operators, which fixes the tree."""
    return tuple(symbol < FIRST_QUANTITY for symbol in equation)


def is_complete(equation: Equation) -> bool:
    return len(equation) == 2 * sum(shape(equation)) + 1


def evaluate(equation: Equation, amounts: Sequence[float]) -> float:
    operations = list(OPERATORS.values())
    stack: list[float] = []
    for symbol in reversed(equation):
        if symbol < FIRST_QUANTITY:
            stack.append(operations[symbol](stack.pop(), stack.pop()))
        else:
            stack.append(amounts[symbol - FIRST_QUANTITY])
    return stack.pop()


def parse(text: str, placeholders: Sequence[str]) -> Equation:
    """Read "- number1 number0", given the placeholders in the order told. Equal amounts may share one."""
    symbols: list[int] = []
    for name in text.split():
        if name in OPERATORS:
            symbols.append(list(OPERATORS).index(name))
        else:
            named = [FIRST_QUANTITY + index for index, other in enumerate(placeholders) if other == name]
            symbols.append(min(named, key=symbols.count))
    return tuple(symbols)
