"""PTX's instructions that read other lanes, which lie along the last axis. All count as active."""

from functools import reduce

import numpy as np

from warpsight.sim.ir.expr import TWO_RESULTS
from warpsight.sim.values.arithmetic.bits import Bits, integer, pack, unsigned
from warpsight.sim.values.arithmetic.formats import extreme, to_float
from warpsight.sim.values.arithmetic.forms import Form, Rule, computes
from warpsight.sim.values.arithmetic.rounding import rounded

_LANES = np.arange(32)


def _in_every_lane(*args: Bits) -> tuple[Bits, ...]:
    return tuple(np.broadcast_arrays(*args, _LANES)[:-1])


@computes("shfl")
def _shuffle(form: Form) -> Rule:
    mode = form.choice("idx", "up", "down", "bfly")

    def rule(a: Bits, b: Bits, c: Bits, members: Bits) -> tuple[Bits, Bits]:
        a, b, c = _in_every_lane(a, b & 31, c)
        segment = c >> 8 & 31
        first = _LANES & segment
        limit = first | c & 31 & ~segment
        sources = {"idx": first | b & ~segment, "up": _LANES - b, "down": _LANES + b}
        source = sources.get(mode, _LANES ^ b)
        in_range = source >= limit if mode == "up" else source <= limit
        value = np.take_along_axis(a, np.where(in_range, source, _LANES), -1)
        return unsigned(value, 32), in_range.astype(np.int64)

    return rule


@computes("match")
def _match(form: Form) -> Rule:
    def rule(a: Bits, members: Bits) -> Bits | tuple[Bits, Bits]:
        a, members = _in_every_lane(integer(a, form.types[0]), unsigned(members, 32))
        alike = pack([(a == a[..., [lane]]).astype(np.int64) for lane in range(32)], 1) & members
        if form.has("any"):
            return alike
        agree = (alike == members).astype(np.int64)
        return (members * agree, agree) if form.has(TWO_RESULTS) else members * agree

    return rule


@computes("redux", on_floats=True)
def _reduce(form: Form) -> Rule:
    operation, keep_nan = form.choice("min", "max"), form.has("NaN")

    def rule(a: Bits, members: Bits) -> Bits:
        a, members = _in_every_lane(a, members)
        own = np.abs(to_float(a, "f32")) if form.has("abs") else to_float(a, "f32")
        others = (np.where(members >> lane & 1, own[..., [lane]], own) for lane in range(32))
        return rounded(reduce(lambda x, y: extreme(operation, x, y, keep_nan), others), "f32")

    return rule


@computes("movmatrix")
def _transpose(form: Form) -> Rule:
    """Four lanes hold a row of an 8 × 8 matrix, two elements each."""
    row, column = _LANES // 4, 2 * (_LANES % 4)

    def rule(a: Bits) -> Bits:
        (a,) = _in_every_lane(a)
        return pack([a[..., 4 * (column + at) + row // 2] >> 16 * (row % 2) for at in (0, 1)], 16)

    return rule
