"""PTX's instructions that pick, move and count bits."""

import numpy as np

from warpsight.sim.dtypes import bits_of
from warpsight.sim.values.arithmetic.bits import Bits, integer, pack, unsigned
from warpsight.sim.values.arithmetic.comparisons import LOGIC
from warpsight.sim.values.arithmetic.forms import Form, Rule, computes

_NOT_FOUND = 0xFFFFFFFF
# prmt's modes, as the selectors that each value of c's two low bits stands for.
_SELECTORS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _ones(count: Bits) -> Bits:
    """NumPy shifts everything out at 64 and beyond, where C would not."""
    return ~(-1 << count)


def _count(form: Form, bits: Bits) -> Bits:
    return np.minimum(unsigned(bits, 32), 32) if form.has("clamp") else bits & 31


@computes("cnot")
def _cnot(form: Form) -> Rule:
    return lambda a: (integer(a, form.types[0]) == 0).astype(np.int64)


@computes("lop3")
def _lop3(form: Form) -> Rule:
    def rule(a: Bits, b: Bits, c: Bits, table: Bits, q: Bits | None = None) -> object:
        d = np.zeros(1, np.int64)
        for row in range(8):
            matches = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            d = d | matches & -(table >> row & 1)
        d = unsigned(d, 32)
        return d if q is None else (d, LOGIC[form.modifiers[0]](d != 0, q != 0).astype(np.int64))

    return rule


@computes("shf")
def _funnel_shift(form: Form) -> Rule:
    def rule(a: Bits, b: Bits, c: Bits) -> Bits:
        count = _count(form, c)
        return unsigned(pack((a, b), 32) >> (32 - count if form.has("l") else count), 32)

    return rule


@computes("prmt")
def _permute(form: Form) -> Rule:
    mode = _SELECTORS.get(form.modifiers[-1])

    def rule(a: Bits, b: Bits, c: Bits) -> Bits:
        source, selectors = pack((a, b), 32), np.take(mode, c & 3) if mode else c
        picked = []
        for at in range(4):
            selector = selectors >> 4 * at
            byte = source >> 8 * (selector & 7)
            picked.append(np.where(selector & 8, -(byte >> 7 & 1), byte))
        return pack(picked, 8)

    return rule


@computes("bfe")
def _extract(form: Form) -> Rule:
    (kind,) = form.types

    def rule(a: Bits, start: Bits, length: Bits) -> Bits:
        a, start, length = integer(a, kind), start & 255, length & 255
        if kind[0] == "u":
            return a >> start & _ones(np.clip(64 - start, 0, length))
        negative = (a >> np.maximum(start + length - 1, 0) & 1) * (length > 0)
        return a >> start & _ones(length) | -negative << length

    return rule


@computes("bfi")
def _insert(form: Form) -> Rule:
    def rule(a: Bits, b: Bits, start: Bits, length: Bits) -> Bits:
        field = _ones(length & 255) << (start & 255)
        return integer(b & ~field | a << (start & 255) & field, form.types[0])

    return rule


@computes("szext")
def _extend(form: Form) -> Rule:
    def rule(a: Bits, b: Bits) -> Bits:
        count = _count(form, b)
        return a << 64 - count >> 64 - count if form.has("s32") else a & _ones(count)

    return rule


@computes("bmsk")
def _mask(form: Form) -> Rule:
    return lambda a, b: unsigned(_ones(_count(form, b)) << _count(form, a), 32)


@computes("brev")
def _reverse(form: Form) -> Rule:
    return lambda a: pack([a >> at for at in reversed(range(bits_of(form.types[0])))], 1)


@computes("bfind")
def _find_highest(form: Form) -> Rule:
    (kind,) = form.types

    def rule(a: Bits) -> Bits:
        a = integer(a, kind)
        a = a ^ a >> 63 if kind[0] == "s" else a  # the highest bit that is unlike the sign
        for by in (1, 2, 4, 8, 16, 32):
            a = a | a >> by
        length = np.bitwise_count(a.view(np.uint64)).astype(np.int64)
        found = bits_of(kind) - length if form.has("shiftamt") else length - 1
        return np.where(a == 0, _NOT_FOUND, found)

    return rule
