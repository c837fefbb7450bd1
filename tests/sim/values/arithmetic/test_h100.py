"""The rules and the decoders against what an H100 computed, as benchmarks/instructions recorded.

Every bit must agree, but that any NaN stands for another, and that an approximate instruction or
an MMA's sum may be off by its stated error.
"""

import json
import lzma
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from tests.sim.values.arithmetic.evaluation import run
from warpsight.sim.dtypes import lanes_of
from warpsight.sim.values.arithmetic import fragments
from warpsight.sim.values.arithmetic.formats import (
    combine,
    element_of,
    is_float,
    to_float,
    width_of,
)

RECORDED = json.loads(lzma.decompress(Path(__file__).with_name("h100.json.xz").read_bytes()))


def array(digits):
    size = len(digits) // 2 // RECORDED["lanes"]
    return np.frombuffer(bytes.fromhex(digits), f"<u{size}").reshape(-1, 32)


COLUMNS = {name: array(digits) for name, digits in RECORDED["columns"].items()}
FORMS = defaultdict(list)
for _form in RECORDED["forms"]:
    FORMS[_form["spelling"].split(".")[0]].append(_form)


def cases(mnemonic):
    for form in FORMS[mnemonic]:
        operands = [[COLUMNS.get(x, x) for x in operand] for operand in form["operands"]]
        yield form["spelling"], form["results"], operands, list(map(array, form["found"]))


def stated_error(spelling, operands, true):
    """What the ISA allows an approximate instruction, or None for an exact one."""
    mnemonic, *modifiers = spelling.split(".")
    if not {"approx", "full"} & set(modifiers):
        return None
    name = element_of(modifiers[-1])
    size, ulp = np.abs(true), np.spacing(np.abs(true).astype(np.float32))
    x = np.abs(to_float(operands[0][0], name))
    match mnemonic, name:
        case "sin" | "cos", _:
            return np.select([x <= 2 * np.pi, x <= 100 * np.pi], [2**-20.5, 2**-14.7], np.inf)
        case "lg2", _:
            return np.where((x > 0.5) & (x < 2), 2**-22, size * 2**-22)
        case "tanh", _:
            return {"f32": size * 2**-11, "f16": 2**-10.987, "bf16": 2**-8}[name]
        case "ex2", "f16" | "bf16":
            return np.maximum(size, 2**-14) * 2**-9.9 if name == "f16" else size * 2**-7
        case _, "f64":  # it states none. With ftz there are only 20 bits of mantissa
            return size * (2**-19 if "ftz" in modifiers else 2**-51)
        case "sqrt" | "rsqrt", _:
            return size * 2**-22.9
    return ulp * (1 if mnemonic == "rcp" else 2)


def is_defined(spelling, operands):
    """The lanes that count. In the others PTX gives no result, or the card departs from it."""
    (mnemonic, *_, kind), args = spelling.split("."), [operand[0] for operand in operands]
    if mnemonic in ("div", "rem") and not is_float(kind):
        return args[1] != 0
    if mnemonic == "fns":
        return (args[1] < 32) & (args[2] != 1 << 31)
    if mnemonic in ("bfe", "bfi") and kind.endswith("64"):  # it reads more than their low bytes
        return (args[-2] < 256) & (args[-1] < 256)
    if spelling.startswith("cvt.rna"):  # it loses a NaN whose payload lies in the low bits
        return ~np.isnan(to_float(args[0], "f32")) | (args[0] & 0x7FC000 != 0)
    return True


def differs(spelling, kind, operands, ours, cards):
    ours = np.broadcast_to(ours, cards.shape).astype(cards.dtype)
    if not is_float(kind) or spelling.startswith(("mov", "selp", "slct", "copysign")):
        return (ours != cards) & is_defined(spelling, operands)
    wrong = np.zeros(cards.shape, bool)
    for shift in range(0, width_of(kind) * lanes_of(kind), width_of(kind)):
        a, b = (to_float(bits >> shift, kind).astype(np.float64) for bits in (ours, cards))
        agrees = ((ours ^ cards) >> shift & (1 << width_of(kind)) - 1 == 0) | (a != a) & (b != b)
        if (error := stated_error(spelling, operands, a)) is not None:
            agrees |= np.abs(a - b) <= error
        wrong |= ~agrees
    return wrong & is_defined(spelling, operands)


