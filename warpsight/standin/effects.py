"""Which of its tensors a kernel may write, and which it may read."""

from typing import NamedTuple

from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.passes.abstraction import abstract
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.program import Program, operations


class Effects(NamedTuple):
    written: list[str]
    only_written: list[str]  # what these held before the launch cannot change its result
    read: list[str]


def effects_of(decoded: Program) -> Effects:
    body = abstract(decoded, False).body  # in which pointers travel through assignments alone
    pointers = Pointers(body, list(decoded.tensors))
    written, read = pointers.written(decoded.maps), 0
    for op in operations(body, Op):
        operand = op.writes.gmem if getattr(op, "reduction", "") else op.reads.gmem
        if operand == "tensor_map":
            read |= pointers.touched_by(op, decoded.maps)
        elif operand and getattr(op, "space", "global") != "shared":
            read |= pointers.into(*op.operand(operand)) or written  # if unknown, then any
    return Effects(*map(pointers.names_of, (written, written & ~read, read)))
