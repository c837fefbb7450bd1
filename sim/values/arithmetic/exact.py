"""Arithmetic that rounds only once.

A float64 holds the product of two narrower floats exactly, and their quotient or root so nearly
that rounding it again does no harm. A sum needs care, and so does a result in f64 itself.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

_BELOW_SINGLE = (1 << 28) - 1  # the bits of a float64 under a float32's last place and its half


def sum_for_rounding(a: np.ndarray, b: np.ndarray, mode: str) -> np.ndarray:
    """A float64 that rounds to float32, or anything narrower, as the true a + b does."""
    a, b = a.astype(np.float64, copy=False), b.astype(np.float64, copy=False)
    total = _sum(a, b, mode)
    # Only a sum that has landed on a narrower float, or midway between two, can mislead.
    doubtful = total.view(np.int64).astype(np.int32) & _BELOW_SINGLE == 0
    if doubtful.any():
        share = total - a
        error = (a - (total - share)) + (b - share)  # Knuth's TwoSum, which is exact
        doubtful &= np.abs(error) > 0
        total[doubtful] = np.nextafter(total[doubtful], error[doubtful] * np.inf)
    return total


def _sum(a: np.ndarray, b: np.ndarray, mode: str) -> np.ndarray:
    """x - x is -0 when rounding down, and +0 otherwise."""
    return -(-a - b) if mode == "rm" else a + b


def double_sum(a: np.ndarray, b: np.ndarray, mode: str) -> np.ndarray:
    return a + b if mode == "rn" else double_fma(a, np.ones(1), b, mode)


def double_fma(a: np.ndarray, b: np.ndarray, c: np.ndarray, mode: str) -> np.ndarray:
    overflows_in_vain = np.isfinite(a) & np.isfinite(b) & np.isinf(c)
    estimate = np.where(overflows_in_vain, c, _sum(a * b, c, mode))
    return by_fractions(lambda a, b, c: a * b + c, estimate, mode, a, b, c)


def root(x: Fraction) -> Fraction:
    """The square root to more places than any f64 has, with a last bit set if more follow."""
    scaled = int(x * 4**1200)
    whole = math.isqrt(scaled)
    return Fraction(2 * whole + (whole * whole != scaled), 2**1201)


def by_fractions(
    function: Callable[..., Fraction], estimate: np.ndarray, mode: str, *args: np.ndarray
) -> np.ndarray:
    """An f64 result, one lane at a time. `estimate` supplies infinities, NaNs and signed zeros."""

    def one(estimate: float, *args: float) -> float:
        try:
            true = function(*map(Fraction, args))
        except (ArithmeticError, ValueError):
            return estimate
        return _to_double(true, mode) if true else estimate

    return np.frompyfunc(one, 1 + len(args), 1)(estimate, *args).astype(np.float64)


def _to_double(true: Fraction, mode: str) -> float:
    try:
        nearest = float(true)
    except OverflowError:
        nearest = math.inf if true > 0 else -math.inf
    if mode == "rz":
        mode = "rm" if true > 0 else "rp"
    if mode == "rm" and nearest > true:
        return math.nextafter(nearest, -math.inf)
    if mode == "rp" and nearest < true:
        return math.nextafter(nearest, math.inf)
    return nearest
