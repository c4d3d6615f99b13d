"""Retell a training story so that the encoder must attend to who has what, and cannot go by order or by counting.

A retelling still takes one operation. Each of its numbers is tied to one of the original's, or is known to be a
distractor, so the original's answer still supervises it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count, pairwise, takewhile
from random import Random

from compgen_scl.tasks.wps.language.function_words import (
    DEMONSTRATIVES,
    FUNCTION_WORDS,
    OBJECT_PRONOUNS,
    POSSESSIVES,
    RELATIONS,
    SUBJECT_PRONOUNS,
    looks_plural,
)
from compgen_scl.tasks.wps.language.stems import stem_of
from compgen_scl.tasks.wps.language.tokens import CURRENCIES
from compgen_scl.tasks.wps.story_reader import phrases
from compgen_scl.tasks.wps.story_reader.beliefs import SOURCES, UPDATES, Part
from compgen_scl.tasks.wps.story_reader.cues import Cue, counted_noun, cues_of
from compgen_scl.tasks.wps.story_reader.passage import Number, Passage, Token, Tokens, clause_around, lower, numbers_in
from compgen_scl.tasks.wps.story_reader.retelling import (
    PRONOUN_FORMS,
    Original,
    Retelling,
    counted_nouns,
    form_of,
    in_person,
    is_common_word,
    kind_words,
    mentions_person,
    uncapitalised,
    with_name,
    with_pronoun,
    with_swaps,
)

PhraseTemplate = tuple[str, ...]
_Ways = dict[Callable[[Retelling], Passage | None], float]
"""Ways to retell, with their weights. One that does not suit a story gives None."""

_RELATIONS = sorted(RELATIONS)
_SHARES_OF_CHANGES, _SHARES_OF_OTHERS = (0.08, 0.4), (0.35, 0.15)
"""How often a story is left as it is, and how often it is retold in two ways at once."""
_REWORDED_SHARE, _CONDITIONAL_SHARE, _IN_PARTS_SHARE = 0.25, 0.15, 0.2
_TRIES = 8
_OPPOSITES = {"more": ("fewer", "less"), "fewer": ("more",), "less": ("more",)}
_LEANING = SUBJECT_PRONOUNS | OBJECT_PRONOUNS | POSSESSIVES | DEMONSTRATIVES | {"then", "later", "also", "now"}
"""A sentence with one of these words refers back to an earlier one."""


class Augmentation:
    """Its names, nouns and verbs are those of the training stories."""

    def __init__(self, originals: Sequence[Original]) -> None:
        self._originals = {original.passage: original for original in originals}
        stories = [Retelling(*each) for each in self._originals.items()]
        told = [sentence for passage in self._originals for sentence in passage.told]
        called = {each.holder: each.pronoun for each in stories if each.pronoun and each.people == [each.holder]}
        self._pronouns = {name: pronoun for name, pronoun in called.items() if name}
        self._nouns = sorted({noun for sentence in told for noun in counted_nouns(sentence)})
        self._following = defaultdict(list)
        for before, word in dict.fromkeys(pair for sentence in told for pair in pairwise(sentence)):
            if isinstance(word, str) and word.isalpha() and lower(word) not in FUNCTION_WORDS:
                self._following[lower(before), form_of(word)].append(word)
        self._amounts = map(Fraction, count(10**12))
        self._strays = [
            (self._distractor(sentence, story), story.people)
            for story in stories
            for sentence in dict.fromkeys(story.passage.told[i] for i in story.telling(*Part))
            if counted_nouns(sentence)
        ]
        self._stray_updates = [
            each[1:]
            for each, people in self._strays
            if (each[0] in people or lower(each[0]) in PRONOUN_FORMS) and numbers_in(each)[0].part in UPDATES
            if isinstance(each[2], Number) and not each[2].is_rate
        ]
        self._random = Random()
        self._for_changes: _Ways = {
            self._stray_sentence: 1.5,
            self._stray_update: 4,
            self._another_thing: 4.5,
            self._another_person: 5,
            self._transfer: 30,
            self._made_a_transfer: 8,
            self._exchange: 12,
            self._numeral: 3,
            self._several: 1.5,
            self._twin: 4,
            self._unknown_told: 2,
            self._restated: 1.2,
            self._out_of_order: 3,
        }
        self._for_others: _Ways = {
            self._twin: 6,
            self._strangers_update: 6,
            self._stray_sentence: 2,
            self._another_thing: 3,
            self._numeral: 1.5,
            self._turned_round: 12,
            self._exchanged_sentences: 4,
            self._asked_vaguely: 12,
        }

    def __call__(self, passage: Passage, random: Random) -> Passage:
        self._random, original = random, self._originals[passage]
        # This makes a story with no update, which the other ways could not retell.
        is_split = original.is_change and random.random() < _IN_PARTS_SHARE
        if is_split and (in_parts := self._in_two_parts(Retelling(passage, original))):
            return in_parts
        if original.is_change:
            passage = self._reworded(Retelling(passage, original))
        draw = random.random()
        ways = dict(self._for_changes if original.is_change else self._for_others)
        unchanged, twice = _SHARES_OF_CHANGES if original.is_change else _SHARES_OF_OTHERS
        for _ in range((draw > unchanged) + (draw > 1 - twice)):
            story = Retelling(passage, original)
            for way in random.choices(list(ways), list(ways.values()), k=_TRIES):
                if retold := way(story):
                    passage = retold
                    # What changes who is in the story must come first, while its people are still the original's.
                    for each in way, self._transfer, self._made_a_transfer, self._another_person:
                        ways.pop(each, None)
                    break
        return self._conditional(Retelling(passage, original)) if random.random() < _CONDITIONAL_SHARE else passage

    def _conditional(self, story: Retelling) -> Passage:
        """The last sentence joins the question: "If she lost 2, how many are left?"."""
        told, question = story.passage.told, story.passage.question
        if len(told) < 2 or numbers_in(question) or lower(question[0]) != "how" or "if" in story.words:
            return story.passage
        condition, how = uncapitalised(told[-1], story)[:-1], self._random.choice([(",", "how"), ("How",)])
        return story.retold(told[:-1], ("If", *condition, *how, *question[1:]))

    def _reworded(self, story: Retelling) -> Passage:
        """Training has "more" only in gains, but "ate 2, then ate 3 more" is a loss."""
        told = list(story.passage.told)
        for i in story.telling(*UPDATES):
            [number] = numbers_in(told[i])
            at, draw = told[i].index(number), self._random.random()
            before, after = told[i][:at], told[i][at + 1 :]
            if story.part(number) == Part.INCREASE and after[:1] == ("more",) and draw < _REWORDED_SHARE:
                told[i] = (*before, number, *after[1:])
            elif (
                story.part(number) == Part.DECREASE and before and is_common_word(before[-1]) and draw < _REWORDED_SHARE
            ):
                told[i] = (*before, *self._random.choice([(number, "more")] * 2 + [("another", number)]), *after)
        return story.retold(told)

    # Distractors.

    def _stray_update(self, story: Retelling) -> Passage | None:
        """The holder also gains or loses another thing, so each verb must be read for itself."""
        told = list(story.passage.told)
        own = self._own_updates(story)
        if not own or not self._stray_updates:
            return None
        stray = in_person(self._random.choice(self._stray_updates), story.pronoun)
        if counted_nouns(stray)[0] in story.words or self._is_money(story, stray):
            return None
        subject, *update = told[own[0]]
        # "She sold 3 hats and lost 2" would be of hats.
        first, second = (
            self._random.sample([update, list(stray)], 2) if counted_nouns(tuple(update)) else (update, stray)
        )
        if self._random.random() < 0.35:
            again = (*self._random.choice([(), ("then",)]), *uncapitalised((subject,), story))
            told[own[0] : own[0] + 1] = (subject, *first), (*again, *second)
        else:
            told[own[0]] = (subject, *first[:-1], *self._random.choice(phrases.JOINS), *second)
        return story.retold(told)

    def _stray_sentence(self, story: Retelling) -> Passage | None:
        """A sentence of another story, about another thing, and often about this story's person."""
        if not self._strays:
            return None
        sentence, people = self._random.choice(self._strays)
        if stem_of(counted_nouns(sentence)[0]) in map(stem_of, story.words) or self._is_money(story, sentence):
            return None
        if story.holder and people:
            sentence = with_swaps(sentence, {people[0]: story.holder})
        return self._inserted(story, in_person(sentence, story.pronoun))

    def _twin(self, story: Retelling) -> Passage | None:
        """A clause that the question picks out by one word is told again with another: of Friday, or of Bo."""
        told, cues = list(story.passage.told), cues_of(story.passage)
        sites = [
            (i, at, token)
            for i, sentence in enumerate(told)
            for at, token in enumerate(sentence)
            if isinstance(token, Number) and token.position is not None and story.part(token) != Part.UNRELATED
            if len(cues.keys[token]) == 1
            if cues.keys[token] <= {stem_of(lower(word)) for word in clause_around(sentence, at)}
        ]
        # Unless the question picks out both of its numbers, it may well mean the twin too.
        if len(sites) < 2 or cues.comparisons:
            return None
        i, at, number = self._random.choice(sites)
        sentence, clause = told[i], clause_around(told[i], at)
        start = at - clause.index(number)
        stop, keys = start + len(clause), cues.keys[number]
        key = next(j for j in range(start, stop) if stem_of(lower(sentence[j])) in keys)
        is_whole = start == 0 and stop == len(sentence) - 1
        start = start if is_whole or key < at else at - (sentence[at - 1] in CURRENCIES)
        pool = self._following[lower(sentence[key - 1]) if key else ".", form_of(str(sentence[key]))]
        other = self._stranger(story) if sentence[key] in story.people else self._random.choice(pool or [None])
        if not other or stem_of(other) in map(stem_of, story.words) or numbers_in(sentence[stop : stop + 1]):
            return None
        twin = self._distractor((*sentence[start:key], other, *sentence[key + 1 : stop]), story)
        first, second = self._random.sample([sentence[start:stop], twin], 2)
        joint = "." if is_whole else self._random.choice([",", "and"])
        joined = (*sentence[:start], *first, joint, *second, *sentence[stop:])
        told[i : i + 1] = [(*first, "."), (*second, ".")] if is_whole else [joined]
        return story.retold(told)

    def _strangers_update(self, story: Retelling) -> Passage | None:
        """Beside "3 bags of 8 nuts", someone else gains or loses nuts or bags, which are a total or a count."""
        nouns = {
            noun: number.position in story.original.rates | story.original.totals
            for sentence in story.passage.sentences
            for at, number in enumerate(sentence)
            if isinstance(number, Number) and story.part(number) != Part.UNRELATED
            if (noun := counted_noun(sentence[at + 1 :]))
        }
        stranger, asked = self._stranger(story), story.passage.question
        is_personal = story.holder or story.pronoun or any(name in asked for name in story.people)
        if not (story.original.is_product and nouns and stranger and is_personal and self._stray_updates):
            return None
        noun, is_total = self._random.choice(list(nouns.items()))
        verb, number, *_ = self._random.choice(self._stray_updates)
        assert isinstance(number, Number)
        update = (stranger, verb, replace(self._new(), part=number.part, is_total=is_total), noun, ".")
        told = story.passage.told
        if story.holder:
            asked = with_name(asked, story.holder)
        return story.retold(self._random.choice([[*told, update], [update, *told]]), asked)

    def _another_thing(self, story: Retelling) -> Passage | None:
        """Each "5 pears" becomes "5 pears and 8 hats" or "5 red pears and 8 green pears", or is told again of hats."""
        if not story.things or not self._nouns or (noun := self._random.choice(self._nouns)) in story.words:
            return None
        things, (mine, theirs) = story.things, self._random.sample(phrases.KINDS, 2)
        if {mine, theirs} & story.words or any(map(kind_words, story.passage.sentences)):
            return None
        own, other = ((mine, things), (theirs, things)) if self._random.random() < 0.4 else ((things,), (noun,))
        told: list[Tokens] = []
        for sentence in story.passage.told:
            mended, draw = with_swaps(sentence, {things: own}), self._random.random()
            at = next((i for i in range(len(sentence)) if counted_nouns(sentence[i : i + 2]) == [things]), None)
            if at is None or draw < 0.2:
                told.append(mended)
            elif draw < 0.45 and len(numbers_in(sentence)) == 1:
                told += self._random.sample([mended, self._distractor(with_swaps(sentence, {things: other}), story)], 2)
            else:
                copy = self._distractor(sentence[at : at + 1], story)
                first, second = self._random.sample([(sentence[at], *own), (*copy, *other)], 2)
                before, after = (with_swaps(side, {things: own}) for side in (sentence[:at], sentence[at + 2 :]))
                told.append((*before, *first, "and", *second, *after))
        return story.retold(told, with_swaps(story.passage.question, {things: own}))

    def _another_person(self, story: Retelling) -> Passage | None:
        """Someone else has the same things, and maybe gains or loses some, as well as the holder or in their place."""
        other = self._stranger(story)
        if not story.holder or not other or numbers_in(story.passage.question):
            return None
        holder, theirs = story.holder, self._pronouns[other]
        own = list(story.passage.told)
        copy = [self._distractor(in_person(with_swaps(each, {holder: other}), theirs)) for each in own]
        question = with_name(story.passage.question, holder)
        draw = self._random.random()
        if draw < 0.3:
            first, second = self._random.sample([own, copy[: self._random.randint(1, len(copy))]], 2)
            return story.retold([*first, *second], question)
        is_personal = [mentions_person(each, holder) for each in own]
        # Where both people go by one pronoun, only a name tells them apart.
        if (story.pronoun or self._pronouns.get(holder, theirs)) == theirs or self._random.random() < 0.3:
            own, copy = [with_name(each, holder) for each in own], [with_name(each, other) for each in copy]
        else:
            mine = "he" if theirs == "she" else "she"
            own[1:] = [with_pronoun(each, holder, mine) for each in own[1:]]
            copy[1:] = [with_pronoun(each, other, theirs) for each in copy[1:]]
        if draw < 0.42 and len(own) == 2 and all(is_personal) and story.parts[-1] == Part.END:
            return story.retold([*self._openings(own[0], copy[0], other), copy[1]], question)
        told = self._openings(own[0], copy[0], other)
        for i in range(1, len(own)):
            has_copy = is_personal[i] and numbers_in(own[i]) and self._random.random() < 0.6
            told += self._random.sample([own[i], copy[i]], 2) if has_copy else [own[i]]
        return story.retold(told, question) if all(is_personal[1:]) else None

    def _transfer(self, story: Retelling) -> Passage | None:
        """The other party to a transfer has things too, and the question may be about them."""
        holder, told = story.holder, story.passage.told
        if not holder or len(story.people) != 2 or story.telling(Part.START) != [0] or len(told) < 2:
            return None
        (party,) = (name for name in story.people if name != holder)
        other = self._stranger(story)
        dealing = [i for i in story.telling(*UPDATES) if party in told[i]]
        if not other or party in told[0] or not dealing or not mentions_person(told[dealing[0]], holder):
            return None
        opening, *rest = (with_swaps(each, {party: other}) for each in told)
        theirs, mine = self._pronouns[other], story.pronoun or self._pronouns.get(holder)
        rest = [with_name(each, holder) for each in rest]
        if mine and mine != theirs:
            for name, pronoun in self._random.sample([(holder, mine), (other, theirs)], self._random.randint(0, 2)):
                rest = [with_pronoun(each, name, pronoun) for each in rest]
        copy, question = (
            in_person(with_swaps(opening, {holder: other}), theirs),
            with_name(story.passage.question, holder),
        )
        if len(rest) == 1 and story.parts[-1] == Part.END and self._random.random() < 0.65:
            mirrored = tuple(_mirrored(each) if isinstance(each, Number) else each for each in rest[0])
            is_alone = self._random.random() < 0.5 and holder in mirrored
            openings = [copy] if is_alone else self._openings(self._distractor(opening), copy, other)
            return story.retold([*openings, mirrored], in_person(with_swaps(question, {holder: other}), theirs))
        return story.retold([*self._openings(opening, self._distractor(copy), other), *rest], question)

    def _made_a_transfer(self, story: Retelling) -> Passage | None:
        """Whatever the verb, a gain may be "from Bo" and a loss "to Bo", and then it is the reverse for Bo."""
        party, told = self._stranger(story), list(story.passage.told)
        own = self._own_updates(story)
        if not party or not own or story.people != [story.holder]:
            return None
        subject, verb, number, *rest = told[own[0]]
        if not isinstance(number, Number) or not is_common_word(verb):
            return None
        is_gain = story.part(number) == Part.INCREASE
        counted = takewhile(lambda token: token in ("more", story.things), rest)
        told[own[0]] = (subject, verb, number, *counted, "from" if is_gain else "to", party, ".")
        return self._transfer(Retelling(story.retold(told), story.original))

    def _exchange(self, story: Retelling) -> Passage | None:
        """Money goes the other way than what it pays for: "spent 5 dollars" becomes "got hats for 5 dollars"."""
        told, own = list(story.passage.told), self._own_updates(story)
        if not own or not story.words & {"dollars", "$"}:
            return None
        [number] = numbers_in(told[own[0]])
        opposite = [each for each in self._stray_updates if numbers_in(each)[0].part != story.part(number)]
        if not opposite or (noun := self._random.choice(self._nouns)) in story.words:
            return None
        # How many things there are does not count here. Beside a price for each, it would say which way the money goes.
        how_many = replace(self._new(), part=story.part(number))
        things: list[Tokens] = [("a", noun.removesuffix("s")), ("some", noun), (how_many, noun)]
        thing = self._random.choice(things)
        prices: list[Tokens] = [("$", number), (number, "dollars")]
        price = self._random.choice(prices)
        told[own[0]] = (told[own[0]][0], self._random.choice(opposite)[0], *thing, "for", *price, ".")
        return story.retold(told)

    @staticmethod
    def _own_updates(story: Retelling) -> list[int]:
        """Give the sentences that open with the holder, and tell of an update."""
        told = story.passage.told
        sentences = [i for i in story.telling(*UPDATES) if len(told[i]) > 3]
        return [i for i in sentences if told[i][0] == story.holder or lower(told[i][0]) in PRONOUN_FORMS]

    def _numeral(self, story: Retelling) -> Passage | None:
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
            told[i] = (*phrase, *uncapitalised(sentence, story))
        elif draw < 0.85:
            phrase = self._filled(phrases.CLOSINGS, story)
            told[i] = (*sentence[:-1], *phrase, sentence[-1])
        else:
            phrase = self._filled(phrases.AFTER_A_NAME, story) if sentence[0] in story.people else ()
            told[i] = (sentence[0], *phrase, *sentence[1:])
        return story.retold(told) if phrase else None

    def _several(self, story: Retelling) -> Passage | None:
        """Of something that is not asked about, "a hat" becomes "4 hats"."""
        told = list(story.passage.told)
        for i, sentence in enumerate(told):
            for at in range(2, len(sentence) - 2):
                article, noun, after = map(lower, sentence[at : at + 3])
                is_alone = (
                    after in (".", ",", "for", "and") and is_common_word(sentence[at + 1]) and noun[-1] not in "hsxyz"
                )
                if article in ("a", "an") and is_alone and not {noun, f"{noun}s"} & set(story.passage.question):
                    told[i] = (*sentence[:at], self._new(), f"{noun}s", *sentence[at + 2 :])
                    return story.retold(told)
        return None

    def _restated(self, story: Retelling) -> Passage | None:
        told = list(story.passage.told)
        if story.telling(Part.START) != [0] or not story.things:
            return None
        amount = numbers_in(told[0])[0].amount
        if story.telling(Part.DECREASE) == [1] and self._random.random() < 0.5:
            phrase = self._filled(phrases.PARTITIVES, story, amount)
            told[1] = (*phrase, *uncapitalised(told[1], story))
        else:
            phrase = self._filled(phrases.RESTATEMENTS, story, amount)
            told.insert(1, (*phrase, "."))
        return story.retold(told) if phrase else None

    # The same story in another order, or from another side.

    def _turned_round(self, story: Retelling) -> Passage | None:
        """ "4 more than" becomes "4 fewer than", or the reverse, which changes that number's side and no other's."""
        gaps = [number for number, kind in cues_of(story.passage).comparisons.items() if kind == Cue.GAP]
        told = list(story.passage.told)
        for i, sentence in enumerate(told):
            for at, (number, word) in enumerate(pairwise(sentence)):
                if isinstance(number, Number) and number in gaps and word in _OPPOSITES:
                    turned = _mirrored(number), self._random.choice(_OPPOSITES[lower(word)])
                    told[i] = (*sentence[:at], *turned, *sentence[at + 2 :])
                    return story.retold(told)
        return None

    def _asked_vaguely(self, story: Retelling) -> Passage | None:
        """The question no longer says whose amount it wants, so the comparison alone must show which one is told."""
        cues = cues_of(story.passage)
        if not cues.comparisons or cues.asks_than or len(story.parts) != 3 or len(story.passage.numbers) != 2:
            return None
        vague = self._filled(phrases.ASKING_VAGUELY, story)
        return story.retold(story.passage.told, vague) if vague and not numbers_in(story.passage.question) else None

    def _exchanged_sentences(self, story: Retelling) -> Passage | None:
        """Two neighbouring sentences change places, unless the second leans on the first."""
        told = list(story.passage.told)
        free = [i for i in range(1, len(told)) if numbers_in(told[i - 1]) and numbers_in(told[i])]
        if not (free := [i for i in free if _LEANING.isdisjoint(map(lower, told[i]))]):
            return None
        i = self._random.choice(free)
        told[i - 1], told[i] = told[i], told[i - 1]
        return story.retold(told)

    def _unknown_told(self, story: Retelling) -> Passage | None:
        """The amount asked for is told too: "some" becomes a number, or the total follows the update."""
        told, asked = list(story.passage.told), len(story.parts) - 1
        vague = [(i, at) for i, each in enumerate(told) for at, token in enumerate(each) if lower(token) == "some"]
        if story.parts[-1] != Part.END and len(vague) == 1:
            [(i, at)] = vague
            told[i] = (*told[i][:at], self._new(asked), *told[i][at + 1 :])
            return story.retold(told)
        if story.parts[-1] != Part.END or len(told) - 1 not in story.telling(*UPDATES):
            return None
        phrase = self._filled(phrases.TOTALS, story, position=asked)
        return story.retold([*told[:-1], (*told[-1][:-1], *phrase, ".")]) if phrase else None

    def _out_of_order(self, story: Retelling) -> Passage | None:
        """The start is told last, or the end first, with a word that says so."""
        told = list(story.passage.told)
        if story.holder:
            told = [with_name(sentence, story.holder) for sentence in told]
        if len(told) > 1 and story.telling(Part.END) == [len(told) - 1] and self._random.random() < 0.5:
            end = told.pop()
            is_marked = {"now", "left", "still"} & set(map(lower, end))
            told.insert(0, end if is_marked else (*end[:-1], *self._random.choice(phrases.AT_THE_END), "."))
        elif len(told) > 1 and story.telling(Part.START) == [0]:
            start, marker = told.pop(0), self._random.choice(phrases.AT_THE_START)
            marked = (*start[:-1], *marker, "."), (*marker, *uncapitalised(start, story))
            told.append(self._random.choice(marked))
        else:
            return None
        if story.holder and story.pronoun:
            told[1:] = [with_pronoun(sentence, story.holder, story.pronoun) for sentence in told[1:]]
        return story.retold(told)

    def _in_two_parts(self, story: Retelling) -> Passage | None:
        """A start and a gain become "5 red pears and 3 green pears", or Ann's and Bo's, and the question is of both.

        The distractors would otherwise teach that of two kinds, or of two people, one never counts.
        """
        told, question, things = story.passage.told, story.passage.question, story.things
        if (
            tuple(story.parts) != (Part.START, Part.INCREASE, Part.END)
            or story.telling(Part.START) != [0]
            or not things
        ):
            return None
        start, gain = (number for number in story.passage.numbers if number.position is not None)
        opening, at, gain = told[0], told[0].index(start), replace(gain, swapped=frozenset(SOURCES))
        if opening[at + 1 : at + 2] != (things,) or numbers_in(question) or kind_words(opening):
            return None
        before, after = opening[:at], opening[at + 2 :]
        if story.holder and (other := self._stranger(story)) and self._random.random() < 0.3:
            theirs = in_person(
                with_swaps((*before, gain, things, *after), {story.holder: other}), self._pronouns[other]
            )
            return story.retold(self._openings(opening, theirs, other), self._filled(phrases.ASKING_FOR_BOTH, story))
        one, another = self._random.sample(phrases.KINDS, 2)
        listed: list[Tokens] = [(start, one, things), (gain, another, things)]
        if self._random.random() < 0.3 and (noun := self._random.choice(self._nouns)) not in story.words:
            listed.append((replace(self._new(), part=Part.START), noun))
        *firsts, last = self._random.sample(listed, len(listed))
        joined = [token for each in firsts for token in (*each, ",")][:-1]
        return story.retold([(*before, *joined, "and", *last, *after)], question)

    def _new(self, position: int | None = None) -> Number:
        return Number(next(self._amounts), position)

    def _distractor(self, sentence: Tokens, source: Retelling | None = None) -> Tokens:
        """Give a sentence with new numbers that do not count. With a `source`, they keep the parts that they had."""

        def copy(number: Number) -> Number:
            if source is None or number.swapped:
                return self._new()
            return replace(self._new(), part=source.part(number), is_rate=number.position in source.original.rates)

        return tuple(copy(token) if isinstance(token, Number) else token for token in sentence)

    def _stranger(self, story: Retelling) -> str | None:
        return self._random.choice([name for name in self._pronouns if name.lower() not in story.words] or [None])

    def _openings(self, own: Tokens, theirs: Tokens, other: str) -> list[Tokens]:
        """Tell what two people have, in either order, and in one sentence or two."""
        if theirs[0] == other and self._random.random() < 0.25:
            theirs = (self._random.choice(("a", "the")), self._random.choice(_RELATIONS), *theirs)
        first, second = (own, theirs) if self._random.random() < 0.6 else (theirs, own)
        return [first, second] if self._random.random() < 0.6 else [(*first[:-1], "and", *second)]

    def _inserted(self, story: Retelling, sentence: Tokens) -> Passage:
        told = story.passage.told
        # "She lost 2" leans on the sentence before it, and must stay next to that.
        leaning = [i for i, each in enumerate(told) if numbers_in(each) and not counted_nouns(each)]
        first = max(leaning, default=0) + 1 if counted_nouns(sentence) else 1
        at = self._random.choice([0, *range(first, len(told) + 1)])
        return story.retold([*told[:at], sentence, *told[at:]])

    def _filled(
        self,
        choices: Sequence[PhraseTemplate],
        story: Retelling,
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
        units = {stem_of(b) for a, b in pairwise(phrase) if a == "#" and looks_plural(lower(b))}
        if units & set(map(stem_of, story.words)) or self._is_money(story, phrase):
            return ()
        filled = [gaps.get(token, token) for token in phrase]
        return () if None in filled else tuple(filter(None, filled))

    @staticmethod
    def _is_money(story: Retelling, added: Tokens) -> bool:
        """Money goes by many words, so a sum that is added to a story of money may well count."""
        money = CURRENCIES | {"money", "dollars", "cents", "much"}
        return bool(money & story.words and money & set(added))


def _mirrored(number: Number) -> Number:
    """Its gain becomes a loss, and the reverse."""
    return replace(number, swapped=number.swapped ^ frozenset(UPDATES))
