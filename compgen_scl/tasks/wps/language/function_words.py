"""The closed classes of English, from which names and clauses are told. What a verb or a noun means is learned."""

from __future__ import annotations


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


SUBJECT_PRONOUNS = _words("he she they we i you")
OBJECT_PRONOUNS = _words("him her them us me it")
ARTICLES = _words("a an the")
POSSESSIVES = _words("his her their its my our your 's")
DETERMINERS = ARTICLES | POSSESSIVES
DEMONSTRATIVES = _words("this that these those")
QUANTIFIERS = _words(
    "all another any both each either enough every few fewer least less many more most much neither no none other "
    "others same several some such"
)
DISTRIBUTIVES = _words("each every per apiece")
BE = _words("am is are was were be been being")
HAVE = _words("has have had")
DO = _words("do does did")
MODALS = _words("will would shall should can could may might must")
AUXILIARIES = BE | HAVE | DO | MODALS | _words("'d 'll 'm 're 've")
PARTICLES = _words("away back down off out over up inside outside along aside")
PREPOSITIONS = PARTICLES | _words(
    "about above across after against among around as at before behind below beside besides between beyond by during "
    "except for from in into near of on onto per than through throughout to toward towards under upon via with "
    "within without"
)
COORDINATORS = _words("and but then so")
SUBORDINATORS = _words("if while when whenever because since until although though unless whereas once")
RELATIVES = _words("that which who where")
TIME_ADVERBS = _words(
    "afterward afterwards currently earlier eventually finally first initially last later meanwhile next now "
    "originally overnight previously recently soon today tomorrow tonight yesterday"
)
ADVERBS = TIME_ADVERBS | _words(
    "again almost already also altogether always else even ever however instead just luckily n't never not often only "
    "please quite really sadly sometimes still suddenly therefore together too unfortunately very well yet"
)
TITLES = _words("mr. mrs. ms. dr. prof.")

FUNCTION_WORDS = frozenset().union(
    *(SUBJECT_PRONOUNS, OBJECT_PRONOUNS, DETERMINERS, DEMONSTRATIVES, QUANTIFIERS, AUXILIARIES, PREPOSITIONS),
    *(COORDINATORS, SUBORDINATORS, RELATIVES, ADVERBS, TITLES),
    _words("how what whom whose why whether or nor here there one ones own whole"),
    _words("mine yours hers ours theirs myself yourself himself herself itself ourselves themselves"),
    _words("someone somebody something anyone anybody anything everyone everybody everything nobody nothing"),
)

WEEKDAYS = _words("monday tuesday wednesday thursday friday saturday sunday")
MONTHS = _words("january february march april may june july august september october november december")
TIMES = WEEKDAYS | _words("time point day morning noon afternoon evening night week weekend month year summer winter")
BARE_NOUNS = _words("home school class work market town church bed breakfast lunch dinner supper recess")
"""They go without an article, as names do: "to school", "from lunch"."""
RELATIONS = _words("friend brother sister cousin son daughter aunt uncle neighbor neighbour classmate")
"""A name may follow them: "his friend Bo"."""

_PLURALS_WITHOUT_S = _words("men women children people feet teeth geese mice sheep fish deer dice cattle")


def looks_plural(word: str) -> bool:
    has_ending = word.endswith("s") and not word.endswith(("ss", "us"))
    return word in _PLURALS_WITHOUT_S or (has_ending and word not in FUNCTION_WORDS)


def looks_past(word: str) -> bool:
    return word.endswith("ed") and not word.endswith("eed") and not set(word[:-2]).isdisjoint("aeiouy")


def looks_gerund(word: str) -> bool:
    has_ending = word.endswith("ing") and not set(word[:-3]).isdisjoint("aeiouy")
    return has_ending and word not in FUNCTION_WORDS and word not in TIMES
