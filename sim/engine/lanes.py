"""Integers that may differ between a warp's 32 lanes.

A value is a plain int whenever all lanes agree. Otherwise it is lane 0's value and a shared
pattern of offsets, so that stepping an address costs one addition and not 32.
"""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partialmethod
from typing import Any

from warpsight.sim.ir.operators import INFIX

Value = Any  # int, Lanes or Opaque
ALL_LANES = 0xFFFFFFFF
_MEMO = 1 << 15


class Pattern:
    """32 offsets from lane 0. Equal patterns are one object, so they hash by identity."""

    __slots__ = ("high", "low", "offsets")

    def __init__(self, offsets: tuple[int, ...]) -> None:
        self.offsets, self.low, self.high = offsets, min(offsets), max(offsets)


_pattern = lru_cache(_MEMO)(Pattern)
UNIFORM = _pattern((0,) * 32)


class Opaque:
    """A value that the model does not know. Whatever is computed from it is unknown too."""


class Lanes:
    """Python's operators work on it lane by lane."""

    __slots__ = ("base", "pattern")

    def __init__(self, base: int, pattern: Pattern) -> None:
        self.base, self.pattern = base, pattern

    def __add__(self, other: Value) -> Value:
        if isinstance(other, int):
            return Lanes(self.base + other, self.pattern)
        if isinstance(other, Opaque):
            return other
        return _combine(operator.add, 0, self.pattern, 0, other.pattern) + (self.base + other.base)

    def __mul__(self, other: Value) -> Value:
        if isinstance(other, int):
            return _combine(operator.mul, 0, self.pattern, other, UNIFORM) + self.base * other
        return lanewise(operator.mul, self, other)

    def __and__(self, other: Value) -> Value:
        if isinstance(other, int) and other & (other + 1) == 0:  # it keeps some of the low bits
            if -self.pattern.low <= self.base <= other - self.pattern.high:
                return self
            if not other:
                return 0
        return _and(self, other)

    __radd__, __rmul__, __rand__ = __add__, __mul__, __and__


def parts_of(value: Value) -> tuple[int, Pattern]:
    return (value, UNIFORM) if isinstance(value, int) else (value.base, value.pattern)


def from_lanes(values: Sequence[int]) -> Value:
    first = int(values[0])
    pattern = _pattern(tuple(value - first for value in values))
    return first if pattern.low == pattern.high else Lanes(first, pattern)


def each_lane(value: Value) -> list[int]:
    base, pattern = parts_of(value)
    return [base + offset for offset in pattern.offsets]


@lru_cache(_MEMO)
def active(mask: int) -> tuple[int, ...]:
    return tuple(lane for lane in range(32) if mask >> lane & 1)


def _binary(function: Callable[[int, int], int]) -> Callable[[Lanes, Value], Value]:
    def method(a: Lanes, b: Value) -> Value:
        if isinstance(b, int):  # the usual case, without `lanewise`'s loop
            return _combine(function, a.base, a.pattern, b, UNIFORM)
        return lanewise(function, a, b)

    return method


_and = _binary(operator.and_)


def lanewise(function: Callable[..., int], *args: Value) -> Value:
    flat: list[Any] = []
    for arg in args:
        if isinstance(arg, Opaque):
            return arg
        flat += parts_of(arg)
    return _combine(function, *flat)


@lru_cache(_MEMO)
def _combine(function: Callable[..., int], *flat: Any) -> Value:
    columns = [each_lane(Lanes(*flat[i : i + 2])) for i in range(0, len(flat), 2)]
    results = []
    for lane in zip(*columns, strict=True):
        try:
            results.append(function(*lane))
        except (ZeroDivisionError, ValueError):
            results.append(0)  # an inactive lane may hold anything
    return from_lanes(results)


def lanes_by_value(value: Value, mask: int) -> dict[int, int]:
    """For each value that some of these lanes have, a mask of them."""
    masks: dict[int, int] = {}
    for lane in active(mask):
        own = in_lane(value, lane)
        masks[own] = masks.get(own, 0) | 1 << lane
    return masks


def true_lanes(value: Value) -> int:
    """The mask of the lanes in which a value is not zero."""
    if isinstance(value, int):
        return ALL_LANES if value else 0
    return _true_lanes(value.base, value.pattern)


@lru_cache(_MEMO)
def _true_lanes(base: int, pattern: Pattern) -> int:
    return sum(1 << lane for lane, offset in enumerate(pattern.offsets) if base + offset)


@lru_cache(_MEMO)
def from_mask(mask: int) -> Value:
    return from_lanes([mask >> lane & 1 for lane in range(32)])


def in_lane(value: Value, lane: int) -> Value:
    return value.base + value.pattern.offsets[lane] if isinstance(value, Lanes) else value


def first_lane(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def _reflected(right: Lanes, function: Callable[..., int], left: Value) -> Value:
    return lanewise(function, left, right)


def _install_operators() -> None:
    for name in INFIX:
        function, dunder = getattr(operator, name), name.rstrip("_")
        methods = {
            f"__{dunder}__": _binary(function),
            f"__r{dunder}__": partialmethod(_reflected, function),
        }
        for attribute, method in methods.items():
            setattr(Opaque, attribute, lambda unknown, _: unknown)
            if attribute not in vars(Lanes):
                setattr(Lanes, attribute, method)


_install_operators()
