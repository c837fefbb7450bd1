"""One PTX instruction run through its decoder, as an engine would run it, on whole warps."""

import operator
from functools import reduce

import numpy as np

from warpsight.sim.frontends.decoders import decode
from warpsight.sim.frontends.decoders.instruction import Instruction, Operand
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.expr import Apply, Data, Ref
from warpsight.sim.ir.operators import COMBINE, FUNCTIONS
from warpsight.sim.values.arithmetic import rule_for


def run(spelling, result_types, operands, signed=False):
    """Operands are vectors of immediates, or of unsigned arrays of shape (warps, 32)."""
    registers = {}

    def register(bits):
        if isinstance(bits, int):
            return bits
        bits = bits.view(f"i{bits.itemsize}") if signed else bits
        registers[number := len(registers)] = bits
        return Ref(number, dtype=bits.dtype.name)

    sources = [Operand(tuple(map(register, operand))) for operand in operands]
    results = [Ref(len(registers) + at, dtype=dtype) for at, dtype in enumerate(result_types)]
    builder = Builder({})
    builder.variable_count = len(registers) + len(results)
    decode(Instruction(builder, spelling, [Operand(tuple(results)), *sources]))
    with np.errstate(all="ignore"):
        for statement in builder.out:
            registers[statement.target.var] = _value(statement.value, registers)
    return [_int64(registers[result.var]) for result in results]


def _int64(value):
    value = np.asarray(value)
    return ((value % 2**64).astype(np.uint64) if value.dtype == object else value).astype(np.int64)


def _value(expr, registers):
    if isinstance(expr, int):
        return np.array([expr], object)
    if isinstance(expr, Ref):
        return registers[expr.var]
    args = [_value(arg, registers) for arg in expr.args]
    match expr:
        case Data("part", (_, position)):
            return args[0][position]
        case Data("bits"):
            return args[0]
        case Data():
            return rule_for(expr.op, expr.modifiers, expr.dtype)(*map(_int64, args))
        case Apply():
            return _applied(expr.op, *(arg.astype(object) for arg in args))


def _applied(op, *args):
    """On Python's integers, which is how a Program defines its operators."""
    lanes = np.arange(32).astype(object)
    match op:
        case "thread":
            return lanes
        case "active":
            return np.array([2**32 - 1], object)
        case "ballot":
            return ((args[0] != 0).astype(object) << lanes).sum(-1, keepdims=True)
        case "shuffle":
            return np.take_along_axis(args[0], (args[1] % 32).astype(int), -1)
        case "reduce":
            combine = list(COMBINE.values())[args[1][0]]
            return np.array([[reduce(combine, warp)] for warp in args[0]], object)
        case "div" | "rem":  # the tests leave out division by zero
            args = args[0], np.where(args[1] == 0, 1, args[1])
    function = FUNCTIONS.get(op) or getattr(operator, op)
    return np.frompyfunc(lambda *values: int(function(*values)), len(args), 1)(*args)
