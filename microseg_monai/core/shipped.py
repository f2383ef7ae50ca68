"""Where the package's bundles and templates are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
AUTO3DSEG_TEMPLATES = _PACKAGE / "auto3dseg" / "templates"


def bundles_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    return _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"
