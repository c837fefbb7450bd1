"""Timing a kernel whose addresses or loop counts depend on its data.

Wherever data becomes an integer that steers, computing the values notes that integer, and timing
reads the note. Both run the same control flow, so a warp meets its notes in the same order.
"""

from contextlib import suppress

from msgspec.structs import replace

from warpsight.sim.errors import InputError
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Rewriter
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import Apply, Data, Expr, Ref
from warpsight.sim.ir.ops.op import TIMED, Op
from warpsight.sim.ir.passes.timing import for_timing
from warpsight.sim.ir.program import (
    Assign,
    Program,
    Statement,
    While,
    blocks_of,
    contains,
    walk,
    with_blocks,
    with_inputs,
)
from warpsight.sim.values.lowering.steering import not_integers, steering_variables
from warpsight.sim.values.lowering.steps import Observe

STEERED = "Its addresses, loop counts and branches go as its values did on these inputs."


def observing(decoded: Program) -> Program:
    """For computing values. Its Execution has the `observed` that `replaying` needs."""
    return _Rewriter(decoded, replays=False).rewritten()


def replaying(decoded: Program) -> Program | None:
    """For timing, once it is given `observed`. None if that would not help."""
    if contains(decoded.body, ops.ClcTryCancel):  # time decides which CTA does which work
        return None
    with suppress(InputError):
        return for_timing(_Rewriter(decoded, replays=True).rewritten(), {})
    return None


class _Rewriter(Rewriter):
    def __init__(self, program: Program, replays: bool) -> None:
        super().__init__(program.sites, program.variable_count)
        self.program, self.replays, self.points = program, replays, 0
        self.data = not_integers(program)
        self.steering = steering_variables(list(walk(program.body)), self.data)
        # TMEM's address comes through shared memory, and depends on which CTAs share an SM.
        self.skips_shared = contains(program.body, ops.Tcgen05Alloc)

    def rewritten(self) -> Program:
        body = self.block(self.program.body)
        return replace(self.program, body=body, variable_count=self.variable_count)

    def statement(self, s: Statement) -> None:
        if isinstance(s, Assign):
            if s.target.var in self.steering:
                value = self.integer(s.value)
                is_bits = isinstance(s.value, Data)
                s = replace(s, value=wrap(value, s.target.dtype) if is_bits else value)
            self.emit(s)
        elif isinstance(s, Op):
            self.operation(s.mapped(self.integer, *TIMED))
        elif isinstance(s, While):
            with self.nested() as head:
                condition = self.integer(s.condition)
            self.emit(While(s.site, (*self.block(s.head), *head), condition, self.block(s.body)))
        else:
            s = with_inputs(s, self.integer)
            self.emit(with_blocks(s, [self.block(inner) for inner in blocks_of(s)]))

    def operation(self, op: Op) -> None:
        if not isinstance(op, ops.Load | ops.Atomic) or (
            self.skips_shared and op.space != "global"
        ):
            self.emit(op)
            return
        # Each gets a variable of its own, because a variable that ever holds data stays unknown.
        loaded = {r: self.temporary(r.dtype) for r in op.results if r and r.var in self.steering}
        self.emit(replace(op, results=tuple(r and loaded.get(r, r) for r in op.results)))
        for result, temporary in loaded.items():
            self.assign(result, self.observe(temporary))

    def integer(self, e: Expr) -> Expr:
        if isinstance(e, Data) or (isinstance(e, Ref) and e.var in self.data):
            return self.observe(e)
        return replace(e, args=tuple(map(self.integer, e.args))) if isinstance(e, Apply) else e

    def observe(self, e: Expr) -> Expr:
        self.points += 1
        if not self.replays:
            self.emit(Observe(self.site, e, self.points))
            return e
        # It still names `e`, so that the warp waits for the load or the arithmetic behind it.
        noted = self.temporary()
        self.assign(noted, Apply("observed", (self.points, e)))
        return noted
