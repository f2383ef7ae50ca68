"""Starting a command that runs a network."""

import gc
from functools import cache
from importlib import import_module


@cache
def import_monai() -> None:
    """Out of the garbage collector's sight. Its passes over all that MONAI imports take a third of a short job."""
    gc.disable()
    try:
        import_module("microseg_monai.components")
        gc.freeze()
    finally:
        gc.enable()
