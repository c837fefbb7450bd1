"""PTX's cvt, between integers and floats of every width."""

import numpy as np

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.values.arithmetic import exact
from warpsight.sim.values.arithmetic.bits import (
    Bits,
    integer,
    limits,
    ordered,
    pack,
    saturated,
    unsigned,
)
from warpsight.sim.values.arithmetic.floats import clamped
from warpsight.sim.values.arithmetic.formats import (
    element_of,
    flushed,
    from_float,
    is_float,
    to_float,
    width_of,
)
from warpsight.sim.values.arithmetic.forms import Form, Rule, computes, elementwise
from warpsight.sim.values.arithmetic.rounding import FORMATS, rounded

_TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


@computes("cvt")
def _cvt(form: Form) -> Rule | None:
    target, source = form.types[:2]
    if form.has("pack"):
        return _pack_integers(target)
    if not is_float(source):
        return (_integer_to_float if is_float(target) else _between_integers)(form, target, source)
    if not is_float(target):
        return _float_to_integer(form, target, source)
    if lanes_of(target) == 4:
        return None  # the ISA does not say how two elements share their random bits
    one = _between_floats(form, element_of(target), element_of(source))
    if lanes_of(target) == lanes_of(source):
        return elementwise(one, target, (source, "ue8m0"))

    # Two floats, of which the first goes to the upper half. Scales or random bits come in a pair.
    width, shift = width_of(target), 16 if form.has("rs") else 8
    return lambda a, b, *pair: pack((one(b, *pair), one(a, *(x >> shift for x in pair))), width)


def _pack_integers(kind: str) -> Rule:
    width = bits_of(kind)

    def rule(a: Bits, b: Bits, rest: Bits | int = 0) -> Bits:
        fields = [saturated(integer(x, "s32"), kind) for x in (b, a)]
        return unsigned(pack(fields, width) | rest << 2 * width, 32)

    return rule


def _between_integers(form: Form, target: str, source: str) -> Rule:
    if form.has("sat"):
        return lambda a: saturated(ordered(a, source), target)
    return lambda a: integer(integer(a, source), target)


def _integer_to_float(form: Form, target: str, source: str) -> Rule:
    total = exact.double_sum if target == "f64" else exact.sum_for_rounding

    def rule(a: Bits) -> Bits:
        whole = ordered(a, source)
        values = whole.astype(np.float64)
        if bits_of(source) == 64:  # too long for a float64, but each half fits
            values = total((whole >> 32) * 2.0**32, (whole & 0xFFFFFFFF) * 1.0, form.rounding)
        return rounded(clamped(values, form), target, form.rounding)

    return rule


def _read(form: Form, a: Bits, source: str) -> np.ndarray:
    values = to_float(a, source)
    if source == "f32" and form.has("ftz") and not form.has("f16"):  # for f16 an H100 does not
        values = flushed(values, source)
    return _TO_WHOLE[form.choice(*_TO_WHOLE)](values) if form.has(*_TO_WHOLE) else values


def _float_to_integer(form: Form, target: str, source: str) -> Rule:
    (least, most), width = limits(target), bits_of(target)
    for_nan = 1 << width - 1 if source == "f64" or width == 64 else 0

    def rule(a: Bits) -> Bits:
        values = _read(form, a, source).astype(np.float64)
        whole = np.maximum(values, least).astype(np.uint64 if target == "u64" else np.int64)
        whole[values >= most] = most
        bits = whole.view(np.uint64)
        bits[np.isnan(values)] = for_nan
        return integer(bits.view(np.int64), target)

    return rule


def _between_floats(form: Form, target: str, source: str) -> Rule:
    mode, saturate = form.rounding, form.has("satfinite")

    def rule(a: Bits, extra: Bits | None = None) -> Bits:
        values = clamped(_read(form, a, source), form)
        if extra is not None and mode == "rs":
            spare = 23 - FORMATS[target].mantissa
            values, dither = np.broadcast_arrays(values, unsigned(extra, spare) / 2**spare)
            return rounded(values, target, mode, saturate, dither)
        if extra is not None:
            scale = to_float(extra, "ue8m0").astype(np.float64)
            values = values / scale if target == "s2f6" else values * scale
        if target == "s2f6":
            return from_float(values, target)
        if target == "f32" and form.has("ftz"):
            values = flushed(values, target)
        return rounded(values, target, mode, saturate)

    return rule
