"""PTX instructions that only compute: the pipe that each occupies, and its meaning on integers."""

from warpsight.sim.dtypes import bits_of
from warpsight.sim.frontends.decoders.instruction import Instruction, decodes
from warpsight.sim.frontends.decoders.warp_wide import LANE, reduce, shuffle, vote
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT, TWO_RESULTS, Apply, Data, Expr, dtype_of
from warpsight.sim.ir.operators import apply

_MNEMONICS = {
    "": "mov cvta createpolicy",
    "fma": "add sub mul fma mad mul24 mad24 dp4a dp2a",
    "convert": "cvt",
    "special": "ex2 lg2 rcp sqrt rsqrt sin cos tanh div rem",
    "shuffle": "shfl redux movmatrix match",
    "alu": "min max abs neg and or xor not cnot lop3 shl shr shf prmt set setp selp slct testp"
    " copysign popc clz fns bfind brev bfe bfi szext bmsk sad mapa vote elect activemask",
}
UNITS = {mnemonic: unit for unit, names in _MNEMONICS.items() for mnemonic in names.split()}
_SAME_AS = {"and": "and_", "or": "or_", "shl": "lshift", "shr": "rshift", "popc": "popcount"}
_SAME_AS |= {name: name for name in ("add", "sub", "mul", "div", "rem", "min", "max", "abs", "xor")}
_UNSIGNED_COMPARISONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


@decodes("|".join(UNITS))
def _compute(i: Instruction) -> None:
    builder, unit = i.builder, UNITS[i.mnemonic]
    results, inputs = i.take_results(), list(i.take_rest())
    if i.mnemonic == "mov" or not i.on_floats:
        unit = "alu" if unit in ("fma", "convert") else unit
        if values := _integer_results(i, len(results), inputs, unit):
            if len(results) > 1:  # a result may also be an input
                values = [builder.keep(value) for value in values]
            for result, value in zip(results, values, strict=True):
                builder.assign(result, wrap(value, result.dtype) if result else value)
            return
    elif unit == "fma" and i.has("f32x2"):
        unit = "packed"
    modifiers = (*i.modifiers, TWO_RESULTS) if len(results) > 1 else tuple(i.modifiers)
    whole: Expr = Data(f"ptx.{i.mnemonic}", tuple(inputs), unit, "", modifiers, not i.on_floats)
    if len(results) > 1:
        whole = builder.keep(whole)
    for position, result in enumerate(results):
        value = Data("part", (whole, position)) if len(results) > 1 else whole
        builder.assign(result, value if i.on_floats or not result else wrap(value, result.dtype))


def _typed(value: Expr, kind: str) -> Expr:
    """An instruction's type decides the sign and the width, and not the register's."""
    return wrap(value, _dtype(kind))


def _dtype(kind: str) -> str:
    return ("int" if kind[0] == "s" else "uint") + kind[1:]


def _integer_results(
    i: Instruction, results: int, inputs: list[Expr], unit: str
) -> list[Expr] | None:
    """None if no operator of a Program has the instruction's meaning."""
    mnemonic = i.mnemonic
    if mnemonic == "mov":
        return _move(i, results, inputs)
    if mnemonic == "cvta":
        return inputs
    if i.has("sat", "relu"):
        return None
    if mnemonic == "cvt":
        value = inputs[0]
        for kind in reversed(i.types):
            if bits_of(kind) < 32 or (kind == i.types[1] and dtype_of(value) != _dtype(kind)):
                value = _typed(value, kind)
        return [value]
    if mnemonic == "mapa":
        offset = apply("and_", inputs[0], OFFSET_MASK)
        return [apply("or_", offset, apply("lshift", inputs[1], RANK_SHIFT), unit=unit)]
    if mnemonic == "vote":
        return [vote(i.modifiers[1], *inputs)]
    if mnemonic == "elect":
        return [Apply("shuffle", (LANE, 0)), Apply("elect")]
    if mnemonic == "activemask":
        return [Apply("active")]
    if mnemonic == "shfl" and results == 1:
        return [shuffle(inputs[0], i.modifiers[1], inputs[1], inputs[2])]
    if mnemonic == "selp":
        return [apply("select", inputs[2], inputs[0], inputs[1], unit=unit)]

    kind = i.types[0] if len(i.types) == 1 else ""
    if kind[1:].isdigit():
        typed = 1 if mnemonic in ("shl", "shr") else 2  # a count is a u32 whatever is shifted
        inputs = [_typed(value, kind) for value in inputs[:typed]] + inputs[typed:]
    elif kind != "pred":
        return None
    if mnemonic in ("shl", "shr"):
        inputs[1] = apply("min", wrap(inputs[1], "uint32"), 64)  # PTX clamps the count
    if i.has("hi") and mnemonic in ("mul", "mad"):
        upper = apply("rshift", apply("mul", *inputs[:2]), bits_of(kind), unit=unit)
        return [apply("add", upper, inputs[2]) if mnemonic == "mad" else upper]
    if mnemonic == "redux":
        return [reduce(i.modifiers[1], *inputs)]
    if mnemonic == "clz":
        return [apply("sub", bits_of(kind), apply("bit_length", inputs[0], unit=unit))]
    if mnemonic == "fns":
        return [apply("nth_set", *inputs[:2], wrap(inputs[2], "int32"), unit=unit)]
    if mnemonic == "bfe" and kind[0] == "u":
        start, length = (wrap(value, "uint8") for value in inputs[1:])
        field = apply("sub", apply("lshift", 1, length), 1)
        return [apply("and_", apply("rshift", inputs[0], start), field, unit=unit)]
    if mnemonic == "bfe" and all(isinstance(value, int) for value in inputs[1:]):
        start, length = (wrap(value, "uint8") for value in inputs[1:])
        if length:  # the top bit of the field is its sign
            return [apply("signed", apply("rshift", inputs[0], start, unit=unit), length)]
    if mnemonic in _SAME_AS:
        return [apply(_SAME_AS[mnemonic], *inputs, unit=unit)]
    if mnemonic == "mad":
        return [apply("add", apply("mul", *inputs[:2]), inputs[2], unit=unit)]
    if mnemonic == "neg":
        return [apply("sub", 0, inputs[0], unit=unit)]
    if mnemonic == "not":
        return [apply("xor", inputs[0], 1 if kind == "pred" else -1, unit=unit)]
    if mnemonic == "setp" and (results, len(inputs)) == (1, 2):
        comparison = i.modifiers[0]
        return [apply(_UNSIGNED_COMPARISONS.get(comparison, comparison), *inputs, unit=unit)]
    return None


def _move(i: Instruction, results: int, inputs: list[Expr]) -> list[Expr]:
    """A copy, a pack or an unpack. They carry float pairs and descriptors alike."""
    if len(inputs) == results:
        return inputs
    bits = bits_of(i.types[0]) // max(len(inputs), results)
    if len(inputs) == 1:
        return [apply("rshift", inputs[0], bits * part) for part in range(results)]
    packed: Expr = 0
    for part, value in enumerate(inputs):
        packed = apply("or_", packed, apply("lshift", wrap(value, f"uint{bits}"), bits * part))
    return [packed]
