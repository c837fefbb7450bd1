"""Choosing clusters on paths that a sample missed, which are run to see that they do not hang."""

import numpy as np

from warpsight.sim.ir.ops import MbarrierInit, Op, SetMaxNReg, Tcgen05Dealloc
from warpsight.sim.ir.program import Program, operations
from warpsight.sim.sampling.paths import group_by_path

# Their barrier operations in all: of those that reach other statements, and of any others.
MAX_OTHER_REACH, MAX_OTHER_PATHS = 100_000, 5_000
_SET_UP = MbarrierInit | SetMaxNReg | Tcgen05Dealloc


def on_other_paths(program: Program, simulated: list[int]) -> tuple[list[int], int | None]:
    """The clusters to run, and how many paths that leaves out. None if that cannot be told."""
    if not any(map(_can_hang, operations(program.body, Op))):
        return [], 0
    if not (paths := group_by_path(program, _can_hang)):
        return [], None
    reaching, others = paths.others(simulated)
    costs = np.cumsum(paths.operations[reaching + others])
    limits = [MAX_OTHER_REACH] * len(reaching) + [MAX_OTHER_PATHS] * len(others)
    chosen = (reaching + others)[: int((costs <= limits).sum())]
    return chosen, len(costs) - len(chosen)


def _can_hang(op: Op) -> bool:
    """Whether it waits for other warps, or is one that they wait for."""
    return bool(op.signals) or (op.blocks and not op.private) or isinstance(op, _SET_UP)
