"""The operators of `operators.py` on NumPy arrays of int64, which wrap at 64 bits."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from warpsight.sim.ir.operators import FUNCTIONS, INFIX

Array = Any  # or a NumPy scalar
ON_ARRAYS: dict[str, Callable[..., Array]] = {
    **{name: np.vectorize(function, otypes=[np.int64]) for name, function in FUNCTIONS.items()},
    **{name: getattr(operator, name) for name in INFIX},
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "div": lambda a, b: (a - np.fmod(a, b)) // b,
    "rem": np.fmod,
    "select": np.where,
    "signed": lambda a, bits: a << 64 - bits >> 64 - bits,
    "popcount": lambda a: np.bitwise_count(np.asarray(a).view(np.uint64)),
}


def as_int64(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63
