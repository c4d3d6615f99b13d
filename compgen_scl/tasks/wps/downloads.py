"""Fetch the public files that `data/sources.json` pins, and check them."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from compgen_scl._shipped import DATA
from compgen_scl.errors import InputError

LOCAL_COPY = "COMPGEN_SCL_DATA"
SOURCES = DATA / "sources.json"
_RETRIES = 2


@dataclass(frozen=True)
class PublicFile:
    name: str
    """The file's path inside the data folder."""
    url: str
    sha256: str


def sources() -> dict[str, PublicFile]:
    entries = json.loads(SOURCES.read_text(encoding="utf-8"))
    listed = [PublicFile(entry["name"].removeprefix("raw/"), entry["url"], entry["sha256"]) for entry in entries]
    return {source.name: source for source in listed}


def read_source(source: PublicFile) -> str:
    """Read a file from the folder that COMPGEN_SCL_DATA names, or else from the cache, downloading it if need be."""
    folder = os.environ.get(LOCAL_COPY)
    path = _local_copy(source, Path(folder).expanduser()) if folder else _download(source)
    return path.read_text(encoding="utf-8")


def _local_copy(source: PublicFile, folder: Path) -> Path:
    path = folder / source.name
    hint = f"get it from {source.url}, or unset {LOCAL_COPY} to have it downloaded"
    try:
        checksum = pooch.file_hash(path)
    except OSError as error:
        raise InputError(f"{LOCAL_COPY} is set, but {path} cannot be read ({error.strerror}); {hint}") from None
    if checksum != source.sha256:
        raise InputError(f"{path} is not the published file (its checksum differs); {hint}")
    return path


def _download(source: PublicFile) -> Path:
    cache = pooch.Pooch(
        pooch.os_cache("compgen-scl"),
        base_url="",
        registry={source.name: f"sha256:{source.sha256}"},
        urls={source.name: source.url},
        retry_if_failed=_RETRIES,
    )
    hint = (
        f"save the files listed in {SOURCES} in a folder, under their names without raw/, and set {LOCAL_COPY} to it; "
        "or use --data bundled, which needs no download"
    )
    try:
        return Path(cache.fetch(source.name))
    except OSError as error:
        response = getattr(error, "response", None)
        status = None if response is None else f"HTTP {response.status_code} {response.reason}"
        reason = status or error.strerror or type(error).__name__
        raise InputError(f"cannot download {source.url} to {cache.path} ({reason}). Try again; or {hint}") from None
    except ValueError:
        raise InputError(f"{source.url} did not give the published file (its checksum differs); {hint}") from None
