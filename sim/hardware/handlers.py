"""What each operation does on the hardware. A handler takes the warp, then operands by name.

Those of a thread's own accesses to memory are in `thread_handlers.py`.
"""

from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.hardware.descriptors import Tcgen05Form, WgmmaForm
from warpsight.sim.hardware.resident_warp import ResidentWarp
from warpsight.sim.hardware.scheduler import Demand
from warpsight.sim.hardware.tma import GlobalPart
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import RANK_SHIFT
from warpsight.sim.ir.program import Work
from warpsight.sim.tables import NONE, Action, Cause

HANDLERS = Handlers()
handles = HANDLERS.of
Ints = tuple[int, ...]
_WAITS_FOR = {"tmem": Cause.TMEM, "mma": Cause.TENSOR_CORE}


def _only_issues(action: Action, *kinds: type[ops.Op]) -> None:
    handles(*kinds)(lambda warp: warp.spend(action, warp.machine.issue))


_only_issues(Action.OTHER, ops.Hint, ops.WarpSync, ops.Assert, ops.Tcgen05Relinquish)
handles(ops.RegisterUse)(lambda warp: None)
_only_issues(Action.FENCE, ops.Fence, ops.TensorMapRelease, ops.TensorMapAcquire)
_only_issues(Action.FENCE_BEFORE_SYNC, ops.Tcgen05FenceBefore)
_only_issues(Action.FENCE_AFTER_SYNC, ops.Tcgen05FenceAfter)
_only_issues(Action.FENCE_WGMMA, ops.WgmmaFence)


@handles(Work)
def work(warp: ResidentWarp, demand: Demand, trips: int) -> None:
    demand = demand if trips == 1 else demand.times(trips)
    results = warp.scoreboard.results
    for space in demand.needs:
        warp.stall(Action.COMPUTE, _WAITS_FOR.get(space, Cause.MEMORY), *results[space])
    if demand.pipes:
        used = results["tmem"][1] if "tmem" in demand.needs else NONE
        cycles, cores = warp.scheduler.run(demand, warp.now) - warp.now, warp.sm.tensor_cores
        core = cores[warp.index % len(cores)]
        if core.free_at > warp.now:
            cycles += core.interference(cycles, warp.now)
        warp.spend(Action.COMPUTE, cycles, op=used)


@handles(ops.FenceProxy)
def fence_proxy(warp: ResidentWarp) -> None:
    warp.spend(Action.FENCE_PROXY, warp.machine.barrier_costs.proxy_fence)


@handles(ops.SetMaxNReg)
def setmaxnreg(warp: ResidentWarp, registers: int) -> None:
    warp.cta.registers.resize(warp, registers)


@handles(ops.NanoSleep)
def nanosleep(warp: ResidentWarp, nanoseconds: int) -> None:
    warp.spend(Action.OTHER, round(nanoseconds * warp.machine.gpu["clock_max"] / 1000))


# Barriers


@handles(ops.MbarrierInit)
def mbarrier_init(warp: ResidentWarp, barrier: int, count: int) -> None:
    mbarrier = warp.cta.mbarrier(barrier)
    mbarrier.init(count, warp.now, warp.machine.record.next_span)
    warp.spend(Action.MBARRIER_INIT, warp.machine.issue, mbarrier.row)


@handles(ops.MbarrierInval)
def mbarrier_inval(warp: ResidentWarp, barrier: int) -> None:
    mbarrier = warp.cta.mbarrier(barrier)
    mbarrier.invalidate()
    warp.spend(Action.MBARRIER_INVALIDATE, warp.machine.issue, mbarrier.row)


@handles(ops.MbarrierArrive)
def mbarrier_arrive(warp: ResidentWarp, barrier: int, count: int, size: int) -> None:
    machine, mbarrier, lanes = warp.machine, warp.cta.mbarrier(barrier), warp.lanes.bit_count()
    span, cycle, warp.arrival_parity = machine.record.spans.count, warp.now, mbarrier.phase & 1
    warp.spend(Action.MBARRIER_ARRIVE, machine.issue, mbarrier.row)
    size, count = size * lanes, count * lanes
    if barrier >> RANK_SHIFT == warp.rank:
        mbarrier.expect_and_arrive(size, count, cycle, span)
    else:
        cycle += machine.barrier_costs.remote
        machine.queue.at(cycle, mbarrier.expect_and_arrive, size, count, cycle, span)


@handles(ops.MbarrierCompleteTx)
def mbarrier_complete_tx(warp: ResidentWarp, barrier: int, size: int) -> None:
    machine, mbarrier = warp.machine, warp.cta.mbarrier(barrier)
    cycle = warp.now + machine.barrier_costs.remote * (barrier >> RANK_SHIFT != warp.rank)
    size, span = size * warp.lanes.bit_count(), machine.record.next_span
    machine.queue.at(cycle, mbarrier.deliver, size, cycle, span, NONE, Cause.OTHER_WARPS)
    warp.spend(Action.MBARRIER_ARRIVE, machine.issue, mbarrier.row)


