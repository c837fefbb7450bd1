"""PTX's comparisons and selections."""

import operator
from collections.abc import Callable

import numpy as np

from warpsight.sim.dtypes import lanes_of
from warpsight.sim.ir.expr import TWO_RESULTS
from warpsight.sim.values.arithmetic.bits import Bits, integer, ordered, pack
from warpsight.sim.values.arithmetic.formats import (
    element_of,
    flushed,
    from_float,
    is_float,
    is_subnormal,
    to_float,
    width_of,
)
from warpsight.sim.values.arithmetic.forms import Form, Rule, computes

# Those that end in "u" also hold if either side is a NaN.
_COMPARISONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "eq": operator.eq, "ne": lambda a, b: (a < b) | (a > b),
    "lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge,
    "lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge,
    "equ": lambda a, b: ~((a < b) | (a > b)), "neu": operator.ne,
    "ltu": lambda a, b: ~(a >= b), "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b), "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~np.isnan(a) & ~np.isnan(b), "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}  # fmt: skip
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def _number(form: Form, bits: Bits, name: str) -> np.ndarray:
    if not is_float(name):
        return ordered(bits, name)
    return flushed(to_float(bits, name), name) if form.has("ftz") else to_float(bits, name)


def _compare(form: Form, a: Bits, b: Bits) -> list[np.ndarray]:
    """The outcome for each element of the operands."""
    source, holds = form.types[-1], _COMPARISONS[form.modifiers[0]]
    name, width = element_of(source), width_of(source)
    shifts = range(0, width * lanes_of(source), width)
    return [holds(_number(form, a >> by, name), _number(form, b >> by, name)) for by in shifts]


def _joined(form: Form, outcome: np.ndarray, c: Bits | None) -> Bits:
    return (outcome if c is None else LOGIC[form.choice(*LOGIC)](outcome, c != 0)).astype(np.int64)


@computes("setp")
def _setp(form: Form) -> Rule:
    def rule(a: Bits, b: Bits, c: Bits | None = None) -> Bits | tuple[Bits, Bits]:
        first, *upper = _compare(form, a, b)
        if not form.has(TWO_RESULTS):
            return _joined(form, first, c)
        return _joined(form, first, c), _joined(form, upper[0] if upper else ~first, c)

    return rule


@computes("set")
def _set(form: Form) -> Rule:
    target, source = form.types[0], form.types[-1]
    true = from_float(np.ones(1), target) if is_float(target) else -1
    width = width_of(target) * lanes_of(target) // lanes_of(source)

    def rule(a: Bits, b: Bits, c: Bits | None = None) -> Bits:
        bits = pack([_joined(form, outcome, c) * true for outcome in _compare(form, a, b)], width)
        return integer(bits, target) if target in ("s16", "s32") else bits

    return rule


def _either(condition: np.ndarray, a: Bits, b: Bits, kind: str) -> Bits:
    return integer(np.where(condition, a, b), kind)


@computes("selp")
def _selp(form: Form) -> Rule:
    return lambda a, b, c: _either(c != 0, a, b, form.types[0])


@computes("slct")
def _slct(form: Form) -> Rule:
    target, source = form.types
    return lambda a, b, c: _either(_number(form, c, source) >= 0, a, b, target)


@computes("testp")
def _testp(form: Form) -> Rule:
    name = form.types[0]
    tests: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "finite": np.isfinite,
        "infinite": np.isinf,
        "number": lambda x: ~np.isnan(x),
        "notanumber": np.isnan,
        "normal": lambda x: np.isfinite(x) & ~is_subnormal(x, name),  # zero counts
        "subnormal": lambda x: is_subnormal(x, name),
    }
    return lambda a: tests[form.modifiers[0]](to_float(a, name)).astype(np.int64)
