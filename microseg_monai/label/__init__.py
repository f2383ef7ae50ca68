"""Our MONAI Label app."""

import os
import runpy
from pathlib import Path

_STARTUP = Path(__file__).with_name("startup")


def make_monailabel_importable() -> None:
    """Here, and in the Python processes that it starts."""
    runpy.run_path(str(_STARTUP / "sitecustomize.py"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")]))
