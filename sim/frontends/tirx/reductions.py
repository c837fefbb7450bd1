"""TIRx's reductions over a warp and over a CTA, spelt out as the instructions that they are."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from warpsight.sim.dtypes import is_float
from warpsight.sim.frontends.decoders.warp_wide import (
    LANE,
    shuffle,
)
from warpsight.sim.frontends.tirx.expressions import bytes_of, dtype_of
from warpsight.sim.frontends.tirx.intrinsics import decodes, emit_ptx
from warpsight.sim.ir import ops
from warpsight.sim.ir.casts import cast, constant, wrap
from warpsight.sim.ir.expr import Apply, Data, Expr
from warpsight.sim.ir.operators import apply

if TYPE_CHECKING:
    from warpsight.sim.frontends.tirx.read import Reader


@decodes("cuda.warp_reduce")
def _warp_reduce(reader: Reader, call: Any) -> Expr:
    value, width = reader.expr(call.args[0]), reader.constant(call.args[2], "A reduction's width")
    return _butterfly(reader, value, str(call.args[1].value), dtype_of(call), width)


@decodes("cuda.cta_reduce")
def _cta_reduce(reader: Reader, call: Any) -> Expr:
    """As TVM does it: each warp leaves its result in `scratch`, and warp 0 reduces those."""
    value, operation, dtype = reader.expr(call.args[0]), str(call.args[1].value), dtype_of(call)
    warps = reader.constant(call.args[2], "A reduction's warps")
    scratch, size = reader.keep(reader.expr(call.args[3])), bytes_of(dtype)

    def slot(index: Expr) -> Expr:
        return apply("add", scratch, apply("mul", index, size))

    def reduce_into(index: Expr, value: Expr) -> None:
        result = reader.keep(_butterfly(reader, value, operation, dtype, 32))
        with reader.guarded(apply("eq", LANE, 0)):
            reader.emit(ops.Store(reader.site, size, (slot(index),), "shared", (result,)))

    reduce_into(Apply("warp"), value)
    emit_ptx(reader, "bar.sync", 0)
    with reader.guarded(apply("eq", Apply("warp"), 0)):
        partial = reader.temporary(dtype)
        reader.assign(partial, _identity(operation, dtype))
        with reader.guarded(apply("lt", LANE, warps)):
            reader.assign(partial, *reader.load("shared", slot(LANE), dtype))
        reduce_into(0, partial)
    emit_ptx(reader, "bar.sync", 0)
    return reader.load("shared", scratch, dtype)[0]


def _identity(operation: str, dtype: str) -> Expr:
    number = {"sum": 0.0, "max": -math.inf, "min": math.inf}[operation]
    if is_float(dtype):
        return constant(number, dtype)
    return cast(constant(number, "float32"), "float32", dtype) if number else 0


def _combined(operation: str, a: Expr, b: Expr, dtype: str) -> Expr:
    name = "add" if operation == "sum" else operation
    if is_float(dtype):
        return Data(name, (a, b), "fma", dtype, (dtype,))
    return wrap(apply(name, a, b, unit="alu"), dtype)


def _butterfly(reader: Reader, value: Expr, operation: str, dtype: str, width: int) -> Expr:
    """Every lane gets the result of its group of `width` lanes."""
    while width := width // 2:
        value = reader.keep(value)
        value = _combined(operation, value, shuffle(value, "bfly", width, 31), dtype)
    return value
