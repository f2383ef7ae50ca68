"""Our MONAI Deploy application. Importing MONAI imports the SDK, so call `prepare_sdk` before that."""

import ctypes
import os
import warnings
from importlib.metadata import files

from microseg_monai.core.errors import require_extra


def prepare_sdk() -> None:
    require_extra("deploy", "The Deploy application", "holoscan")
    os.environ.setdefault("HOLOSCAN_LOG_LEVEL", "WARN")
    warnings.filterwarnings("ignore", "Current stack size")  # meant for its GPU operators
    # Holoscan links this even to run on a CPU, and does not look for it among pip's files.
    for file in files("nvidia-cuda-runtime") or ():
        if file.name == "libcudart.so.13":
            ctypes.CDLL(str(file.locate()), ctypes.RTLD_GLOBAL)
