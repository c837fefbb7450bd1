"""TIRx's `T.ptx` calls, as the instructions that the decoders take."""

import re
from contextlib import ExitStack
from typing import Any

from tvm.backend.cuda.ptx import table

from warpsight.sim.frontends.decoders import decode, decoder_of
from warpsight.sim.frontends.decoders.instruction import Instruction, Operand
from warpsight.sim.frontends.tirx.expressions import ExpressionReader
from warpsight.sim.ir.expr import Expr


def read_call(reader: ExpressionReader, name: str, args: list[Any]) -> None:
    """The arguments are the operands, maybe a predicate, the modifiers, and a string of flags."""
    entry = table.TABLE[name]
    first_modifier = len(args) - len(entry.slots) - 1
    modifiers = table.mods(entry, [str(arg.value) for arg in args[first_modifier:-1]])
    spelling = ".".join([entry.ptx_name, *filter(None, modifiers.values())])
    if not decoder_of(spelling):  # before an operand can be refused in its place
        raise reader.refuse(f"the instruction {spelling}")
    given, flags = args[:first_modifier], str(args[-1].value).split(",")

    with ExitStack() as stack:
        if "pred" in flags:
            stack.enter_context(reader.guarded(reader.expr(given.pop())))
        for position in sorted(int(flag[1:]) for flag in flags if re.fullmatch(r"s\d+", flag)):
            given.insert(position, None)  # a sink

        def value_of(node: Any, is_result: bool) -> Expr | None:
            if node is None:
                return None
            return stack.enter_context(reader.destination(node)) if is_result else reader.expr(node)

        layout = table.operand_layout(entry, modifiers)
        nodes = {slot.name: given[first : first + count] for slot, first, count in layout}
        operands: list[Operand] = []
        for before, slot in zip((None, *entry.operands), entry.operands, strict=False):
            # An operand that the caller cannot give is a sink that the table itself writes.
            values = tuple(value_of(node, "w" in slot.rw) for node in nodes.get(slot.name, [None]))
            if slot.pipe and before and before.pipe:  # d|p
                values = operands.pop().values + values
            if values:
                operands.append(Operand(values, slot.kind == "addr", slot.dtype == "pred"))
        decode(Instruction(reader, spelling, operands))
