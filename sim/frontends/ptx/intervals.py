"""What can be known of an integer before the kernel runs: its bounds, and the bits it may have."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from warpsight.sim.dtypes import bits_of
from warpsight.sim.ir.operators import FUNCTIONS


class Interval(NamedTuple):
    low: int
    high: int
    bits: int  # those that may be 1. It is negative if the value may be

    def within(self, other: "Interval") -> bool:
        return other.low <= self.low and self.high <= other.high


def between(low: int, high: int, bits: int = -1) -> Interval:
    if low == high:
        return Interval(low, low, low)
    if low >= 0:
        bits &= (1 << high.bit_length()) - 1
    return Interval(low, high, bits) if bits < 0 else Interval(max(low, 0), min(high, bits), bits)


ANY, FLAG = between(-(1 << 256), 1 << 256), between(0, 1)


@cache
def of_type(dtype: str) -> Interval:
    """A float is its bits."""
    if not dtype or dtype == "bool":
        return FLAG if dtype else ANY
    size = 1 << bits_of(dtype)
    return between(-size // 2, size // 2 - 1) if dtype.startswith("int") else between(0, size - 1)


def either(a: Interval, b: Interval) -> Interval:
    return between(min(a.low, b.low), max(a.high, b.high), a.bits | b.bits)


def _step(bits: int) -> int:
    """A power of two that divides the value."""
    return bits & -bits


def _add(a: Interval, b: Interval) -> Interval:
    bits = -_step(a.bits | b.bits) if a.bits & b.bits else a.bits | b.bits
    return between(a.low + b.low, a.high + b.high, bits)


def _corners(function: Callable[[int, int], int], a: Interval, b: Interval) -> tuple[int, int]:
    values = [function(x, y) for x in a[:2] for y in b[:2]]
    return min(values), max(values)


def _mul(a: Interval, b: Interval) -> Interval:
    is_shift = b.low == b.high == _step(b.low)
    bits = a.bits * b.low if is_shift else -_step(a.bits) * _step(b.bits)
    return between(*_corners(int.__mul__, a, b), bits)


def _lshift(a: Interval, by: Interval) -> Interval:
    return _mul(a, between(1 << by.low, 1 << by.high)) if 0 <= by.low <= by.high <= 64 else ANY


def _rshift(a: Interval, by: Interval) -> Interval:
    bits = a.bits >> by.low if by.low == by.high >= 0 else -1
    return between(*_corners(int.__rshift__, a, by), bits) if 0 <= by.low <= by.high <= 64 else ANY


def _and(a: Interval, b: Interval) -> Interval:
    if (bits := a.bits & b.bits) < 0:
        return _bitwise(a, b)
    return between(0, min(each.high for each in (a, b) if each.low >= 0), bits)


def _bitwise(a: Interval, b: Interval) -> Interval:
    top = 1 << max(bound.bit_length() for bound in (*a[:2], *b[:2]))
    high = a.high + b.high if min(a.low, b.low) >= 0 else top - 1
    return between(-top, high, a.bits | b.bits)


def _quotient(function: Callable[[int, int], int]) -> Callable[[Interval, Interval], Interval]:
    return lambda a, b: between(*_corners(function, a, b)) if b.low > 0 else ANY


def _remainder(a: Interval, b: Interval) -> Interval:
    if b.low <= 0:
        return ANY
    return between(0, min(a.high, b.high - 1)) if a.low >= 0 else between(1 - b.high, b.high - 1)


def _truth(always: bool, never: bool) -> Interval:
    return between(int(always), int(not never))


def _eq(a: Interval, b: Interval) -> Interval:
    return _truth(a.low == a.high == b.low == b.high, a.high < b.low or b.high < a.low)


def _lt(a: Interval, b: Interval) -> Interval:
    return _truth(a.high < b.low, a.low >= b.high)


def _not(flag: Interval) -> Interval:
    return between(1 - flag.high, 1 - flag.low)


def _signed(a: Interval, bits: Interval) -> Interval:
    whole = of_type(f"int{bits.low}")
    return a if a.within(whole) else between(whole.low, whole.high, -_step(a.bits))


# For each operator of a Program, the interval of its result from those of its arguments.
RULES: dict[str, Callable[..., Interval]] = {
    "add": _add,
    "sub": lambda a, b: between(a.low - b.high, a.high - b.low, -_step(a.bits | b.bits)),
    "mul": _mul,
    "div": _quotient(FUNCTIONS["div"]),
    "floordiv": _quotient(int.__floordiv__),
    "rem": _remainder,
    "mod": _remainder,
    "lshift": _lshift,
    "rshift": _rshift,
    "and_": _and,
    "or_": _bitwise,
    "xor": _bitwise,
    "min": lambda a, b: between(min(a.low, b.low), min(a.high, b.high), a.bits | b.bits),
    "max": lambda a, b: between(max(a.low, b.low), max(a.high, b.high), a.bits | b.bits),
    "eq": _eq,
    "ne": lambda a, b: _not(_eq(a, b)),
    "lt": _lt,
    "gt": lambda a, b: _lt(b, a),
    "le": lambda a, b: _not(_lt(b, a)),
    "ge": lambda a, b: _not(_lt(a, b)),
    "select": lambda _, a, b: either(a, b),
    "shuffle": lambda value, _: value,
    "signed": _signed,
    "elect": lambda: FLAG,
}
