"""PTX's integer arithmetic, where no operator of a Program has its meaning."""

import numpy as np

from warpsight.sim.values.arithmetic.bits import Bits, integer, ordered, saturated, signed, unsigned
from warpsight.sim.values.arithmetic.formats import element_of
from warpsight.sim.values.arithmetic.forms import Form, Rule, computes, elementwise

_BINARY: dict[str, np.ufunc] = {
    "add": np.add, "sub": np.subtract, "min": np.minimum, "max": np.maximum,
}  # fmt: skip


def _fitted(form: Form, values: Bits, kind: str) -> Bits:
    values = np.maximum(values, 0) if form.has("relu") else values
    return saturated(values, kind) if form.has("sat") else integer(values, kind)


@computes(" ".join(_BINARY), on_floats=False)
def _binary(form: Form) -> Rule:
    (whole,), function = form.types, _BINARY[form.mnemonic]
    kind = element_of(whole)

    def rule(a: Bits, b: Bits) -> Bits:
        return _fitted(form, function(ordered(a, kind), ordered(b, kind)).astype(np.int64), kind)

    return elementwise(rule, whole, (whole, whole))


@computes("mad mul24 mad24", on_floats=False)
def _multiply(form: Form) -> Rule | None:
    (kind,), width = form.types, 32 if form.mnemonic == "mad" else 24
    if form.mnemonic == "mad" and not form.has("sat"):
        return None
    factor = signed if kind == "s32" else unsigned
    dropped = 2 * width - 32 if form.has("hi") else 0

    def rule(a: Bits, b: Bits, c: Bits | None = None) -> Bits:
        product = integer(factor(a, width) * factor(b, width) >> dropped, kind)
        return product if c is None else _fitted(form, product + integer(c, kind), kind)

    return rule


@computes("sad")
def _sad(form: Form) -> Rule:
    (kind,) = form.types
    return lambda a, b, c: integer(
        c + np.where(ordered(a, kind) < ordered(b, kind), b - a, a - b), kind
    )


@computes("dp4a dp2a")
def _dot_product(form: Form) -> Rule:
    count, first = int(form.mnemonic[2]), 2 if form.has("hi") else 0
    width = 32 // count
    left, right = (signed if kind == "s32" else unsigned for kind in form.types)

    def rule(a: Bits, b: Bits, c: Bits) -> Bits:
        for at in range(count):
            c = c + left(a >> width * at, width) * right(b >> 8 * (first + at), 8)
        return integer(c, "s32" if form.has("s32") else "u32")

    return rule


@computes("createpolicy")
def _cache_policy(form: Form) -> Rule:
    """A policy is opaque, and changes no value."""
    return lambda *args: np.zeros((), np.int64)
