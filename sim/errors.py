"""The errors that reach a user as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """The input or the call is wrong. The message names the cause and the way out."""


class SteeredByData(InputError):
    """The kernel has no time until the values of its tensors are known."""


class KernelError(RuntimeError):
    """A launch on the virtual GPU hung, or did something else that would stop it on a card."""

    def __init__(self, message: str, finding: Any = None) -> None:
        super().__init__(message)
        self.finding = finding


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one or else all of them."""
    names = list(known)
    lowered = {option.lower(): option for option in names}
    if close := get_close_matches(name.lower(), lowered, n=1, cutoff=0.7):
        return InputError(f"Unknown {what} {name!r}. Did you mean {lowered[close[0]]!r}?")
    return InputError(f"Unknown {what} {name!r}. Choose from: {', '.join(names) or '(none)'}.")


def too_deep(name: str) -> InputError:
    """For a parser that ran into Python's limit on recursion."""
    return InputError(
        f"{name} is nested hundreds of levels deep, and its format has fewer than ten. "
        "Take the nested part out."
    )
