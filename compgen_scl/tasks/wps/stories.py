"""Seeded test stories with many updates, in the format of the bundled corpus.

They measure how far a model trained on one update carries. Nothing trains on them.
"""

from dataclasses import dataclass
from random import Random
from typing import Any, Literal

from compgen_scl.errors import InputError

__all__ = ["generate_stories"]

MAX_UPDATES = 20

_RoleLabel = Literal["holds", "increase", "decrease"]
_UnknownLabel = Literal["start", "change", "end"]

_FORMAT = 1
_UNKNOWN_WEIGHTS: dict[_UnknownLabel, int] = {"end": 60, "change": 22, "start": 18}
# No amount or total falls below two, so every noun can stay plural.
_SMALLEST_AMOUNT = 2
_LARGEST_CHANGE = 25
_LARGEST_START = 60
_JOINED_SHARE = 1 / 3
_OPENERS = ("", "", "", "then ", "later ", "after that, ", "next, ", "soon ", "a little later, ")


@dataclass(frozen=True)
class _Change:
    """One way for a total to move: how it is told, and how it is asked about when its amount is withheld."""

    clause: str
    question: str


@dataclass(frozen=True)
class _Setting:
    """What a kind of story is about, and its wording."""

    containers: dict[str, str]  # Each container, with the pronoun that may stand for it.
    entities: tuple[str, ...]
    openings: tuple[str, ...]
    closings: tuple[str, ...]
    start_questions: tuple[str, ...]
    end_questions: tuple[str, ...]
    increases: tuple[_Change, ...]
    decreases: tuple[_Change, ...]


@dataclass(frozen=True)
class _Update:
    role: _RoleLabel
    amount: int


def _owner_does(past: str, infinitive: str, ending: str = "") -> _Change:
    return _Change(
        f"{{subject}} {past} {{amount}} {ending}".rstrip(), f"how many {{entity}} did {{container}} {infinitive}"
    )


def _they_do(past: str) -> _Change:
    return _Change(f"{{amount}} {past}", f"how many {{entity}} {past}")


def _owned(entities: tuple[str, ...], increases: tuple[_Change, ...], decreases: tuple[_Change, ...]) -> _Setting:
    """A person's belongings, which can always be found, lost or handed over as well."""
    return _Setting(
        containers=dict.fromkeys(("Amina", "Carol", "Elena", "Lucy", "Mei", "Priya", "Rosa", "Sonia"), "she")
        | dict.fromkeys(("Ahmed", "Ben", "Diego", "Felix", "Jamal", "Leo", "Ravi", "Simon"), "he"),
        entities=entities,
        openings=(
            "{container} had {amount} {entity}",
            "{container} started with {amount} {entity}",
            "in the morning {container} had {amount} {entity}",
        ),
        closings=(
            "now {subject} has {amount} {entity}",
            "{subject} has {amount} {entity} now",
            "{subject} ended up with {amount} {entity}",
        ),
        start_questions=(
            "how many {entity} did {container} have at first",
            "how many {entity} did {container} start with",
            "how many {entity} did {subject} have to begin with",
        ),
        end_questions=(
            "how many {entity} does {container} have now",
            "how many {entity} does {subject} have now",
            "how many {entity} does {container} have in the end",
        ),
        increases=(
            *increases,
            _owner_does("found", "find"),
            _owner_does("got", "get", "from a neighbor"),
            _owner_does("received", "receive", "as a gift"),
            _Change("a friend gave {container} {amount}", "how many {entity} did the friend give {container}"),
        ),
        decreases=(
            *decreases,
            _owner_does("lost", "lose"),
            _owner_does("gave away", "give away"),
            _owner_does("gave", "give to the cousin", "to a cousin"),
            _owner_does("donated", "donate"),
        ),
    )


