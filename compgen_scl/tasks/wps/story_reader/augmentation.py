"""Retell a training story so that the encoder must attend to who has what, and cannot go by order or by counting.

A retelling adds no update to the amount asked about. Each of its numbers is tied to one of the original's, or is
known to be a distractor, so the original's answer still supervises it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import count, pairwise, takewhile
from random import Random

from compgen_scl.tasks.wps.language.function_words import FUNCTION_WORDS, RELATIONS, looks_plural
from compgen_scl.tasks.wps.language.names import find_names
from compgen_scl.tasks.wps.language.tokens import CURRENCIES
from compgen_scl.tasks.wps.story_reader import phrases
from compgen_scl.tasks.wps.story_reader.logic import Part
from compgen_scl.tasks.wps.story_reader.passage import Number, Passage, Token, Tokens, capitalised, lower, numbers_in

PhraseTemplate = tuple[str, ...]

_FORMS = {"he": ("he", "him", "his"), "she": ("she", "her", "her")}
_PRONOUNS = {form: pronoun for pronoun, forms in _FORMS.items() for form in forms}
_RELATIONS = sorted(RELATIONS)
_STATES, _UPDATES = (Part.START, Part.END), (Part.INCREASE, Part.DECREASE)
_UNCHANGED_SHARE, _TWICE_SHARE = 0.08, 0.4
_REWORDED_SHARE, _CONDITIONAL_SHARE = 0.25, 0.15
_TRIES = 8


@dataclass(frozen=True)
class _Retelling:
    """A passage, and what the form of its words tells of it."""

    passage: Passage
    parts: Sequence[Part]
    """The likeliest of each of the original's numbers, and then that of its question."""

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(lower(token) for sentence in self.passage.sentences for token in sentence)

    @cached_property
    def people(self) -> list[str]:
        tokens = [token if isinstance(token, str) else "2" for sentence in self.passage.sentences for token in sentence]
        counted = {b for a, b in pairwise(tokens) if a in ("2", "many")}
        return list(dict.fromkeys(tokens[i] for i in sorted(find_names(tokens)) if tokens[i] not in counted))

    @cached_property
    def holder(self) -> str | None:
        """The person whom the story opens with, if the question is about them alone."""
        question, opening = self.passage.question, self.passage.sentences[0]
        first = next((name for name in self.people if name in opening), None)
        asked = [name for name in self.people if name in question]
        is_asked = asked == [first] or (not asked and any(lower(token) in _PRONOUNS for token in question))
        return first if is_asked and self.passage.told and not self.words & {"mr.", "mrs.", "ms."} else None

    @cached_property
    def pronoun(self) -> str | None:
        used = {_PRONOUNS[word] for word in self.words & _PRONOUNS.keys()}
        return used.pop() if len(used) == 1 else None

    @cached_property
    def things(self) -> str | None:
        """The noun that the story counts and the question names."""
        counted = {noun for sentence in self.passage.sentences for noun in _counted(sentence)}
        return next(iter(sorted(counted & set(self.passage.question))), None)

    def part(self, number: Number) -> Part:
        return Part.UNRELATED if number.position is None else self.parts[number.position]

    def telling(self, *parts: Part) -> list[int]:
        """Give the sentences whose only number is one of these parts."""
        told = map(numbers_in, self.passage.told)
        return [i for i, numbers in enumerate(told) if len(numbers) == 1 and self.part(numbers[0]) in parts]

    def retold(self, told: Iterable[Tokens], question: Tokens | None = None) -> Passage:
        return Passage(tuple(map(capitalised, told)), question or self.passage.question)


