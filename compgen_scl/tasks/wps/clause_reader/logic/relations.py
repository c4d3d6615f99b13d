"""The constants of the Scallop programs, numbered as they are there."""

from enum import IntEnum

UNNAMED = ""


class Role(IntEnum):
    HOLDS = 0
    INCREASE = 1
    DECREASE = 2
    STARTS = 4
    ENDS = 5


class Question(IntEnum):
    AT_START = 0
    AT_END = 1
    GAINED = 2
    LOST = 3


class UnknownKind(IntEnum):
    START = 0
    CHANGE = 1
    END = 2
    SUM = 3
    BALANCE = 4


class Pronoun(IntEnum):
    HE = 0
    SHE = 1
    THEY = 2


class Sign(IntEnum):
    GAIN = 0
    LOSS = 1
    TRANSFER = 2


class Aspect(IntEnum):
    CONTAINER = 0
    ENTITY = 1
