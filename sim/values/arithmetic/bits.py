"""Fixed-width integers, and the fields of a register, in arrays of int64."""

from collections.abc import Sequence

import numpy as np

from warpsight.sim.dtypes import bits_of

Bits = np.ndarray  # of int64


def unsigned(bits: Bits, width: int) -> Bits:
    return bits if width >= 64 else bits & (1 << width) - 1


def signed(bits: Bits, width: int) -> Bits:
    return bits << 64 - width >> 64 - width


def integer(bits: Bits, kind: str) -> Bits:
    """The low bits as a PTX type such as "s16" or "b32". A u64 stays in two's complement."""
    return (signed if kind[0] == "s" else unsigned)(bits, bits_of(kind))


def ordered(bits: Bits, kind: str) -> np.ndarray:
    """As `integer`, but fit for comparing and dividing: a u64 is never negative."""
    return bits.view(np.uint64) if kind in ("u64", "b64") else integer(bits, kind)


def limits(kind: str) -> tuple[int, int]:
    width = bits_of(kind)
    return (-(1 << width - 1), (1 << width - 1) - 1) if kind[0] == "s" else (0, (1 << width) - 1)


def saturated(values: np.ndarray, kind: str) -> Bits:
    return np.clip(values, *limits(kind)).astype(np.int64)


def pack(fields: Sequence[Bits], width: int) -> Bits:
    """Fields side by side, the first in the lowest bits."""
    whole = unsigned(fields[0], width)
    for position, field in enumerate(fields[1:], 1):
        whole = whole | unsigned(field, width) << width * position
    return whole
