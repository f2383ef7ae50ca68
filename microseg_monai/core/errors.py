"""Errors that the user can act on. The command line shows them without a traceback."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec


class MicrosegError(Exception):
    """The message names the file, the cause and, where there is one, the remedy."""


class InputError(MicrosegError):
    """A scan, mask, table or dataset cannot be used as it is."""


class WeightsError(MicrosegError):
    """Weights are missing, unreadable or not those of a known network."""


class OutputError(MicrosegError):
    """Writing would destroy something."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MicrosegError(f'{purpose} needs an extra. In the checkout, run: pip install ".[{extra}]"')


def raise_if_any(problems: Sequence[str], subject: object) -> None:
    """Report every problem at once, so that one round of fixes is enough."""
    if problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise InputError("\n  ".join([f"{subject}: {count}", *problems]))


@contextmanager
def reading(path: object, kind: str, error: type[MicrosegError] = InputError) -> Iterator[None]:
    """Name the file in whatever a decoder raises; decoders share no exception type."""
    try:
        yield
    except MicrosegError:
        raise
    except Exception as cause:
        detail = " ".join(str(cause).split())[:300] or type(cause).__name__
        raise error(f"{path}: cannot be read as {kind}: {detail}") from cause


def plain_message(error: MicrosegError | OSError) -> str:
    if isinstance(error, MicrosegError):
        return str(error)
    return (f"{error.filename}: " if error.filename else "") + str(error.strerror or error)


def actionable_cause(error: BaseException | None) -> MicrosegError | OSError | None:
    """The error itself, or the one that MONAI has wrapped in RuntimeErrors."""
    while error is not None and not isinstance(error, MicrosegError | OSError):
        error = error.__cause__
    return error


@contextmanager
def unwrapped() -> Iterator[None]:
    try:
        yield
    except RuntimeError as wrapper:
        if cause := actionable_cause(wrapper):
            raise cause from cause.__cause__
        if isinstance(wrapper.__cause__, TypeError) and "unexpected keyword" in str(wrapper.__cause__):
            raise InputError(f"A setting in the config does not fit: {wrapper.__cause__}") from wrapper
        raise
