"""Turn the bytes of a user's file into text. Programs, fact files and word problems all come through here."""

from __future__ import annotations

import re

_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"


def decode(content: bytes) -> str:
    """Give the text with line feeds as its line ends, or raise `UnicodeDecodeError`."""
    return re.sub(r"\r\r?\n|\r", "\n", content.decode(_encoding(content))).strip("\ufeff\x1a")


def _encoding(content: bytes) -> str:
    if content.isascii() and b"\0" not in content and b"\n" in content:  # Plain lines need not wait for chardet.
        return "utf-8"
    import chardet

    return chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
