"""Which variables a block reads and writes, while operations still name their registers."""

from collections.abc import Iterator

from warpsight.sim.ir.expr import Apply, Expr, Ref, parts, variables
from warpsight.sim.ir.ops.op import Op, Role
from warpsight.sim.ir.program import Assign, Block, For, Statement, inputs_of, walk


def targets_of(s: Statement) -> list[int]:
    if isinstance(s, Op):
        return [result.var for result in s.operands(Role.RESULT) if result]
    return [s.target.var] if isinstance(s, Assign) else [s.var] if isinstance(s, For) else []


def sources_of(s: Statement) -> set[int]:
    registers = s.operands(Role.SOURCE, Role.ACCUMULATOR) if isinstance(s, Op) else ()
    return variables(*inputs_of(s), *registers)


def changed_in(block: Block) -> set[int]:
    return {var for s in walk(block) for var in targets_of(s)}


def read_in(block: Block) -> set[int]:
    return {var for s in walk(block) for var in sources_of(s)}


class Definitions:
    """The assignments of the variables that always get their value in the same way."""

    def __init__(self, body: Block) -> None:
        self.of: dict[int, Assign] = {}
        spoilt = set()
        for s in walk(body):
            for var in targets_of(s):
                if not isinstance(s, Assign) or self.of.setdefault(var, s) != s:
                    spoilt.add(var)
        self.of = {var: s for var, s in self.of.items() if var not in spoilt}

    def behind(self, expr: Expr) -> list[Assign] | None:
        """Those that compute a value from the block's index alone, or None if it needs more."""
        needed, todo = set(), [expr]
        while todo:
            for part in parts(todo.pop()):
                if isinstance(part, Ref):
                    if part.var not in self.of:
                        return None
                    todo += [] if part.var in needed else [self.of[part.var].value]
                    needed.add(part.var)
                elif isinstance(part, Apply) and part.op in ("thread", "warp", "elect"):
                    return None
        return [s for var, s in self.of.items() if var in needed]

    def leaves(self, expr: Expr) -> Iterator[int]:
        """The constants that a value is computed from."""
        seen, todo = set(), [expr]
        while todo:
            if isinstance(part := todo.pop(), int):
                yield part
            elif not isinstance(part, Ref):
                todo += part.args
            elif part.var in self.of and part.var not in seen:
                seen.add(part.var)
                todo.append(self.of[part.var].value)
