"""Sampling a persistent kernel whose CTAs draw their work from a counter, with an atomic add.

Which CTA draws which ticket depends on timing, so only simulating every SM tells. To simulate a
few, the tickets are dealt out ahead of time: one to each cluster in every round, and every other
round backwards. That is what happens if the items are equal, and near it if they come by size.
"""

from contextlib import suppress

from msgspec.structs import replace

from warpsight.sim.engine.context import Branches, blocks_of_cluster
from warpsight.sim.engine.dry_run import DryRun, LoneWarp
from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.integers import given_integer
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.machine import Kernel, Machine
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.expr import Apply, Expr, Ref, parts
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.program import (
    Assign,
    Block,
    Program,
    blocks_of,
    inputs_of,
    operations,
    walk,
    with_blocks,
)

MAX_SPANS = 1_200_000  # of the whole grid, as its first cluster suggests
DEALT = (
    "Its CTAs draw their work from a counter. Here they are dealt it in turn, as they would be if "
    "all items took as long. --full lets them draw."
)
_DRAWS = Handlers()
_DRAWS.of(ops.AtomicInteger)(lambda warp, address: warp.lanes.bit_count())


def dealt_if_long(program: Program, gpu: GpuFile, branches: Branches) -> Program | None:
    """None if the tickets cannot be dealt, or if the whole grid is short enough to draw them."""
    if not program.shared_arrays:
        return None
    with suppress(KernelFault, NeedsData):  # running the Program itself reports these
        at_once = gpu.whole("sm_count") // program.cluster_size * occupancy(program, gpu)
        if program.clusters <= at_once and (dealt := _dealt(program, branches)):
            first = Machine(Kernel(dealt, gpu, branches), Memory, [0], [0])
            first.run(lambda machine: machine.record.spans.count * program.clusters > MAX_SPANS)
            return dealt if first.over_budget else None
    return None


def _dealt(program: Program, branches: Branches) -> Program | None:
    """None if its CTAs tell each other more than that."""
    pointers = Pointers(program.body, list(program.tensors))
    draws = list(operations(program.body, ops.AtomicInteger))
    every = (part for s in walk(program.body) for part in parts(*inputs_of(s)))
    read = (part.args[0] for part in every if isinstance(part, Apply) and part.op == "read")
    if pointers.into(*read) & pointers.mask_of(program.shared_arrays):
        return None
    counters = {draw.address: draw.value for draw in draws}
    for draw in draws:
        is_counter = isinstance(draw.address, int) and pointers.into(draw.address)
        steps = isinstance(draw.value, int) and draw.value and draw.value == counters[draw.address]
        if not (draw.operation == "add" and is_counter and steps):
            return None
    if not (draws and all(_has_one_drawer(program, counter, branches) for counter in counters)):
        return None
    dealer = _Dealer(program, pointers, list(counters))
    body = dealer.block(program.body)
    return replace(program, body=body, variable_count=dealer.variable_count, shared_arrays=[])


def _has_one_drawer(program: Program, counter: Expr, branches: Branches) -> bool:
    """Whether exactly one thread of each cluster draws from it."""
    dry_run = DryRun(program, _DRAWS, lambda op: op.operand("address") == (counter,))

    def drawers(cluster: int) -> int:
        blocks = blocks_of_cluster(program, cluster)
        warps = (LoneWarp(program, blocks[r], r, i, branches) for r, i in dry_run.busy_warps)
        return sum(next(dry_run.steps(warp), 0) for warp in warps)

    return all(drawers(cluster) == 1 for cluster in range(program.clusters))


class _Dealer(Builder):
    def __init__(self, program: Program, pointers: Pointers, counters: list[Expr]) -> None:
        super().__init__(program.sites, program.variable_count)
        self.program, self.pointers, self.ticket = program, pointers, self.temporary()
        self.rounds = {counter: self.temporary() for counter in counters}  # so far
        self.cluster: Expr = 0  # its index
        for axis in (2, 1, 0):
            size = program.cluster[axis]
            outer = apply("mul", self.cluster, program.grid[axis] // size)
            self.cluster = apply("add", outer, apply("floordiv", Apply("block", (axis,)), size))

    def block(self, block: Block) -> Block:
        with self.nested() as statements:
            for s in block:
                self.site = s.site
                if isinstance(s, ops.AtomicInteger):
                    self.deal(s, self.rounds[s.address])
                elif isinstance(s, Assign):
                    self.assign(s.target, self.dealt(s.value))
                elif not (isinstance(s, ops.StoreInteger) and self.pointers.into(s.address)):
                    self.emit(with_blocks(s, [self.block(inner) for inner in blocks_of(s)]))
        return tuple(statements)

    def deal(self, draw: ops.AtomicInteger, rounds: Ref) -> None:
        assert isinstance(draw.address, int)
        clusters, first = (
            self.program.clusters,
            given_integer(self.program, draw.address, draw.size),
        )
        backwards = apply("sub", clusters - 1, self.cluster)
        turn = apply("select", apply("and_", rounds, 1), backwards, self.cluster)
        drawn = apply("add", apply("mul", rounds, clusters), turn)
        self.assign(self.ticket, apply("add", apply("mul", drawn, draw.value), first))
        self.assign(rounds, apply("add", rounds, 1))

    def dealt(self, e: Expr) -> Expr:
        if not isinstance(e, Apply):
            return e
        return self.ticket if e.op == "replaced" else replace(e, args=(*map(self.dealt, e.args),))
