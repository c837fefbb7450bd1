"""Fixed-width integers, in terms of the unbounded ones that a Program computes with."""

from warpsight.sim.dtypes import bits_of, is_float
from warpsight.sim.ir.expr import Apply, Data, Expr
from warpsight.sim.ir.operators import apply

_HALVES = (("rshift", 16), ("and_", 0xFFFF))


def wrap(value: Expr, dtype: str) -> Expr:
    """`value` as a `dtype` holds it."""
    if is_float(dtype):
        return Data("bits", (value,), dtype=dtype)
    if dtype.startswith("uint"):
        return apply("and_", value, (1 << bits_of(dtype)) - 1)
    if dtype.startswith("int"):
        return apply("signed", value, bits_of(dtype))
    return apply("ne", value, 0) if dtype.startswith("bool") else value


def cast(value: Expr, source: str, target: str) -> Expr:
    if is_float(source) or is_float(target):
        # Two conversions to 16 bits share one instruction; widening is a shift.
        converted = Data("cast", (value,), "half convert", target, (source,))
        return value if source == target else converted
    widens = bits_of(source) < bits_of(target) and (source[0] == "u" or target[0] == "i")
    if widens or source == target or source.startswith("bool"):
        return value
    if (
        bits_of(target) == 16
        and isinstance(value, Apply)
        and (value.op, *value.args[1:]) in _HALVES
    ):
        value = Apply(value.op, value.args)  # an instruction can name either half of a register
    return wrap(value, target)


def constant(value: float, dtype: str) -> Expr:
    """A float, spelt exactly."""
    return Data("constant", dtype=dtype, modifiers=(float(value).hex(),))
