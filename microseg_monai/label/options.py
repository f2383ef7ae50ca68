"""What `microseg label` was started with. The processes that train and rank get it as JSON."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel


class LabelOptions(BaseModel):
    """`inference` holds ids of `inference.yaml`, and `geometry` the arguments of `GeometryOptions`."""

    model: str
    studies: Path
    output: Path
    trainee: bool = False
    geometry: dict[str, Any] = {}
    inference: dict[str, Any] = {}