@handles(ops.MbarrierTryWait)
def mbarrier_try_wait(warp: ResidentWarp) -> None:
    """One that finds its phase unfinished. One that passes has become an MbarrierWait."""
    warp.spend(Action.OTHER, warp.machine.barrier_costs.test)


@handles(ops.MbarrierWait)
def mbarrier_wait(warp: ResidentWarp, barrier: int, parity: int) -> None:
    warp.cta.mbarrier(barrier).wait(warp, parity)


@handles(ops.BarArrive)
def bar_arrive(warp: ResidentWarp, barrier: int, threads: int, spelling: str) -> None:
    warp.cta.named_barrier(barrier).arrive(warp, threads, spelling)


@handles(ops.BarSync)
def bar_sync(warp: ResidentWarp, barrier: int, threads: int, spelling: str) -> None:
    named = warp.cta.named_barrier(barrier)
    named.wait(warp, named.arrive(warp, threads, spelling))


@handles(ops.ClusterArrive)
def cluster_arrive(warp: ResidentWarp) -> None:
    warp.cluster_phase = warp.cta.cluster.barrier.arrive(warp)


@handles(ops.ClusterWait)
def cluster_wait(warp: ResidentWarp) -> None:
    warp.cta.cluster.barrier.wait(warp, warp.cluster_phase)


@handles(ops.ClcTryCancel)
def clc_try_cancel(warp: ResidentWarp, response: int, barrier: int, multicast: int) -> None:
    for _ in range(warp.lanes.bit_count()):
        warp.machine.cta_scheduler.try_cancel(warp, warp.cta, response, barrier, bool(multicast))


# TMA. Every active lane issues a copy of its own.


@handles(ops.TmaLoad)
def tma_load(
    warp: ResidentWarp,
    to: int,
    barrier: int,
    multicast: int,
    cta_group: int,
    tensor_map: int,
    coordinates: Ints,
    four_rows: bool,
) -> None:
    source = warp.machine.boxes[tensor_map].copy_at(coordinates, four_rows)
    told = warp.cta.mbarriers(barrier, multicast, cta_group)
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tma.load(warp, to, multicast, told, source)


@handles(ops.BulkLoad)
def bulk_load(
    warp: ResidentWarp, to: int, barrier: int, multicast: int, source: int, size: int
) -> None:
    told = warp.cta.mbarriers(barrier, multicast)
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tma.load(warp, to, multicast, told, GlobalPart(source, size))


@handles(ops.TmaPrefetch)
def tma_prefetch(warp: ResidentWarp, tensor_map: int, coordinates: Ints, four_rows: bool) -> None:
    """Nothing waits for it but what queues behind it."""
    machine, boxes = warp.machine, warp.machine.boxes[tensor_map]
    for address in boxes.addresses(coordinates, four_rows):
        machine.memory.read(warp.sm.number, address, boxes.size, warp.now, boxes.size)
    warp.spend(Action.OTHER, machine.issue)


@handles(ops.BulkCopyToPeer)
def bulk_copy_to_peer(warp: ResidentWarp, to: int, barrier: int, source: int, size: int) -> None:
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tma.copy_to_peer(warp, to, warp.cta.mbarrier(barrier), source, size)


def _stores_issued(warp: ResidentWarp, reduction: str) -> range:
    """ptxas issues a plain store once for all the lanes that ask for the very same."""
    return range(warp.lanes.bit_count() if reduction else 1)


@handles(ops.TmaStore)
def tma_store(
    warp: ResidentWarp,
    source: int,
    tensor_map: int,
    coordinates: Ints,
    four_rows: bool,
    reduction: str,
) -> None:
    to = warp.machine.boxes[tensor_map].copy_at(coordinates, four_rows)
    for _ in _stores_issued(warp, reduction):
        warp.scoreboard.bulk_stores.latest = warp.sm.tma.store(warp, source, to)


@handles(ops.BulkStore)
def bulk_store(warp: ResidentWarp, source: int, to: int, size: int, reduction: str) -> None:
    for _ in _stores_issued(warp, reduction):
        warp.scoreboard.bulk_stores.latest = warp.sm.tma.store(warp, source, GlobalPart(to, size))


@handles(ops.PrefetchTensorMap)
def prefetch_tensor_map(warp: ResidentWarp, tensor_map: int) -> None:
    warp.sm.tma.prefetch_map(tensor_map, warp.now)
    warp.spend(Action.OTHER, warp.machine.issue)


@handles(ops.BulkCommit)
def bulk_commit(warp: ResidentWarp) -> None:
    warp.scoreboard.bulk_stores.commit()
    warp.spend(Action.STORE_COMMIT, warp.machine.issue)


