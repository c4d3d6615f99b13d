"""Model-written phrases that augmentation adds to training stories. None tells of a gain or a loss.

`#` is a new number, `=` the amount that is restated, WHO the person asked about, and THINGS what is counted.
"""

from __future__ import annotations


def _phrases(listed: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(phrase.split()) for phrase in listed.split("|"))


# Numbers that count nothing of the story's, by where they stand.
SENTENCES = _phrases(
    "WHO is # years old | WHO is # | WHO turned # last week | WHO is in grade # | WHO lives at # Mill Road | "
    "WHO is # inches tall | WHO weighs # pounds | WHO worked for # hours | WHO walked # miles | "
    "It is # degrees today | The trip took # minutes | The shop is open # days a week | WHO has # sisters | "
    "WHO sits in row # | The year was # | A ticket costs # dollars | WHO took bus # home | "
    "The school is # blocks away"
)
OPENINGS = _phrases(
    "On day # , | In # , | On May # , | On # October | After # days | After # minutes , | # weeks later , | "
    "# years ago | In week # | At age # , | At stop # | In round # , | On page # | Over # months , | "
    "At # in the morning"
)
CLOSINGS = _phrases(
    "in # minutes | for # dollars | on July # | in room # | with # friends | after # hours | # days ago | in # | "
    "at the age of # | on level # | at gate # | over # weeks | on Route # | for $ #"
)
AFTER_A_NAME = _phrases(", who is # , | , aged # , | , # , | , who is # years old , | from class #")

RESTATEMENTS = _phrases(
    "WHO counts the = THINGS | WHO put those = THINGS on a table | The = THINGS are small | "
    "WHO is proud of the = THINGS | All = THINGS look alike | That is = THINGS | WHO took the = THINGS home | "
    "So there are = THINGS"
)
PARTITIVES = _phrases("Of the = THINGS , | Of those = , | Out of these = THINGS ,")
TOTALS = _phrases(
    ", so WHO has # | , so there are # THINGS | , which makes # | , making # in all | , leaving # THINGS | "
    ", for a total of # THINGS | and now has # | . That leaves WHO with # THINGS | . Now WHO has # THINGS"
)
ASKING_FOR_BOTH = _phrases(
    "How many THINGS do they have ? | How many THINGS do they have together ? | How many THINGS are there in all ? | "
    "How many do they have altogether ? | How many THINGS have they got between them ?"
)
ASKING_VAGUELY = _phrases(
    "How many ? | How many THINGS ? | How many is that ? | How many THINGS is that ? | How much does that make ? | "
    "What is the missing number ? | How many THINGS does the other one have ?"
)
JOINS = _phrases("and | and then | , then | , but | , but then | and later")
AT_THE_START = _phrases("at first | to begin with | originally | initially | at the start | before that | beforehand")
AT_THE_END = _phrases("now | in the end | at the end | afterwards")
KINDS = (
    *("red", "green", "blue", "white", "black", "yellow", "big", "small", "long", "short", "plain", "striped"),
    *("round", "soft", "hard", "shiny", "wooden", "plastic", "paper", "lemon", "fancy"),
)
