"""From a graph of basic blocks to nested loops and conditions.

A block that only one branch leads to goes inside that branch. Any other follows the last block
that all ways to it pass, and runs if a flag says that one of those ways was taken. So lanes that
part at a branch meet again where the hardware has them meet.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from warpsight.sim.errors import InputError
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.expr import Expr, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Assign, Block, If, Statement, While, walk


@dataclass(eq=False)
class BasicBlock:
    statements: list[Statement] = field(default_factory=list)
    site: int = -1  # of the branch that ends it
    # It goes to the first of these whose condition holds. With none, the thread exits.
    branches: "list[tuple[Expr, BasicBlock]]" = field(default_factory=list)


def structure(entry: BasicBlock, builder: Builder) -> Block:
    """Raises InputError for a loop that can be entered in the middle."""
    flags: dict[BasicBlock, Ref] = {}
    return _Region(entry, _reached(entry, None, None), None, builder, flags).statements(entry)


def _reached(start: BasicBlock, among: set[BasicBlock] | None, stop: BasicBlock | None) -> set:
    seen, todo = {start}, [start]
    while todo:
        for _, target in todo.pop().branches:
            if target not in seen and target is not stop and (among is None or target in among):
                seen.add(target)
                todo.append(target)
    return seen


class _Region:
    """The whole kernel, or one trip of a loop. An inner loop counts as one block, its header."""

    def __init__(
        self,
        entry: BasicBlock,
        blocks: set[BasicBlock],
        again: Ref | None,
        builder: Builder,
        flags: dict[BasicBlock, Ref],
    ) -> None:
        self.blocks, self.again, self.builder, self.flags = blocks, again, builder, flags
        self.header = entry if again else None
        self.loops: dict[BasicBlock, set[BasicBlock]] = {}
        self.successors: dict[BasicBlock, list[BasicBlock | None]] = {}  # None leaves the region
        self.order: list[BasicBlock] = []  # each before those that it leads to
        self._visit(entry)
        self.order.reverse()
        self.inlined: set[BasicBlock] = set()
        self.followers: dict[BasicBlock, list[BasicBlock]] = {}
        self._place()

    def _is_inside(self, block: BasicBlock) -> bool:
        return block in self.blocks and block is not self.header

    def _visit(self, block: BasicBlock) -> None:
        members = self._cycle_through(block)
        if members:
            self.loops[block] = members
        targets = (t for member in members or [block] for _, t in member.branches)
        outside = sorted((t for t in targets if t not in members), key=lambda t: -t.site)
        self.successors[block] = [t if self._is_inside(t) else None for t in outside] or [None]
        for target in filter(None, self.successors[block]):
            if target not in self.successors:
                if any(target in loop for loop in self.loops.values()):
                    raise InputError(
                        f"The loop at {self.builder.sites.get(target.site)} can be entered in its "
                        "middle. Warpsight reads only loops with one way in."
                    )
                self._visit(target)
        self.order.append(block)

    def _cycle_through(self, block: BasicBlock) -> set[BasicBlock]:
        """The blocks that it leads to, and that lead back to it."""
        if block is self.header:
            return set()
        ahead, members = _reached(block, self.blocks, self.header), set[BasicBlock]()
        while more := {
            each
            for each in ahead - members
            if any(target is block or target in members for _, target in each.branches)
        }:
            members |= more
        return members

    def _place(self) -> None:
        dominators = {self.order[0]: [self.order[0]]}  # of each block, from the entry down to it
        for block in self.order[1:]:
            sources = [b for b in self.order for target in self.successors[b] if target is block]
            common = [d for d in dominators[sources[0]] if all(d in dominators[s] for s in sources)]
            dominators[block] = [*common, block]
            if len(sources) == 1 and sources[0] not in self.loops:
                self.inlined.add(block)
            else:
                self.followers.setdefault(common[-1], []).append(block)

    def _always_leads(self, start: BasicBlock, goal: BasicBlock) -> bool:
        seen: set[BasicBlock | None] = {start}
        for block in self.order:
            if block in seen and block is not goal:
                seen.update(self.successors[block])
        return None not in seen

    def _flag(self, block: BasicBlock) -> Ref:
        if block not in self.flags:
            self.flags[block] = self.builder.temporary("bool")
        return self.flags[block]

    def statements(self, block: BasicBlock) -> Block:
        """Of a block, and of all that can only be reached through it."""
        followers = self.followers.get(block, [])
        flagged = [each for each in followers if not self._always_leads(block, each)]
        out: list[Statement] = [Assign(block.site, self._flag(each), 0) for each in flagged]
        if block in self.loops:
            out += self._loop(block)
        else:
            out += [*block.statements, *self._branch(block.site, block.branches)]
        for each in followers:
            inside = self.statements(each)
            out += [If(block.site, self._flag(each), inside)] if each in flagged else inside
        return tuple(out)

    def _branch(self, site: int, branches: list[tuple[Expr, BasicBlock]]) -> Block:
        if not branches:
            return ()
        (condition, target), *others = branches
        if target in self.inlined:
            taken = self.statements(target)
        else:
            flag = self.again if target is self.header else None
            taken = (Assign(site, flag or self._flag(target), 1),)
        return (If(site, condition, taken, self._branch(site, others)),) if others else taken

    def _loop(self, header: BasicBlock) -> Iterator[Statement]:
        again = self.builder.temporary("bool")
        region = _Region(header, self.loops[header], again, self.builder, self.flags)
        trip = region.statements(header)
        repeats = [s for s in walk(trip) if isinstance(s, Assign) and s.target == again]
        test = trip[-1]
        if isinstance(test, If) and len(repeats) == 1:  # most loops have one test
            sides = [
                (test.condition, test.then, test.otherwise),
                (apply("eq", test.condition, 0), test.otherwise, test.then),
            ]
            for condition, goes_on, leaves in sides:
                if goes_on and goes_on[-1] is repeats[0]:
                    yield While(test.site, trip[:-1], condition, goes_on[:-1])
                    yield from leaves
                    return
        yield While(header.site, (Assign(header.site, again, 0), *trip), again, ())