class Augmentation:
    """Its names, nouns and verbs are those of the training stories."""

    def __init__(self, readings: Mapping[Passage, Sequence[Part]]) -> None:
        self._readings = readings
        stories = [_Retelling(*reading) for reading in readings.items()]
        told = [sentence for passage in readings for sentence in passage.told]
        called = {each.holder: each.pronoun for each in stories if each.pronoun and each.people == [each.holder]}
        self._pronouns = {name: pronoun for name, pronoun in called.items() if name}
        self._nouns = sorted({noun for sentence in told for noun in _counted(sentence)})
        self._amounts = map(Fraction, count(10**12))
        self._strays = [
            (self._distractor(story.passage.told[i], story), story.people)
            for story in stories
            for i in story.telling(*Part)
            if _counted(story.passage.told[i])
        ]
        self._stray_updates = [
            each[1:]
            for each, people in self._strays
            if (each[0] in people or lower(each[0]) in _FORMS) and numbers_in(each)[0].part in _UPDATES
            if isinstance(each[2], Number)
        ]
        self._random = Random()
        self._weights: dict[Callable[[_Retelling], Passage | None], float] = {
            self._stray_sentence: 1.5,
            self._stray_update: 4,
            self._another_thing: 4.5,
            self._another_person: 5,
            self._transfer: 30,
            self._made_a_transfer: 8,
            self._exchange: 12,
            self._numeral: 3,
            self._several: 1.5,
            self._in_parts: 3.5,
            self._shared: 2,
            self._unknown_told: 2,
            self._restated: 1.2,
            self._out_of_order: 3,
        }

    def __call__(self, passage: Passage, random: Random) -> Passage:
        self._random, parts = random, self._readings[passage]
        passage = self._reworded(_Retelling(passage, parts))
        draw = random.random()
        ways = dict(self._weights)
        for _ in range((draw > _UNCHANGED_SHARE) + (draw > 1 - _TWICE_SHARE)):
            story = _Retelling(passage, parts)
            for way in random.choices(list(ways), list(ways.values()), k=_TRIES):
                if retold := way(story):
                    passage = retold
                    # What changes who is in the story must come first, while its people are still the original's.
                    for each in way, self._transfer, self._made_a_transfer, self._another_person, self._shared:
                        ways.pop(each, None)
                    break
        return self._conditional(_Retelling(passage, parts)) if random.random() < _CONDITIONAL_SHARE else passage

    def _conditional(self, story: _Retelling) -> Passage:
        """The last sentence joins the question: "If she lost 2, how many are left?"."""
        told, question = story.passage.told, story.passage.question
        if len(told) < 2 or lower(question[0]) != "how" or "if" in story.words:
            return story.passage
        condition, how = _uncapitalised(told[-1], story)[:-1], self._random.choice([(",", "how"), ("How",)])
        return story.retold(told[:-1], ("If", *condition, *how, *question[1:]))

    def _reworded(self, story: _Retelling) -> Passage:
        """Training has "more" only in gains, but "ate 2, then ate 3 more" is a loss."""
        told = list(story.passage.told)
        for i in story.telling(*_UPDATES):
            [number] = numbers_in(told[i])
            at, draw = told[i].index(number), self._random.random()
            before, after = told[i][:at], told[i][at + 1 :]
            if story.part(number) == Part.INCREASE and after[:1] == ("more",) and draw < _REWORDED_SHARE:
                told[i] = (*before, number, *after[1:])
            elif story.part(number) == Part.DECREASE and before and _is_common(before[-1]) and draw < _REWORDED_SHARE:
                told[i] = (*before, *self._random.choice([(number, "more")] * 2 + [("another", number)]), *after)
        return story.retold(told)

    # Distractors.

    def _stray_update(self, story: _Retelling) -> Passage | None:
        """The holder also gains or loses another thing, so each verb must be read for itself."""
        told = list(story.passage.told)
        own = self._own_updates(story)
        if not own or not self._stray_updates:
            return None
        stray = _in_person(self._random.choice(self._stray_updates), story.pronoun)
        if _counted(stray)[0] in story.words or self._is_money(story, stray):
            return None
        subject, *update = told[own[0]]
        # "She sold 3 hats and lost 2" would be of hats.
        first, second = self._random.sample([update, list(stray)], 2) if _counted(tuple(update)) else (update, stray)
        if self._random.random() < 0.35:
            again = (*self._random.choice([(), ("then",)]), *_uncapitalised((subject,), story))
            told[own[0] : own[0] + 1] = (subject, *first), (*again, *second)
        else:
            told[own[0]] = (subject, *first[:-1], *self._random.choice(phrases.JOINS), *second)
        return story.retold(told)

    def _stray_sentence(self, story: _Retelling) -> Passage | None:
        """A sentence of another story, about another thing, and often about this story's person."""
        if not self._strays:
            return None
        sentence, people = self._random.choice(self._strays)
        if _counted(sentence)[0] in story.words or self._is_money(story, sentence):
            return None
        if story.holder and people:
            sentence = _swapped(sentence, {people[0]: story.holder})
        return self._inserted(story, _in_person(sentence, story.pronoun))

    def _another_thing(self, story: _Retelling) -> Passage | None:
        """Each "5 pears" becomes "5 pears and 8 hats" or "5 red pears and 8 green pears", or is told again of hats."""
        if not story.things or not self._nouns or (noun := self._random.choice(self._nouns)) in story.words:
            return None
        things, (mine, theirs) = story.things, self._random.sample(phrases.KINDS, 2)
        if {mine, theirs} & story.words or any(map(_kinds, story.passage.sentences)):
            return None
        own, other = ((mine, things), (theirs, things)) if self._random.random() < 0.4 else ((things,), (noun,))
        told: list[Tokens] = []
        for sentence in story.passage.told:
            mended, draw = _swapped(sentence, {things: own}), self._random.random()
            at = next((i for i in range(len(sentence)) if _counted(sentence[i : i + 2]) == [things]), None)
            if at is None or draw < 0.2:
                told.append(mended)
            elif draw < 0.45 and len(numbers_in(sentence)) == 1:
                told += self._random.sample([mended, self._distractor(_swapped(sentence, {things: other}), story)], 2)
            else:
                copy = self._distractor(sentence[at : at + 1], story)
                first, second = self._random.sample([(sentence[at], *own), (*copy, *other)], 2)
                before, after = (_swapped(side, {things: own}) for side in (sentence[:at], sentence[at + 2 :]))
                told.append((*before, *first, "and", *second, *after))
        return story.retold(told, _swapped(story.passage.question, {things: own}))

    def _another_person(self, story: _Retelling) -> Passage | None:
        """Someone else has the same things, and maybe gains or loses some, as well as the holder or in their place."""
        other = self._stranger(story)
        if not story.holder or not other or numbers_in(story.passage.question):
            return None
        holder, theirs = story.holder, self._pronouns[other]
        own = list(story.passage.told)
        copy = [self._distractor(_in_person(_swapped(each, {holder: other}), theirs)) for each in own]
        question = _named(story.passage.question, holder)
        draw = self._random.random()
        if draw < 0.3:
            first, second = self._random.sample([own, copy[: self._random.randint(1, len(copy))]], 2)
            return story.retold([*first, *second], question)
        is_personal = [_mentions(each, holder) for each in own]
        # Where both people go by one pronoun, only a name tells them apart.
        if (story.pronoun or self._pronouns.get(holder, theirs)) == theirs or self._random.random() < 0.3:
            own, copy = [_named(each, holder) for each in own], [_named(each, other) for each in copy]
        else:
            mine = "he" if theirs == "she" else "she"
            own[1:] = [_unnamed(each, holder, mine) for each in own[1:]]
            copy[1:] = [_unnamed(each, other, theirs) for each in copy[1:]]
        if draw < 0.42 and len(own) == 2 and all(is_personal) and story.parts[-1] == Part.END:
            return story.retold([*self._openings(own[0], copy[0], other), copy[1]], question)
        told = self._openings(own[0], copy[0], other)
        for i in range(1, len(own)):
            has_copy = is_personal[i] and numbers_in(own[i]) and self._random.random() < 0.6
            told += self._random.sample([own[i], copy[i]], 2) if has_copy else [own[i]]
        return story.retold(told, question) if all(is_personal[1:]) else None

    def _transfer(self, story: _Retelling) -> Passage | None:
        """The other party to a transfer has things too, and the question may be about them."""
        holder, told = story.holder, story.passage.told
        if not holder or len(story.people) != 2 or story.telling(Part.START) != [0] or len(told) < 2:
            return None
        (party,) = (name for name in story.people if name != holder)
        other = self._stranger(story)
        dealing = [i for i in story.telling(*_UPDATES) if party in told[i]]
        if not other or party in told[0] or not dealing or not _mentions(told[dealing[0]], holder):
            return None
        opening, *rest = (_swapped(each, {party: other}) for each in told)
        theirs, mine = self._pronouns[other], story.pronoun or self._pronouns.get(holder)
        rest = [_named(each, holder) for each in rest]
        if mine and mine != theirs:
            for name, pronoun in self._random.sample([(holder, mine), (other, theirs)], self._random.randint(0, 2)):
                rest = [_unnamed(each, name, pronoun) for each in rest]
        copy, question = _in_person(_swapped(opening, {holder: other}), theirs), _named(story.passage.question, holder)
        if len(rest) == 1 and story.parts[-1] == Part.END and self._random.random() < 0.65:
            mirrored = tuple(replace(each, mirrored=True) if isinstance(each, Number) else each for each in rest[0])
            is_alone = self._random.random() < 0.5 and holder in mirrored
            openings = [copy] if is_alone else self._openings(self._distractor(opening), copy, other)
            return story.retold([*openings, mirrored], _in_person(_swapped(question, {holder: other}), theirs))
        return story.retold([*self._openings(opening, self._distractor(copy), other), *rest], question)

    def _made_a_transfer(self, story: _Retelling) -> Passage | None:
        """Whatever the verb, a gain may be "from Bo" and a loss "to Bo", and then it is the reverse for Bo."""
        party, told = self._stranger(story), list(story.passage.told)
        own = self._own_updates(story)
        if not party or not own or story.people != [story.holder]:
            return None
        subject, verb, number, *rest = told[own[0]]
        if not isinstance(number, Number) or not _is_common(verb):
            return None
        is_gain = story.part(number) == Part.INCREASE
        counted = takewhile(lambda token: token in ("more", story.things), rest)
        told[own[0]] = (subject, verb, number, *counted, "from" if is_gain else "to", party, ".")
        return self._transfer(_Retelling(story.retold(told), story.parts))

    def _exchange(self, story: _Retelling) -> Passage | None:
        """Money goes the other way than what it pays for: "spent 5 dollars" becomes "got hats for 5 dollars"."""
        told, own = list(story.passage.told), self._own_updates(story)
        if not own or not story.words & {"dollars", "$"}:
            return None
        [number] = numbers_in(told[own[0]])
        opposite = [each for each in self._stray_updates if numbers_in(each)[0].part != story.part(number)]
        if not opposite or (noun := self._random.choice(self._nouns)) in story.words:
            return None
        things: list[Tokens] = [("a", noun.removesuffix("s")), ("some", noun), (self._new(), noun)]
        thing = self._random.choice(things)
        prices: list[Tokens] = [("$", number), (number, "dollars")]
        price = self._random.choice(prices)
        told[own[0]] = (told[own[0]][0], self._random.choice(opposite)[0], *thing, "for", *price, ".")
        return story.retold(told)

    @staticmethod
    def _own_updates(story: _Retelling) -> list[int]:
        """Give the sentences that open with the holder, and tell of an update."""
        told = story.passage.told
        sentences = [i for i in story.telling(*_UPDATES) if len(told[i]) > 3]
        return [i for i in sentences if told[i][0] == story.holder or lower(told[i][0]) in _FORMS]

    def _numeral(self, story: _Retelling) -> Passage | None:
        """An age, a date, a length of time or a label."""
        told, draw = list(story.passage.told), self._random.random()
        if not told:
            return None
        i = self._random.randrange(len(told))
        sentence = told[i]
        if draw < 0.35:
            phrase = self._filled(phrases.SENTENCES, story)
            return self._inserted(story, (*phrase, ".")) if phrase else None
        if draw < 0.6:
            phrase = self._filled(phrases.OPENINGS, story)
            told[i] = (*phrase, *_uncapitalised(sentence, story))
        elif draw < 0.85:
            phrase = self._filled(phrases.CLOSINGS, story)
            told[i] = (*sentence[:-1], *phrase, sentence[-1])
        else:
            phrase = self._filled(phrases.AFTER_A_NAME, story) if sentence[0] in story.people else ()
            told[i] = (sentence[0], *phrase, *sentence[1:])
        return story.retold(told) if phrase else None

    def _several(self, story: _Retelling) -> Passage | None:
        """Of something that is not asked about, "a hat" becomes "4 hats"."""
        told = list(story.passage.told)
        for i, sentence in enumerate(told):
            for at in range(2, len(sentence) - 2):
                article, noun, after = map(lower, sentence[at : at + 3])
                is_alone = (
                    after in (".", ",", "for", "and") and _is_common(sentence[at + 1]) and noun[-1] not in "hsxyz"
                )
                if article in ("a", "an") and is_alone and not {noun, f"{noun}s"} & set(story.passage.question):
                    told[i] = (*sentence[:at], self._new(), f"{noun}s", *sentence[at + 2 :])
                    return story.retold(told)
        return None

    def _restated(self, story: _Retelling) -> Passage | None:
        told = list(story.passage.told)
        if story.telling(Part.START) != [0] or not story.things:
            return None
        amount = numbers_in(told[0])[0].amount
        if story.telling(Part.DECREASE) == [1] and self._random.random() < 0.5:
            phrase = self._filled(phrases.PARTITIVES, story, amount)
            told[1] = (*phrase, *_uncapitalised(told[1], story))
        else:
            phrase = self._filled(phrases.RESTATEMENTS, story, amount)
            told.insert(1, (*phrase, "."))
        return story.retold(told) if phrase else None

    # With distractors alone, the encoder learns that exactly two numbers count. In these, more do.

    def _in_parts(self, story: _Retelling) -> Passage | None:
        """A start or an end of "9 pears" becomes "5 red pears and 4 green pears"."""
        told = list(story.passage.told)
        if any(map(_kinds, story.passage.sentences)):
            return None
        for i, sentence in enumerate(told):
            for at, number in enumerate(sentence):
                if isinstance(number, Number) and story.part(number) in _STATES and _counted(sentence[at : at + 2]):
                    *kinds, last = self._random.sample(phrases.KINDS, self._random.choice((2, 2, 3)))
                    noun = sentence[at + 1]
                    listed = [token for kind in kinds for token in (self._new(number.position), kind, noun, ",")]
                    told[i] = (*sentence[:at], *listed[:-1], "and", number, last, *sentence[at + 1 :])
                    return None if {*kinds, last} & story.words else story.retold(told)
        return None

    def _shared(self, story: _Retelling) -> Passage | None:
        """Two people start with some each, and the question is about what they have between them."""
        holder, other, told = story.holder, self._stranger(story), story.passage.told
        if not holder or not other or story.people != [holder] or story.telling(Part.START) != [0]:
            return None
        if any(lower(token) in ("him", "his", "her") for sentence in story.passage.sentences for token in sentence):
            return None
        (number,) = numbers_in(told[0])
        copy = tuple(self._new(number.position) if each == number else each for each in told[0])
        plural = {holder: "they", "he": "they", "she": "they", "He": "they", "She": "they", "does": "do", "has": "have"}
        *rest, question = (_swapped(each, plural) for each in story.passage.sentences[1:])
        if "they" not in question or any(a == "they" and b == "'s" for each in rest for a, b in pairwise(each)):
            return None
        return story.retold([*self._openings(told[0], _swapped(copy, {holder: other}), other), *rest], question)

    def _unknown_told(self, story: _Retelling) -> Passage | None:
        """The amount asked for is told too: "some" becomes a number, or the total follows the update."""
        told, asked = list(story.passage.told), len(story.parts) - 1
        vague = [(i, at) for i, each in enumerate(told) for at, token in enumerate(each) if lower(token) == "some"]
        if story.parts[-1] != Part.END and len(vague) == 1:
            [(i, at)] = vague
            told[i] = (*told[i][:at], self._new(asked), *told[i][at + 1 :])
            return story.retold(told)
        if story.parts[-1] != Part.END or len(told) - 1 not in story.telling(*_UPDATES):
            return None
        phrase = self._filled(phrases.TOTALS, story, position=asked)
        return story.retold([*told[:-1], (*told[-1][:-1], *phrase, ".")]) if phrase else None

    def _out_of_order(self, story: _Retelling) -> Passage | None:
        """The start is told last, or the end first, with a word that says so."""
        told = list(story.passage.told)
        if story.holder:
            told = [_named(sentence, story.holder) for sentence in told]
        if len(told) > 1 and story.telling(Part.END) == [len(told) - 1] and self._random.random() < 0.5:
            end = told.pop()
            is_marked = {"now", "left", "still"} & set(map(lower, end))
            told.insert(0, end if is_marked else (*end[:-1], *self._random.choice(phrases.AT_THE_END), "."))
        elif len(told) > 1 and story.telling(Part.START) == [0]:
            start, marker = told.pop(0), self._random.choice(phrases.AT_THE_START)
            marked = (*start[:-1], *marker, "."), (*marker, *_uncapitalised(start, story))
            told.append(self._random.choice(marked))
        else:
            return None
        if story.holder and story.pronoun:
            told[1:] = [_unnamed(sentence, story.holder, story.pronoun) for sentence in told[1:]]
        return story.retold(told)

    def _new(self, position: int | None = None) -> Number:
        return Number(next(self._amounts), position)

    def _distractor(self, sentence: Tokens, source: _Retelling | None = None) -> Tokens:
        return tuple(
            replace(self._new(), part=source.part(token) if source and not token.mirrored else None)
            if isinstance(token, Number)
            else token
            for token in sentence
        )

    def _stranger(self, story: _Retelling) -> str | None:
        return self._random.choice([name for name in self._pronouns if name.lower() not in story.words] or [None])

    def _openings(self, own: Tokens, theirs: Tokens, other: str) -> list[Tokens]:
        """Tell what two people have, in either order, and in one sentence or two."""
        if theirs[0] == other and self._random.random() < 0.25:
            theirs = (self._random.choice(("a", "the")), self._random.choice(_RELATIONS), *theirs)
        first, second = (own, theirs) if self._random.random() < 0.6 else (theirs, own)
        return [first, second] if self._random.random() < 0.6 else [(*first[:-1], "and", *second)]

    def _inserted(self, story: _Retelling, sentence: Tokens) -> Passage:
        told = story.passage.told
        # "She lost 2" leans on the sentence before it, and must stay next to that.
        leaning = [i for i, each in enumerate(told) if numbers_in(each) and not _counted(each)]
        first = max(leaning, default=0) + 1 if _counted(sentence) else 1
        at = self._random.choice([0, *range(first, len(told) + 1)])
        return story.retold([*told[:at], sentence, *told[at:]])

    def _filled(
        self,
        choices: Sequence[PhraseTemplate],
        story: _Retelling,
        amount: Fraction = Fraction(0),
        position: int | None = None,
    ) -> Tokens:
        """Give a phrase with its gaps filled, or nothing if it does not suit the story."""
        phrase = self._random.choice(choices)
        gaps: dict[str, Token | None] = {
            "WHO": story.holder,
            "THINGS": story.things,
            "#": self._new(position),
            "=": Number(amount),
        }
        units = {b for a, b in pairwise(phrase) if a == "#" and looks_plural(lower(b))}
        if units & story.words or self._is_money(story, phrase):
            return ()
        filled = [gaps.get(token, token) for token in phrase]
        return () if None in filled else tuple(filter(None, filled))

    @staticmethod
    def _is_money(story: _Retelling, added: Tokens) -> bool:
        """Money goes by many words, so a sum that is added to a story of money may well count."""
        money = CURRENCIES | {"money", "dollars", "cents", "much"}
        return bool(money & story.words and money & set(added))


