"""The stem by which the forms of a word are matched: "box" for "boxes"."""

from functools import lru_cache

import snowballstemmer


@lru_cache(maxsize=50_000)
def stem_of(word: str) -> str:
    return snowballstemmer.stemmer("english").stemWord(word.lower())