def _gathered(
    places: tuple[str, ...], entities: tuple[str, ...], increases: tuple[_Change, ...], decreases: tuple[_Change, ...]
) -> _Setting:
    """People or animals who come to a place and go from it."""
    return _Setting(
        containers=dict.fromkeys(places, "it"),
        entities=entities,
        openings=(
            "there were {amount} {entity} on the {container}",
            "at first the {container} had {amount} {entity} on it",
        ),
        closings=(
            "now there are {amount} {entity} on the {container}",
            "the {container} has {amount} {entity} on it now",
        ),
        start_questions=(
            "how many {entity} were on the {container} at first",
            "how many {entity} were on the {container} to begin with",
        ),
        end_questions=("how many {entity} are on the {container} now", "how many {entity} are on the {container}"),
        increases=increases,
        decreases=decreases,
    )


_SETTINGS = (
    _owned(
        ("marbles", "stickers", "stamps", "cards", "beads", "shells", "coins", "buttons"),
        (_owner_does("bought", "buy"), _owner_does("won", "win", "in a game"), _owner_does("collected", "collect")),
        (_owner_does("sold", "sell"), _owner_does("used", "use", "for a project"), _owner_does("lent", "lend")),
    ),
    _owned(
        ("apples", "plums", "cherries", "peaches", "pears", "tomatoes"),
        (_owner_does("picked", "pick"), _owner_does("bought", "buy", "at the market")),
        (_owner_does("ate", "eat"), _owner_does("sold", "sell"), _owner_does("threw away", "throw away")),
    ),
    _owned(
        ("cookies", "muffins", "rolls", "cupcakes"),
        (_owner_does("baked", "bake"), _owner_does("made", "make"), _owner_does("bought", "buy")),
        (_owner_does("ate", "eat"), _owner_does("sold", "sell", "at the fair"), _owner_does("dropped", "drop")),
    ),
    _owned(
        ("dollars",),
        (_owner_does("earned", "earn"), _owner_does("won", "win", "in a contest")),
        (_owner_does("spent", "spend", "at the shop"), _owner_does("paid", "pay", "for a ticket")),
    ),
    _gathered(
        ("bus", "train", "ferry", "tram"),
        ("passengers", "people", "students", "tourists"),
        (_they_do("got on"), _they_do("joined them")),
        (_they_do("got off"), _they_do("left")),
    ),
    _gathered(
        ("pond", "lake", "river", "beach"),
        ("ducks", "geese", "swans", "gulls"),
        (_they_do("landed"), _they_do("arrived"), _they_do("joined them")),
        (_they_do("flew away"), _they_do("swam away"), _they_do("left")),
    ),
)