def _is_common(token: Token) -> bool:
    return isinstance(token, str) and token.isalpha() and token.islower() and token not in FUNCTION_WORDS


def _counted(sentence: Tokens) -> list[str]:
    """Find "pears" in "5 pears"."""
    nouns = (lower(b) for a, b in pairwise(sentence) if isinstance(a, Number) and _is_common(b))
    return list(filter(looks_plural, nouns))


def _kinds(sentence: Tokens) -> list[str]:
    """Find "red" in "5 red pears"."""
    triples = zip(sentence, sentence[1:], sentence[2:], strict=False)
    return [lower(b) for a, b, c in triples if _is_common(b) and not looks_plural(lower(b)) and _counted((a, c))]


def _swapped(sentence: Tokens, swaps: Mapping[str, str | tuple[str, ...]]) -> Tokens:
    swapped = (swaps.get(token, token) if isinstance(token, str) else token for token in sentence)
    return tuple(token for each in swapped for token in (each if isinstance(each, tuple) else (each,)))


def _mentions(sentence: Tokens, name: str) -> bool:
    return name in sentence or any(lower(token) in _PRONOUNS for token in sentence)


def _cases(sentence: Tokens) -> Iterator[int | None]:
    """Give for each pronoun its place in `_FORMS`: a subject, an object or a possessive."""
    for token, after in pairwise((*sentence, ".")):
        word = lower(token)
        is_possessive = word == "his" or (word == "her" and _is_common(after))
        yield None if word not in _PRONOUNS else 2 if is_possessive else int(word not in _FORMS)


