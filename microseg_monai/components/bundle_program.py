"""Make `python -m monai.bundle` behave as `microseg` does, where it runs our components."""

import gc
import sys
from types import TracebackType

from microseg_monai.core.errors import actionable_cause, plain_message


def adapt_monai_bundle() -> None:
    """These settings are the whole process's, so no other program gets them."""
    program = getattr(sys.modules["__main__"], "__spec__", None)
    if program and program.name == "monai.bundle.__main__":
        sys.excepthook = _show_plainly
        gc.freeze()  # the collector would pass over all that MONAI has imported, again and again


def _show_plainly(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if cause := actionable_cause(error):
        print(f"Error: {plain_message(cause)}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)
