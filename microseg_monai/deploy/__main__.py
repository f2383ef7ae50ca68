"""`python -m microseg_monai.deploy`: with the SDK's own options and environment, as in a packaged application."""

import logging
import sys
from pathlib import Path

from microseg_monai.core.errors import MicrosegError, plain_message
from microseg_monai.deploy import prepare_sdk


def main() -> None:
    try:
        prepare_sdk()
        from monai.deploy.core import RuntimeEnv, parse_args

        from microseg_monai.deploy.application import run_application

        given, environment = parse_args(), RuntimeEnv()
        logging.basicConfig(format="%(message)s", level=given.log_level or "WARN", force=True)
        logging.getLogger("microseg_monai").setLevel(given.log_level or "INFO")
        study, output, model = (
            Path(getattr(given, name) or getattr(environment, name)) for name in ("input", "output", "model")
        )
        run_application(study, output, _unwrap(model))
    except (MicrosegError, OSError) as error:
        sys.exit(f"Error: {plain_message(error)}")


def _unwrap(model: Path) -> Path:
    """The packager puts a model in a folder of its own, under the folder that it names."""
    while model.is_dir() and not (model / "configs").is_dir() and len(inside := list(model.iterdir())) == 1:
        model = inside[0]
    return model


if __name__ == "__main__":
    main()
