"""Joining instructions that have the same predicate, so that a run of MMAs can become one."""

from warpsight.sim.frontends.ptx.variables import changed_in, read_in
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import Assign, Block, If, Statement, blocks_of, with_blocks


def join_guards(block: Block) -> Block:
    """The assignments between two of them move ahead of the first."""
    out: list[Statement] = []
    held: If | None = None
    for s in block:
        s = with_blocks(s, [join_guards(inner) for inner in blocks_of(s)])
        if held and isinstance(s, If) and _is_guard(s) and s.condition == held.condition:
            held = If(held.site, held.condition, held.then + s.then)
        elif held and isinstance(s, Assign) and s.target.var not in read_in((held,)):
            out.append(s)
        else:
            out += [held] if held else []
            held = s if isinstance(s, If) and _is_guard(s) else None
            out += [] if held else [s]
    return (*out, held) if held else tuple(out)


def _is_guard(s: If) -> bool:
    """Timing takes a predicated load or store as it is, and moves arithmetic past it."""
    issues = all(isinstance(op, Op) and not op.predicable for op in s.then)
    return issues and not s.otherwise and not changed_in(s.then)
