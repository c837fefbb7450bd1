"""PTX instructions that only compute: the unit that each occupies, and its integer meaning."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from warpsight.sim.dtypes import bits_of
from warpsight.sim.frontends.decoders.warp_wide import LANE, reduce, shuffle, vote
from warpsight.sim.frontends.tirx.expressions import dtype_of
from warpsight.sim.ir.casts import data, wrap
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import OFFSET_MASK, RANK_SHIFT, Apply, Expr, Missing

if TYPE_CHECKING:
    from warpsight.sim.frontends.decoders.instruction import Instruction

_MNEMONICS = {
    "": "mov cvta createpolicy",
    "fma": "add sub mul fma mad mul24 mad24 dp4a dp2a",
    "convert": "cvt",
    "special": "ex2 lg2 rcp sqrt rsqrt sin cos tanh div rem",
    "shuffle": "shfl redux movmatrix match",
    "alu": "min max abs neg and or xor not cnot lop3 shl shr shf prmt set setp selp slct testp"
    " copysign popc clz fns bfind brev bfe bfi szext bmsk sad mapa vote elect activemask",
}
_UNITS = {mnemonic: unit for unit, names in _MNEMONICS.items() for mnemonic in names.split()}
_SAME_AS = {"and": "and_", "or": "or_", "shl": "lshift", "shr": "rshift", "popc": "popcount"}
_SAME_AS |= {name: name for name in ("add", "sub", "mul", "div", "rem", "min", "max", "abs", "xor")}
_UNSIGNED_COMPARISONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


def decoder_for(instruction: Instruction) -> Callable[[Instruction], None] | None:
    return _decode if _mnemonic(instruction) in _UNITS else None


def _mnemonic(instruction: Instruction) -> str:
    return str(instruction.entry.ptx_name).partition(".")[0]


def _decode(i: Instruction) -> None:
    mnemonic = _mnemonic(i)
    unit = _UNITS[mnemonic]
    inputs = [i.reader.expr(node) for node in i.sources if node is not None]
    types = [token for slot, token in i.mods.items() if slot.endswith("type") and token]
    if mnemonic != "mov" and any(token[0] in "fet" or token[:2] in ("bf", "ue") for token in types):
        unit = "packed" if unit == "fma" and "f32x2" in types else unit
        result = data(*inputs, unit=unit, what=i.spelling)
        i.returns(result if len(i.results) == 1 else i.reader.keep(result))
        return
    unit = "alu" if unit in ("fma", "convert") else unit
    values = _integer_results(i, mnemonic, inputs, unit)
    if values is None:
        why = f"the result of {i.spelling}, which Warpsight counts but does not evaluate"
        values = [Missing(why, tuple(inputs), unit)]
    if len(i.results) > 1:  # a result may also be an input
        values = [i.reader.keep(value) for value in values]
    for result, value in zip(i.results, values * len(i.results), strict=False):
        if result is not None:
            i.reader.assign(result, wrap(value, dtype_of(result)))


def _integer_results(
    i: Instruction, mnemonic: str, inputs: list[Expr], unit: str
) -> list[Expr] | None:
    mods = set(i.mods.values())
    if mnemonic == "mov":
        return _move(i, inputs)
    if mnemonic in ("cvta", "cvt") and len(inputs) == 1 and "sat" not in mods:
        return inputs
    if mnemonic == "mapa":
        offset = apply("and_", inputs[0], OFFSET_MASK)
        return [apply("or_", offset, apply("lshift", inputs[1], RANK_SHIFT), unit=unit)]
    if mnemonic == "vote":
        return [vote(i.mods["mode"], inputs[0])]
    if mnemonic == "elect":
        return [Apply("shuffle", (LANE, 0)), Apply("elect")]
    if mnemonic == "activemask":
        return [Apply("active")]
    if mnemonic == "shfl" and len(i.results) == 1:
        width = apply("sub", 32, apply("and_", apply("rshift", inputs[2], 8), 31))
        return [shuffle(inputs[0], i.mods["mode"], inputs[1], width)]
    if mods & {"sat", "relu"}:
        return None
    if mnemonic == "selp":
        return [apply("select", inputs[2], inputs[0], inputs[1], unit=unit)]

    kind = i.mods.get("type", "")
    if kind[1:].isdigit():  # the instruction's type decides the sign, not the register's
        typed = ("int" if kind[0] == "s" else "uint") + kind[1:]
        inputs = [wrap(value, typed) for value in inputs[:2]] + inputs[2:]
    elif kind != "pred":
        return None
    if mnemonic in ("shl", "shr"):
        inputs[1] = apply("min", wrap(inputs[1], "uint32"), 64)  # PTX clamps the count
    if "hi" in mods and mnemonic in ("mul", "mad"):
        upper = apply("rshift", apply("mul", *inputs[:2]), bits_of(kind), unit=unit)
        return [apply("add", upper, inputs[2]) if mnemonic == "mad" else upper]
    if mnemonic == "redux":
        return [reduce(i.mods["op"], inputs[0])]
    if mnemonic == "clz":
        return [apply("sub", bits_of(kind), apply("bit_length", inputs[0], unit=unit))]
    if mnemonic == "bfe" and kind[0] == "u":
        field = apply("sub", apply("lshift", 1, inputs[2]), 1)
        return [apply("and_", apply("rshift", *inputs[:2]), field, unit=unit)]
    if mnemonic in _SAME_AS:
        return [apply(_SAME_AS[mnemonic], *inputs, unit=unit)]
    if mnemonic == "mad":
        return [apply("add", apply("mul", *inputs[:2]), inputs[2], unit=unit)]
    if mnemonic == "neg":
        return [apply("sub", 0, inputs[0], unit=unit)]
    if mnemonic == "not":
        return [apply("xor", inputs[0], 1 if kind == "pred" else -1, unit=unit)]
    if i.name == "setp":
        comparison = next(iter(i.mods.values()))
        return [apply(_UNSIGNED_COMPARISONS.get(comparison, comparison), *inputs, unit=unit)]
    return None


def _move(i: Instruction, inputs: list[Expr]) -> list[Expr]:
    """A copy, a pack or an unpack. They carry float pairs and descriptors alike."""
    if len(inputs) == len(i.results):
        return inputs
    bits = bits_of(i.mods["type"]) // max(len(inputs), len(i.results))
    if len(inputs) == 1:
        return [apply("rshift", inputs[0], bits * part) for part in range(len(i.results))]
    packed: Expr = 0
    for part, value in enumerate(inputs):
        packed = apply("or_", packed, apply("lshift", wrap(value, f"uint{bits}"), bits * part))
    return [packed]
