"""The reasons to refuse a text before any network reads it."""

from compgen_scl.errors import InputError
from compgen_scl.tasks.wps.language.asking import has_question
from compgen_scl.tasks.wps.language.numbers import amount_of
from compgen_scl.tasks.wps.language.tokens import tokenise
from compgen_scl.tasks.wps.limits import check_text

EXAMPLE = "Ann has 5 pears and eats 2. How many are left?"


def check_answerable(text: str) -> None:
    if not isinstance(text, str):
        raise InputError(f"a problem is a string, not {type(text).__name__}")
    check_text(text)
    if not text.strip():
        raise InputError(f'the text is empty; give a problem such as "{EXAMPLE}"')
    if all(amount_of(token) is None for token in tokenise(text)):
        raise InputError(f'the text has no quantities; write its numbers in digits or in words, as in "{EXAMPLE}"')
    if not has_question(text):
        raise InputError('the text has no question; add one, such as "How many are left?"')


def is_answerable(text: str) -> bool:
    try:
        check_answerable(text)
    except InputError:
        return False
    return True
