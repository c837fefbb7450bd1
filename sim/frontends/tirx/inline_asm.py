"""A CUDA function that only wraps one `asm` statement, read as the PTX instructions in it."""

import re
from typing import Any

from warpsight.sim.frontends.ptx.parser import parse
from warpsight.sim.frontends.ptx.reader import Reader
from warpsight.sim.frontends.tirx.expressions import ExpressionReader, dtype_of
from warpsight.sim.ir.expr import Expr

_STRING = r'"((?:[^"\\]|\\.)*)"'
_OPERANDS = r'(?:\s*"[=+]?\w"\s*\(\s*\w+\s*\)\s*,?)*\s*'
_WRAPPER = re.compile(
    r"[^(){}]*\((?P<parameters>[^()]*)\)\s*\{\s*(?:[\w ]+\s(?P<result>\w+)\s*;\s*)?"
    rf"(?:__)?asm(?:__)?\s*(?:(?:__)?volatile(?:__)?\s*)?\((?P<text>(?:\s*{_STRING})+)\s*"
    rf'(?P<operands>(?::{_OPERANDS}){{0,2}})(?::\s*"memory"\s*)?\)\s*;'
    r"\s*(?:return\s+(?P=result)\s*;\s*)?\}\s*"
)


def read_wrapper(reader: ExpressionReader, call: Any) -> Expr:
    """The arguments of `call` are the function's name, its own arguments, and its source."""
    name, *args, source = call.args
    refusal = reader.refuse(f"the CUDA source function {name.value}")
    if not (found := _WRAPPER.fullmatch(re.sub(r"^\s*//.*", "", source.value, flags=re.M))):
        raise refusal
    parameters = re.findall(r"(\w+)\s*(?:,|$)", found["parameters"])
    if len(parameters) != len(args) or "&" in found["parameters"]:
        raise refusal
    values: dict[str, Expr] = {}
    for parameter, arg in zip(parameters, args, strict=True):
        values[parameter] = reader.keep(reader.expr(arg))
    if found["result"]:
        values[found["result"]] = reader.temporary(dtype_of(call))
    operands = re.findall(r"\(\s*(\w+)", found["operands"])
    if not values.keys() >= set(operands):
        raise refusal
    text = re.sub(r"\\[nt]", " ", "".join(re.findall(_STRING, found["text"]))).replace("%%", "%")
    symbols = {f"%{number}": values[operand] for number, operand in enumerate(operands)}
    Reader(parse(f".entry wrapper() {{ {text} }}"), symbols, []).read_into(reader)
    return values.get(found["result"], 0)