def report(spelling, operands, ours, cards, wrong):
    """The first lane that is wrong."""
    at = tuple(np.argwhere(wrong)[0])
    given = [x if isinstance(x, int) else x[at] for operand in operands for x in operand]
    ours = np.broadcast_to(ours, cards.shape).astype(cards.dtype)[at]
    given = " ".join(f"{x:#x}" for x in given)
    return f"{spelling} {given} gives {ours:#x}, not {cards[at]:#x} ({wrong.sum()} lanes)"


@pytest.fixture(autouse=True)
def quietly():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("mnemonic", sorted(FORMS.keys() - {"mma", "ldmatrix", "stmatrix", "atom"}))
def test_an_instruction_gives_what_the_card_does(mnemonic):
    failures = []
    for spelling, kinds, operands, found in cases(mnemonic):
        types = [
            "bool" if kind == "pred" else f"uint{8 * cards.itemsize}"
            for kind, cards in zip(kinds, found, strict=True)
        ]
        for signed in (False, True):  # a register's own sign must not matter
            results = run(spelling, types, operands, signed)
            for kind, ours, cards in zip(kinds, results, found, strict=True):
                if (wrong := differs(spelling, kind, operands, ours, cards)).any():
                    failures.append(report(spelling, operands, ours, cards, wrong))
    assert not failures, "\n".join(dict.fromkeys(failures))


def test_atomics_leave_what_the_card_does():
    for spelling, (kind,), operands, (cards,) in cases("atom"):
        _, space, operation, *_ = spelling.split(".")
        old, value = (column.astype(np.int64) for (column,) in operands)
        ours = combine(operation, kind, old, value, flush=space == "global")
        wrong = differs(spelling, kind, operands, ours, cards)
        assert not wrong.any(), report(spelling, operands, ours, cards, wrong)


def by_warp(registers):
    """Of shape (warps, registers, 32)."""
    return np.stack(registers, 1).astype(np.int64)


def rows_of(words):
    return np.stack(words, -1).view(np.uint8)


def test_ldmatrix_and_stmatrix_move_what_the_card_does():
    for spelling, _, (words,), found in cases("ldmatrix"):
        ours = [fragments.ldmatrix(spelling, rows) for rows in rows_of(words)]
        assert np.array_equal(ours, by_warp(found)), spelling
    for spelling, _, (words,), found in cases("stmatrix"):
        ours = [fragments.stmatrix(spelling, registers) for registers in by_warp(words)]
        assert np.array_equal(ours, rows_of(found)), spelling


def test_mma_sync_gives_what_the_card_does():
    """Even warps have small integers. On the others, the card cuts each term short as it sums."""
    for spelling, (kind, *_), operands, found in cases("mma"):
        name = kind.removeprefix("matrix.")
        for warp, (*given, cards) in enumerate(zip(*map(by_warp, (*operands, found)), strict=True)):
            ours = fragments.mma_sync(spelling, *given)
            if name == "s32" or warp % 2 == 0:
                assert np.array_equal(ours, cards), (spelling, warp)
                continue
            sizes = fragments.mma_sync(spelling, *map(without_signs, form_types(spelling), given))
            a, b, size = (fragments.accumulator_matrix(x, name) for x in (ours, cards, sizes))
            close = np.abs(a - b) <= size * (2**-21 if name == "f32" else 2**-10)
            assert (close | (a == b) | np.isnan(a) & np.isnan(b)).all(), (spelling, warp)


def form_types(spelling):
    """Of A, B and C."""
    return spelling.split(".")[-3:]


def without_signs(name, registers):
    return registers & {8: 0x7F7F7F7F, 16: 0x7FFF7FFF, 32: 0x7FFFFFFF}[width_of(name)]
