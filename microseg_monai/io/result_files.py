"""The files by which a folder is known as our output."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import OutputError, reading

RESULT_FILE = "result.json"
REPLACING_FILE = ".replacing.json"
WORKSPACE_FILE = "microseg-labels.json"
MASK_FILES = ("mask.nii.gz", "mask.png")


def is_our_folder(names: Collection[str]) -> bool:
    """Other programs write a `result.json` too, and users rename the masks."""
    is_result = RESULT_FILE in names and any(name in names for name in (*MASK_FILES, "preview.png"))
    return is_result or REPLACING_FILE in names or WORKSPACE_FILE in names


def stored_summary(folder: Path, name: str = RESULT_FILE) -> dict[str, Any]:
    """Empty if there is none."""
    if not (folder / name).is_file():
        return {}
    with reading(folder / name, "an earlier result", OutputError):
        return dict(json.loads((folder / name).read_bytes()))