@handles(ops.BulkWait)
def bulk_wait(warp: ResidentWarp, pending: int, only_read: bool) -> None:
    """A source has been read before the trip to L2, though after any queue."""
    written, op = warp.scoreboard.bulk_stores.all_but(pending)
    until = written - warp.machine.memory.l2_latency if only_read else written
    warp.wait_for(Action.STORE_WAIT, Cause.TMA_STORE, (until, op))


# Tensor cores and TMEM


@handles(ops.Tcgen05Mma)
def tcgen05_mma(
    warp: ResidentWarp,
    cta_group: int,
    k: int,
    a_in_tmem: bool,
    weight_stationary: bool,
    instruction: int,
    d: int,
    a: Ints,
    b: Ints,
    accumulate: Ints,
) -> None:
    core, mmas = warp.sm.tensor_cores[0], warp.scoreboard.mmas
    form = (cta_group, k, a_in_tmem, weight_stationary, instruction, d, a, b, accumulate[0])
    batch = core.batches.get(form) or core.plan_tcgen05(warp.cta, Tcgen05Form(*form))
    for _ in range(warp.lanes.bit_count()):
        mmas.latest = core.run(warp, batch, mmas.latest)


@handles(ops.Tcgen05Cp)
def tcgen05_cp(
    warp: ResidentWarp, cta_group: int, rows: int, row_bytes: int, to: Ints, sources: Ints
) -> None:
    core, mmas = warp.sm.tensor_cores[0], warp.scoreboard.mmas
    batch = core.plan_copy(warp.cta, cta_group, rows, row_bytes, to, sources)
    for _ in range(warp.lanes.bit_count()):
        mmas.latest = core.run(warp, batch, mmas.latest)


@handles(ops.Tcgen05Commit)
def tcgen05_commit(warp: ResidentWarp, barrier: int, multicast: int) -> None:
    told = warp.cta.mbarriers(barrier, multicast)
    warp.sm.tensor_cores[0].commit(warp, told, warp.scoreboard.mmas.latest)


@handles(ops.MmaSync)
def mma_sync(warp: ResidentWarp, n: int, k: int, bits: int, count: int) -> None:
    core = warp.sm.warp_cores[warp.index % 4]
    warp.scoreboard.results["mma"] = core.mma_sync(warp, n, k, bits, count)


@handles(ops.Wgmma)
def wgmma(
    warp: ResidentWarp,
    n: int,
    k: int,
    a_in_registers: bool,
    transpose_a: bool,
    transpose_b: bool,
    a: Ints,
    b: Ints,
    accumulate: Ints,
) -> None:
    core, mmas = warp.sm.tensor_cores[warp.index % 4], warp.scoreboard.mmas
    form = (n, k, a_in_registers, transpose_a, transpose_b, a, b, accumulate[0])
    batch = core.batches.get(form) or core.plan_wgmma(warp.rank, WgmmaForm(*form))
    mmas.latest = core.run(warp, batch, mmas.latest)


@handles(ops.WgmmaCommit)
def wgmma_commit(warp: ResidentWarp) -> None:
    warp.scoreboard.mmas.commit()
    warp.spend(Action.MMA_COMMIT, warp.machine.issue)


@handles(ops.WgmmaWait)
def wgmma_wait(warp: ResidentWarp, pending: int) -> None:
    warp.wait_for(Action.MMA_WAIT, Cause.TENSOR_CORE, warp.scoreboard.mmas.all_but(pending))


@handles(ops.Tcgen05Alloc)
def tcgen05_alloc(warp: ResidentWarp, result_at: int, columns: int) -> None:
    warp.sm.tmem.allocate(warp, warp.cta, result_at, columns)


@handles(ops.Tcgen05Dealloc)
def tcgen05_dealloc(warp: ResidentWarp, address: int, columns: int) -> None:
    warp.sm.tmem.free(warp, warp.cta, address, columns)


@handles(ops.Tcgen05Ld)
def tcgen05_ld(warp: ResidentWarp, rows: int, columns: int, addresses: Ints) -> None:
    warp.scoreboard.results["tmem"] = warp.sm.tmem.access(warp, False, rows, columns, addresses)


@handles(ops.Tcgen05St)
def tcgen05_st(warp: ResidentWarp, rows: int, columns: int, addresses: Ints) -> None:
    warp.scoreboard.tmem_store = warp.sm.tmem.access(warp, True, rows, columns, addresses)


@handles(ops.Tcgen05WaitLd)
def tcgen05_wait_ld(warp: ResidentWarp) -> None:
    warp.wait_for(Action.TMEM_LOAD_WAIT, Cause.TMEM, warp.scoreboard.results["tmem"])


@handles(ops.Tcgen05WaitSt)
def tcgen05_wait_st(warp: ResidentWarp) -> None:
    warp.wait_for(Action.TMEM_STORE_WAIT, Cause.TMEM, warp.scoreboard.tmem_store)
