"""A Program with one synchronising statement deleted or altered."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from warpsight.sim.ir import ops
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Block, Program, Statement, blocks_of, operations, with_blocks

SYNCHRONISING = (
    *(ops.MbarrierInit, ops.MbarrierArrive, ops.MbarrierWait, ops.BarArrive, ops.BarSync),
    *(ops.ClusterArrive, ops.ClusterWait, ops.WarpSync, ops.Fence, ops.FenceProxy),
    *(ops.Tcgen05FenceBefore, ops.Tcgen05FenceAfter, ops.WgmmaFence),
)
# For each way to alter a statement: its kinds, the operand, and the operator that changes it.
ALTERATIONS = {
    "the other parity": (ops.MbarrierWait, "parity", "xor", 1),
    "one more arrival": (ops.MbarrierInit, "count", "add", 1),
    "one arrival fewer": (ops.MbarrierInit, "count", "sub", 1),
    "more bytes": (ops.MbarrierArrive, "size", "add", 128),
    "fewer bytes": (ops.MbarrierArrive, "size", "sub", 128),
    "no multicast": (ops.Tcgen05Commit, "multicast", "mul", 0),
    "one more warp": (ops.BarSync | ops.BarArrive, "threads", "add", 32),
    "one more group": (ops.BulkWait | ops.CpAsyncWait | ops.WgmmaWait, "pending", "add", 1),
}
ZERO_MEANS_NONE = "size", "multicast", "threads"


class Mutant(NamedTuple):
    file: str
    line: int
    sites: set[int]
    change: str
    program: Program


def synchronises(op: ops.Op) -> bool:
    return isinstance(op, SYNCHRONISING) or bool(op.tracks and op.tracks.part != "starts")


def mutants(program: Program, reached: set[int]) -> Iterator[Mutant]:
    """A statement is a line of source. All that it gives changes, as when the line is edited."""
    lines: dict[tuple[str, int], set[int]] = defaultdict(set)
    for op in operations(program.body, ops.Op):
        if synchronises(op) and op.site in reached:
            lines[program.sites[op.site].file, program.sites[op.site].line].add(op.site)
    for (file, line), sites in lines.items():
        for change in ("deleted", *ALTERATIONS):
            if (body := _changed(program.body, sites, change)) != program.body:
                yield Mutant(file, line, sites, change, replace(program, body=body))


def _changed(block: Block, sites: set[int], change: str) -> Block:
    out: list[Statement] = []
    for s in block:
        if not (isinstance(s, ops.Op) and s.site in sites and synchronises(s)):
            out.append(with_blocks(s, [_changed(inner, sites, change) for inner in blocks_of(s)]))
        elif change != "deleted":
            out.append(_altered(s, *ALTERATIONS[change]))
    return tuple(out)


def _altered(op: ops.Op, kinds: type, operand: str, operator: str, by: int) -> ops.Op:
    if not isinstance(op, kinds) or (getattr(op, operand) == 0 and operand in ZERO_MEANS_NONE):
        return op
    return replace(op, **{operand: apply(operator, getattr(op, operand), by)})