def _in_person(sentence: Tokens, pronoun: str | None) -> Tokens:
    """Turn every "he" into "she", or the reverse."""
    cases = zip(sentence, _cases(sentence), strict=True)
    return tuple(token if case is None or pronoun is None else _FORMS[pronoun][case] for token, case in cases)


def _named(sentence: Tokens, name: str) -> Tokens:
    """Put a name in place of a sentence's first pronoun, unless it has that name already."""
    at, case = next(((i, case) for i, case in enumerate(_cases(sentence)) if case is not None), (None, None))
    if at is None or name in sentence:
        return sentence
    return (*sentence[:at], name, *(("'s",) if case == 2 else ()), *sentence[at + 1 :])


def _unnamed(sentence: Tokens, name: str, pronoun: str) -> Tokens:
    """Put a pronoun in place of a name's first use."""
    if name not in sentence:
        return sentence
    at = sentence.index(name)
    is_possessive = sentence[at + 1 : at + 2] == ("'s",)
    before, after = lower(sentence[at - 1]) if at else "", "".join(map(lower, sentence[at + 1 : at + 2]))
    is_object = before in ("to", "from", "with", "for") or after in {"#", "some", "a", "another", ".", "?", *CURRENCIES}
    form = _FORMS[pronoun][2 if is_possessive else int(is_object)]
    return (*sentence[:at], form, *sentence[at + 1 + is_possessive :])


def _uncapitalised(sentence: Tokens, story: _Retelling) -> Tokens:
    first, *rest = sentence
    return (first.lower() if isinstance(first, str) and first not in story.people else first, *rest)
