"""The limits on a word problem, and on a file of them."""

from __future__ import annotations

import re

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.language.numbers import MOST_DIGITS, amount_of
from compgen_scl.tasks.wps.language.tokens import tokenise

MOST_BYTES = 20_000_000
MOST_UNPACKED_BYTES = 200_000_000
MOST_CELLS = 5_000_000
"""In a sheet, from A1 to its last row and column."""
MOST_CHARACTERS = 5_000
MOST_QUANTITIES = 50
LARGEST_AMOUNT = 10**11
"""With this many quantities of this size, no sum in millionths leaves a 64-bit integer."""

_TOO_MANY_DIGITS = re.compile(rf"\d{{{MOST_DIGITS + 1}}}")


def check_length(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"the text has {len(text):,} characters, over the limit of {MOST_CHARACTERS:,}; shorten it")


def check_text(text: str) -> None:
    """Refuse a text that is past a limit."""
    check_length(text)
    tokens = tokenise(text)
    if _TOO_MANY_DIGITS.search(" ".join(tokens)):
        raise InputError(f"the text has a number of more than {MOST_DIGITS} digits; round it, or use a larger unit")
    amounts = [amount for amount in map(amount_of, tokens) if amount is not None]
    if len(amounts) > MOST_QUANTITIES:
        raise InputError(f"the text has {len(amounts)} quantities, over the limit of {MOST_QUANTITIES}; shorten it")
    if max(map(abs, amounts), default=0) > LARGEST_AMOUNT:
        raise InputError(f"the text has a quantity over the limit of {LARGEST_AMOUNT:,}; use a larger unit")


def check_unpacked_size(size: int, source: str) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(f"{source} unpacks to over the limit of {MOST_UNPACKED_BYTES // 10**6} MB; use a part of it")
