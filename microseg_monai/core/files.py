"""Writing files whole or not at all, and the places and hashes that identify them."""

import hashlib
import json
import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from platformdirs import user_cache_path

from microseg_monai.core.errors import OutputError

PathLike: TypeAlias = str | os.PathLike[str]
Location: TypeAlias = Path | zipfile.Path  # a zip is read in place, so nothing in it is ever written anywhere


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a hidden name beside `path`, which takes its place only once it is complete.

    Args:
        durable: wait for the disk, so that what cannot be computed again also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        if durable:
            wait_for_disk(partial)
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):  # a failed write names no file
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def wait_for_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def remove_partials(folder: Path) -> None:
    """What a killed `atomic` left behind. No other process may be writing there."""
    for path in folder.glob(".partial-*"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def refuse_unless_ours(path: Path, beginning: str) -> None:
    """Users have files of the same names, and add columns to ours. `beginning` is a regular expression."""
    if path.is_file() and not re.match(beginning.encode(), path.read_bytes()):
        raise OutputError(f"{path}: was edited, or not written by this command; move it, or choose another --output")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_hash(text: str, length: int = 12) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:length]


def cache_folder() -> Path:
    return Path(os.environ.get("MICROSEG_CACHE") or user_cache_path("microseg-monai"))
