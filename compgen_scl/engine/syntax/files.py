"""Read the text of a program or of a fact file from disk."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path

from compgen_scl._text import decode
from compgen_scl.engine.values.errors import Span, new_error

_LARGEST_FILE = 256 * 2**20


def read_text(path: Path, span: Span | None = None) -> str:
    """Read and decode a file, unpacking it if its name ends in .gz. `span` is the place that an error points to."""
    try:
        if not path.is_file():
            raise new_error(
                f"there is no file {path}", "Check the path; one in a program is relative to its file.", span
            )
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if path.stat().st_size > _LARGEST_FILE or len(content := file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
                raise new_error(f"{path} holds more than {_LARGEST_FILE >> 20} MiB of text", "Split it.", span)
        return decode(content)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise new_error(
            f"{path}:{line}: this is not text in a known encoding", "Save it as text, in UTF-8.", span
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise new_error(
            f"cannot unpack {path}: {error}", "Restore it, or drop the .gz if it is not packed.", span
        ) from None
    except (OSError, ValueError) as error:
        raise new_error(f"cannot read {path}: {error}", "Check the path and its permissions.", span) from None
