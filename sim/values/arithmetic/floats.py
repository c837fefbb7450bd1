"""PTX's arithmetic on floats. An approximate instruction gives the true result, rounded."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from warpsight.sim.values.arithmetic import exact
from warpsight.sim.values.arithmetic.bits import Bits, unsigned
from warpsight.sim.values.arithmetic.formats import (
    SMALLEST_NORMAL,
    element_of,
    extreme,
    flushed,
    to_float,
    width_of,
)
from warpsight.sim.values.arithmetic.forms import Form, Rule, computes, elementwise
from warpsight.sim.values.arithmetic.rounding import FORMATS, rounded

_OUT_OF_BOUNDS = 0x7FF7  # the NaN with which TMA can fill what lies outside a tensor

# Each on arrays, and on fractions.
_ROUNDED: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "mul": (operator.mul, operator.mul),
    "div": (operator.truediv, operator.truediv),
    "rcp": (np.reciprocal, lambda x: 1 / x),
    "sqrt": (np.sqrt, exact.root),
}
_APPROXIMATE: dict[str, Callable[..., np.ndarray]] = {
    "ex2": np.exp2, "lg2": np.log2, "sin": np.sin, "cos": np.cos, "tanh": np.tanh,
    "rsqrt": lambda x: 1 / np.sqrt(x.astype(np.float64)),
}  # fmt: skip


def clamped(values: np.ndarray, form: Form) -> np.ndarray:
    if form.has("sat"):
        return np.where(values > 0, np.minimum(values, 1), 0)  # NaN gives 0 too
    return np.where(values <= 0, 0, values) if form.has("relu") else values


def _flushed_result(values: np.ndarray, name: str, mode: str) -> np.ndarray:
    """An H100 rounds as if exponents had no end, and flushes what is then still too small."""
    if values.dtype != np.float64 or name == "f64":
        return flushed(values, name)
    least = SMALLEST_NORMAL[name]
    gap = least / 2 ** (FORMATS[name].mantissa + 1)
    nearest, away = least - gap / 2, math.nextafter(least - gap, 1)
    bounds = {"rn": (nearest, nearest), "rm": (away, least), "rp": (least, away)}
    below, above = bounds.get(mode, (least, least))
    small = (values > -below) & (values < above)
    return values * ~small if small.any() else values


def _on_numbers(form: Form, function: Callable[..., np.ndarray], count: int = 3) -> Rule:
    """What all of them share: unpack and flush the arguments, then clamp and round the result."""
    result, *sources = form.types
    if len(sources) == 1:  # mixed precision, in which the addend has the result's type
        sources = [*sources * (count - 1), result]
    sources = sources or [result] * count
    name, names = element_of(result), [element_of(source) for source in sources]
    flushes, mode = form.has("ftz"), form.rounding

    def rule(*args: Bits) -> Bits:
        numbers = list(map(to_float, args, names))
        values = function(*(map(flushed, numbers, names) if flushes else numbers))
        values = _flushed_result(values, name, mode) if flushes else values
        bits = rounded(clamped(values, form), name, mode)
        if form.has("oob"):
            outside = (args[0] & 0x7FFF == _OUT_OF_BOUNDS) | (args[1] & 0x7FFF == _OUT_OF_BOUNDS)
            return np.where(outside, 0, bits)
        return bits

    return elementwise(rule, result, sources)


def _is_native(form: Form) -> bool:
    """Whether NumPy's own operation on the arguments rounds just as the instruction does."""
    return form.rounding == "rn" and element_of(form.types[0]) in ("f32", "f64")


@computes("add sub", on_floats=True)
def _add(form: Form) -> Rule:
    if _is_native(form):
        return _on_numbers(form, getattr(operator, form.mnemonic), 2)
    total = exact.double_sum if form.has("f64") else exact.sum_for_rounding
    mode, adds = form.rounding, form.mnemonic == "add"
    return _on_numbers(form, lambda a, b: total(a, b if adds else -b, mode), 2)


@computes("fma mad", on_floats=True)
def _fma(form: Form) -> Rule:
    mode = form.rounding

    def fma(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
        if a.dtype == np.float64:
            return exact.double_fma(a, b, c, mode)
        return exact.sum_for_rounding(np.multiply(a, b, dtype=np.float64), c, mode)

    return _on_numbers(form, fma)


@computes("mul div rcp sqrt", on_floats=True)
def _rounded_once(form: Form) -> Rule:
    on_arrays, on_fractions = _ROUNDED[form.mnemonic]
    if form.mnemonic == "div" and form.has("approx"):
        # It multiplies by the reciprocal, which is flushed for a huge divisor.
        return _on_numbers(form, lambda a, b: a / np.where(np.abs(b) > 2.0**126, b * np.inf, b))
    if form.has("approx") and form.has("f64"):
        return _on_upper_word(on_arrays)
    if _is_native(form) and not form.has("ftz"):
        return _on_numbers(form, on_arrays)

    def function(*args: np.ndarray) -> np.ndarray:
        estimate = on_arrays(*(arg.astype(np.float64) for arg in args))
        if form.has("f64"):
            return exact.by_fractions(on_fractions, estimate, form.rounding, *args)
        return estimate

    return _on_numbers(form, function)


@computes(" ".join(_APPROXIMATE), on_floats=True)
def _approximate(form: Form) -> Rule:
    function = _APPROXIMATE[form.mnemonic]
    if form.has("ftz") and form.has("f64"):
        return _on_upper_word(function)
    return _on_numbers(form, function)


def _on_upper_word(function: Callable[..., np.ndarray]) -> Rule:
    """The rough forms for f64 neither read nor write the low 32 bits."""
    rule = _on_numbers(Form("", ("ftz", "f64")), function)
    return lambda a: rule(a >> 32 << 32) >> 32 << 32


@computes("min max", on_floats=True)
def _min_max(form: Form) -> Rule:
    keep_nan, absolute = form.has("NaN"), form.has("abs")

    def function(*args: np.ndarray) -> np.ndarray:
        compared = map(np.abs, args) if absolute else args
        best = reduce(lambda a, b: extreme(form.mnemonic, a, b, keep_nan), compared)
        if form.has("xorsign"):
            return np.where(np.signbit(args[0]) ^ np.signbit(args[1]), -best, best)
        return best

    return _on_numbers(form, function)


@computes("abs neg", on_floats=True)
def _sign(form: Form) -> Rule:
    return _on_numbers(form, np.abs if form.mnemonic == "abs" else np.negative)


@computes("copysign")
def _copysign(form: Form) -> Rule:
    """The sign comes from the first operand, unlike in C."""
    top = width_of(form.types[0]) - 1
    return lambda a, b: (a >> top & 1) << top | unsigned(b, top)