class _Narrator:
    """Words one story, keeping to one setting, container and entity."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._setting = random.choice(_SETTINGS)
        self.container = random.choice(list(self._setting.containers))
        self._pronoun = self._setting.containers[self.container]
        self.entity = random.choice(self._setting.entities)

    def tell(self, start: int, updates: list[_Update], end: int, unknown: _UnknownLabel, withheld: int | None) -> str:
        """The whole text. `withheld` is the position of the update that is asked about, if any is."""
        setting, choose = self._setting, self._random.choice
        changes, question = self._choose_changes(updates, withheld)
        clauses = [
            change.clause.replace("{amount}", "some {entity}" if position == withheld else self._count(update))
            for position, (update, change) in enumerate(zip(updates, changes, strict=True))
        ]
        opening = choose(setting.openings).replace("{amount}", "some" if unknown == "start" else str(start))
        closing = [] if unknown == "end" else [choose(setting.closings).replace("{amount}", str(end))]
        question = question or choose(setting.start_questions if unknown == "start" else setting.end_questions)
        sentences = [f"{statement}." for statement in (opening, *self._join(clauses), *closing)]
        return " ".join(self._finish(sentence) for sentence in (*sentences, f"{question}?"))

    def _choose_changes(self, updates: list[_Update], withheld: int | None) -> tuple[list[_Change], str | None]:
        """How each update is told, and the question about the withheld one."""
        options = [
            self._setting.increases if update.role == "increase" else self._setting.decreases for update in updates
        ]
        if withheld is None:
            return [self._random.choice(changes) for changes in options], None
        # "How many did she sell?" has one answer only if she sold just once.
        asked = self._random.choice(options[withheld])
        return [
            asked if position == withheld else self._random.choice([other for other in changes if other != asked])
            for position, changes in enumerate(options)
        ], asked.question

    def _count(self, update: _Update) -> str:
        more = (" more", " more {entity}") if update.role == "increase" else ()
        return str(update.amount) + self._random.choice((" {entity}", " {entity}", "", *more))

    def _join(self, clauses: list[str]) -> list[str]:
        """Sentences of one or two clauses each, in order."""
        choose = self._random.choice
        sentences, remaining = [], iter(clauses)
        for clause in remaining:
            sentence = choose(_OPENERS) + clause
            if self._random.random() < _JOINED_SHARE and (second := next(remaining, None)):
                sentence += choose((" and ", ", and then ")) + second.replace("{subject}", self._pronoun)
            sentences.append(sentence)
        return sentences

    def _finish(self, sentence: str) -> str:
        subject = self._random.choice((self.container, self._pronoun, self._pronoun))
        sentence = sentence.format(container=self.container, subject=subject, entity=self.entity)
        return sentence[0].upper() + sentence[1:]


def generate_stories(count: int, updates: int, seed: int) -> list[dict[str, Any]]:
    """`count` labelled stories of `updates` updates each, in the split `generated_<updates>`.

    An update whose amount is the unknown counts as one. No running total is ever negative.
    """
    if not 1 <= updates <= MAX_UPDATES:
        raise InputError(f"Cannot generate stories with {updates} updates. Ask for 1 to {MAX_UPDATES}.")
    if count < 0:
        raise InputError(f"Cannot generate {count} stories. Ask for 0 or more.")
    split = f"generated_{updates}"
    random = Random(f"{split}:{seed}")
    return [
        {"format": _FORMAT, "id": f"{split}:{index}", "split": split, **_story(updates, random)}
        for index in range(count)
    ]


def _story(update_count: int, random: Random) -> dict[str, Any]:
    start = random.randint(_SMALLEST_AMOUNT, _LARGEST_START)
    updates, end = _walk(start, update_count, random)
    [unknown] = random.choices(list(_UNKNOWN_WEIGHTS), list(_UNKNOWN_WEIGHTS.values()))
    withheld = random.randrange(update_count) if unknown == "change" else None
    asked = {"start": 0, "end": -1}[unknown] if withheld is None else 1 + withheld

    timeline: list[tuple[_RoleLabel, int]] = [("holds", start), *((u.role, u.amount) for u in updates), ("holds", end)]
    asked_role, answer = timeline.pop(asked)

    narrator = _Narrator(random)
    about = {"container": narrator.container, "entity": narrator.entity}
    return {
        "text": narrator.tell(start, updates, end, unknown, withheld),
        "answer": answer,
        "updates": update_count,
        "unknown": unknown,
        "quantities": [{"value": value, "role": role, **about, "relevant": True} for role, value in timeline],
        "question": {"role": asked_role, **about},
    }


def _walk(start: int, count: int, random: Random) -> tuple[list[_Update], int]:
    """Random updates from `start`, and the total that they end on."""
    updates, total = [], start
    for _ in range(count):
        spare = min(total - _SMALLEST_AMOUNT, _LARGEST_CHANGE)
        if spare >= _SMALLEST_AMOUNT and random.random() < 0.5:
            updates.append(_Update("decrease", random.randint(_SMALLEST_AMOUNT, spare)))
            total -= updates[-1].amount
        else:
            updates.append(_Update("increase", random.randint(_SMALLEST_AMOUNT, _LARGEST_CHANGE)))
            total += updates[-1].amount
    return updates, total
