"""Which stand-in is in charge. They nest, as when a notebook simulates a launching function."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from warpsight.sim.errors import InputError

_stack: list[Any] = []


def innermost() -> Any:
    if not _stack:
        raise InputError(
            "This kernel was compiled for the virtual GPU, and is launched outside it. "
            "Launch it inside `with warpsight.virtual_gpu():`."
        )
    return _stack[-1]


def is_innermost(stand_in: object) -> bool:
    return bool(_stack) and _stack[-1] is stand_in


@contextmanager
def in_charge(stand_in: object) -> Iterator[None]:
    _stack.append(stand_in)
    try:
        yield
    finally:
        _stack.remove(stand_in)
