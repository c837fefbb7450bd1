"""Cutting a block down to some of its statements, and what decides or feeds them."""

from collections import defaultdict
from collections.abc import Callable

from warpsight.sim.ir.expr import variables
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import (
    Assign,
    Block,
    Jump,
    Statement,
    While,
    Work,
    blocks_of,
    inputs_of,
    walk,
    with_blocks,
)


def slice_block(block: Block, wanted: Callable[[Op | Work], bool], keep_whiles: bool) -> Block:
    """The wanted statements, the control flow around them, and the assignments that they read.

    `keep_whiles` keeps even an empty `while`, which may be the one that never ends.
    """
    needed: set[int] = set()

    def cut(statements: Block) -> Block:
        kept: list[Statement] = []
        for s in reversed(statements):
            if isinstance(s, Assign):
                keep = s.target.var in needed
            elif isinstance(s, Op | Work):
                keep = wanted(s)
            elif isinstance(s, Jump):
                keep = True
            else:
                s = with_blocks(s, [cut(inner) for inner in blocks_of(s)])
                keep = any(blocks_of(s)) or (keep_whiles and isinstance(s, While))
            if keep:
                needed.update(variables(*inputs_of(s)))
                kept.append(s)
        return tuple(reversed(kept))

    while True:
        before = len(needed)
        result = cut(block)
        if len(needed) == before:
            return result


def gather(block: Block, sources: Callable[[Assign], tuple[int, set[int]]]) -> dict[int, int]:
    """For each variable, the union of the bit masks that can flow into it.

    `sources` gives an assignment's own mask, and the variables whose masks it passes on.
    """
    masks: dict[int, int] = defaultdict(int)
    feeds: dict[int, set[int]] = defaultdict(set)
    for s in walk(block):
        if isinstance(s, Assign):
            own, read = sources(s)
            masks[s.target.var] |= own
            for var in read:
                feeds[var].add(s.target.var)
    changed = [var for var, mask in masks.items() if mask]
    while changed:
        var = changed.pop()
        for fed in feeds[var]:
            if masks[var] & ~masks[fed]:
                masks[fed] |= masks[var]
                changed.append(fed)
    return masks


def spread(block: Block, marks: Callable[[Assign, set[int]], bool]) -> set[int]:
    """The variables that some assignment `marks`, given those that are marked so far."""
    marked: set[int] = set()
    assignments = [s for s in walk(block) if isinstance(s, Assign)]
    while True:
        before = len(marked)
        for s in assignments:
            if s.target.var not in marked and marks(s, marked):
                marked.add(s.target.var)
        if len(marked) == before:
            return marked
