"""Under `python -m monai.bundle`, an error that the user can act on is shown as `microseg` shows it."""

import sys
from types import TracebackType

from microseg_monai.core.errors import actionable_cause, plain_message


def show_plainly_under_monai_bundle() -> None:
    """No other program's handling of errors is touched."""
    program = getattr(sys.modules["__main__"], "__spec__", None)
    if program and program.name == "monai.bundle.__main__":
        sys.excepthook = _show


def _show(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if cause := actionable_cause(error):
        print(f"Error: {plain_message(cause)}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)
