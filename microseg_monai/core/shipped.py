"""Where the package's bundles are."""

from pathlib import Path


def bundles_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundles" if (package / "bundles").is_dir() else package.parent / "bundles"
