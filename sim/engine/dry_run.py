"""Running a slice of a Program with no hardware and no time, one warp after another.

Each prepass asks its own question this way: do the loops end, what does the grid load, what does
it store, and what do a cluster's warps tell each other?
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
from typing import Any

from warpsight.sim.engine.codegen import compile_block
from warpsight.sim.engine.context import Context
from warpsight.sim.engine.faults import NeedsData
from warpsight.sim.engine.handlers import Handler, Handlers
from warpsight.sim.engine.lanes import Value
from warpsight.sim.engine.tensor_maps import MAP_HANDLERS, MapMemory
from warpsight.sim.ir.expr import Apply, Ref, parts
from warpsight.sim.ir.operators import CONTEXT
from warpsight.sim.ir.ops.op import INPUTS, Op, names_of
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.program import (
    Block,
    Program,
    Work,
    inputs_of,
    operations,
    walk,
    with_each,
)
from warpsight.sim.ir.slicing import slice_block
from warpsight.sim.tables import NONE

_MAP_FUNCTIONS = {handler.function for handler in MAP_HANDLERS.values()}
_OUTSIDE_A_WARP = CONTEXT.keys() - {"thread", "warp", "rank", "elect", "shuffle"}


class LoneWarp(Context):
    """A warp that runs with no others. It raises NeedsData where it would need their word."""

    def shared_integer(self, address: int, size: int) -> Value:
        raise NeedsData(NONE)

    def phase_done(self, mask: int, address: Value, parity: Value) -> bool:
        raise NeedsData(NONE)


class DryRun:
    """The operations that have a handler and are `wanted`, and only what leads to them.

    An operand that its handler does not name is not computed, so it need not be known.
    """

    def __init__(
        self,
        program: Program,
        handlers: Handlers,
        wanted: Callable[[Op], bool] = lambda _: True,
        keep_whiles: bool = False,
    ) -> None:
        def is_kept(s: Op | Work) -> bool:
            return isinstance(s, Op) and type(s) in handlers and wanted(s)

        self.program = program
        self.body = slice_block(_narrowed(program.body, handlers), is_kept, keep_whiles)
        # If it uses maps in memory, it also needs the operations that write them.
        writers = (op for op in operations(program.body, Op) if op.writes_map)
        self._writes_maps = _uses_maps_in_memory(self.body) and any(True for _ in writers)
        if self._writes_maps:
            narrowed = _narrowed(program.body, handlers := _with_maps(handlers))
            self.body = slice_block(narrowed, lambda s: _writes_map(s) or is_kept(s), keep_whiles)
        self.code = compile_block(self.body, program.array_sizes, handlers)

    def operations_of(self, rank: int, index: int) -> list[Op]:
        """Those that a warp may reach, whatever its block."""
        return list(operations(unroll(self.body, {"rank": rank, "warp": index}), Op))

    @cached_property
    def busy_warps(self) -> list[tuple[int, int]]:
        return [warp for warp in warps_of_cluster(self.program) if self.operations_of(*warp)]

    @property
    def is_same_in_every_cluster(self) -> bool:
        """Whether it asks for no block index, no memory and no data."""
        return all(
            isinstance(part, Ref) or (isinstance(part, Apply) and part.op not in _OUTSIDE_A_WARP)
            for s in walk(self.body)
            for part in parts(*inputs_of(s))
        )

    def steps(self, warp: Context) -> Iterator[Any]:
        """Run a warp, and give what each handler returns."""
        if self._writes_maps:
            warp.maps = MapMemory(self.program, alone=True)
        for handler, site, lanes, args in self.code(warp):
            warp.site, warp.lanes = site, lanes
            result = handler(warp, *args)
            if not (self._writes_maps and handler in _MAP_FUNCTIONS):
                yield result

    def run(self, warp: Context) -> None:
        deque(self.steps(warp), maxlen=0)


def warps_of_cluster(program: Program) -> Iterator[tuple[int, int]]:
    """Each one's CTA rank, and its index there."""
    return product(range(program.cluster_size), range(program.warps))


def _with_maps(handlers: Handlers) -> Handlers:
    """Where both tables have a handler, both run."""

    def both(first: Handler, second: Handler) -> Handler:
        positions = [first.operands.index(name) for name in second.operands]

        def run(warp: Context, *operands: Any) -> Any:
            first.function(warp, *operands)
            return second.function(warp, *(operands[at] for at in positions))

        return Handler(run, first.operands)

    shared = {k: both(own, handlers[k]) for k, own in MAP_HANDLERS.items() if k in handlers}
    return Handlers(handlers | MAP_HANDLERS | shared)


def _writes_map(s: Op | Work) -> bool:
    return isinstance(s, Op) and s.writes_map


def _uses_maps_in_memory(block: Block) -> bool:
    return any(not isinstance(getattr(op, "tensor_map", 0), int) for op in operations(block, Op))


def _narrowed(block: Block, handlers: Handlers) -> Block:
    def narrow(op: Op) -> Op:
        if type(op) not in handlers:
            return op
        return op.without(*set(names_of(type(op), *INPUTS)) - set(handlers[type(op)].operands))

    return with_each(block, Op, narrow)
