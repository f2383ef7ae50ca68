"""MONAI Label finds an app by this file's name."""

from microseg_monai.label.application import MicrosegApp

__all__ = ["MicrosegApp"]
