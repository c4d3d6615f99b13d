"""Catch an answer such as 1,550 that a CSV file without quotes has cut in two."""

from __future__ import annotations

import re
from collections.abc import Sequence
from statistics import mode

from compgen_scl.tasks.wps.files.names import ANY_ANSWER_NAMES, ANY_TEXT_NAMES, plain_name
from compgen_scl.tasks.wps.files.records import Place, PlacedError

_THOUSANDS = re.compile(r"\D{0,2}([1-9]\d{0,2}),(\d{3}(?:\.\d{1,6})?)(?: ?[^\d,]*)")
_DECIMALS = re.compile(r"\D{0,2}(\d{1,12}),(\d\d?)(?: ?[^\d,]*)")
_NUMERAL = re.compile(r"\d{1,12}(?:,\d{3}\b)*(?:[.,]\d{1,6})?")
_FOR_WORDS = re.compile(r"|.*(note|comment|remark|hint|source|topic|unit)s?")
_MOST_TERMS = 6


def check_no_answer_is_split(header: Sequence[str], rows: Sequence[tuple[int, Sequence[str]]]) -> None:
    """Such a row still fits the header if its last cell is left out, and then looks like an answer and a page number.

    It shows by being wider than the other rows, by a number in a column of words, or by the problem's own sum.
    """
    names = [plain_name(cell) for cell in header]
    answer = next((names.index(name) for name in ANY_ANSWER_NAMES if name in names[:-1]), None)
    if answer is None or not rows:
        return
    usual_width = max(len(names), mode(len(cells) for _, cells in rows))
    numbers = sum(len(cells) > answer + 1 and cells[answer + 1][:1].isdigit() for _, cells in rows)
    holds_words = numbers <= len(rows) / 2 or bool(_FOR_WORDS.fullmatch(names[answer + 1]))
    for row, cells in rows:
        joined = ",".join(cell.strip() for cell in cells[answer : answer + 2])
        thousands = _THOUSANDS.fullmatch(joined)
        if not (parts := thousands or _DECIMALS.fullmatch(joined)):
            continue
        plain = ("" if thousands else ".").join(parts.groups())
        text = " ".join(cell for name, cell in zip(names, cells, strict=False) if name in ANY_TEXT_NAMES)
        if len(cells) > usual_width or (thousands and holds_words) or _fits_better(plain, parts[1], text):
            reason = f"the answer may be {plain}, cut in two at its comma"
            hint = f"write it as {plain} or, if {parts[2]} does belong in the next column, as {parts[1]}.0"
            raise PlacedError(Place("row", row), f"{reason}; {hint}")


def _fits_better(joined: str, first: str, text: str) -> bool:
    """Tell whether adding and subtracting the text's numbers can give `joined`, but not `first`."""
    amounts: set[float] = set()
    sums: set[float] = set()
    for numeral in _NUMERAL.findall(text)[:_MOST_TERMS]:
        amount = float(re.sub(r",(?=\d{3}\b)", "", numeral).replace(",", "."))
        sums |= {round(abs(total + sign * amount), 6) for total in sums | amounts for sign in (1, -1)}
        amounts.add(amount)
    return float(joined) in sums and float(first) not in sums
