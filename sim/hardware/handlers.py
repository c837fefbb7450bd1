"""What each Op of a Program does: its handler takes the warp, then the Op's arguments.

Those of a thread's own accesses to memory are in `thread_operations.py`.
"""

from collections.abc import Callable

from warpsight.sim.engine.recorder import Range
from warpsight.sim.engine.warp import Warp
from warpsight.sim.hardware.scheduler import Demand
from warpsight.sim.ir.program import RANK_SHIFT
from warpsight.sim.tables import NONE, Action, Cause, Space

HANDLERS: dict[str, Callable[..., None]] = {}
_WAITS_FOR = {"tmem": Cause.TMEM, "mma": Cause.TENSOR_CORE}


def operation(handler: Callable[..., None]) -> Callable[..., None]:
    HANDLERS[handler.__name__] = handler
    return handler


def _only_issues(action: Action) -> Callable[[Warp], None]:
    return lambda warp: warp.spend(action, warp.machine.issue)


HANDLERS |= {
    "other": _only_issues(Action.OTHER),
    "fence": _only_issues(Action.FENCE),
    "fence_before_sync": _only_issues(Action.FENCE_BEFORE_SYNC),
    "fence_after_sync": _only_issues(Action.FENCE_AFTER_SYNC),
    "fence_wgmma": _only_issues(Action.FENCE_WGMMA),
}


@operation
def work(warp: Warp, demand: Demand) -> None:
    for space in demand.needs:
        cause = _WAITS_FOR.get(space, Cause.MEMORY)
        warp.stall(Action.COMPUTE, cause, *warp.loaded[space])
    if demand.pipes:
        used = warp.loaded["tmem"][1] if "tmem" in demand.needs else NONE
        cycles, cores = warp.scheduler.run(demand, warp.now) - warp.now, warp.sm.tensor_cores
        core = cores[warp.index % len(cores)]
        if core.free_at > warp.now:
            slowed = min(cycles, (core.free_at - warp.now) / (1 + core.interference))
            cycles += round(slowed * core.interference)
        warp.spend(Action.COMPUTE, cycles, op=used)


@operation
def fence_proxy(warp: Warp) -> None:
    warp.spend(Action.FENCE_PROXY, warp.machine.barrier_costs.proxy_fence)


def _registers(count: int) -> list[Range]:
    return [Range(NONE, Space.REGISTERS, True, 0, count)]


@operation
def set_registers(warp: Warp, count: int) -> None:
    place = warp.record.footprint(_registers, count)
    warp.spend(Action.OTHER, warp.machine.issue, footprint=place)


@operation
def sleep(warp: Warp, nanoseconds: int) -> None:
    warp.spend(Action.OTHER, round(nanoseconds * warp.machine.gpu["clock_max"] / 1000))


# Barriers


@operation
def mbarrier_init(warp: Warp, address: int, count: int) -> None:
    barrier = warp.cta.mbarrier(address)
    barrier.init(count, warp.now, warp.next_span)
    warp.spend(Action.MBARRIER_INIT, warp.machine.issue, barrier.row)


@operation
def mbarrier_invalidate(warp: Warp, address: int) -> None:
    barrier = warp.cta.mbarrier(address)
    barrier.count = 0
    warp.spend(Action.MBARRIER_INVALIDATE, warp.machine.issue, barrier.row)


@operation
def mbarrier_arrive(warp: Warp, address: int, count: int, size: int) -> None:
    """Every active lane expects `size` bytes and then arrives `count` times."""
    machine, barrier, lanes = warp.machine, warp.cta.mbarrier(address), warp.lanes.bit_count()
    span, cycle, warp.arrival_parity = warp.record.spans.count, warp.now, barrier.phase & 1
    warp.spend(Action.MBARRIER_ARRIVE, machine.issue, barrier.row)
    if address >> RANK_SHIFT == warp.rank:
        barrier.expect_and_arrive(size * lanes, count * lanes, cycle, span)
    else:
        cycle += machine.barrier_costs.remote
        machine.queue.at(cycle, barrier.expect_and_arrive, size * lanes, count * lanes, cycle, span)


@operation
def mbarrier_complete(warp: Warp, address: int, size: int) -> None:
    """Every active lane reports `size` bytes, in place of a copy that it leaves out."""
    machine, barrier, span = warp.machine, warp.cta.mbarrier(address), warp.next_span
    cycle = warp.now + machine.barrier_costs.remote * (address >> RANK_SHIFT != warp.rank)
    size *= warp.lanes.bit_count()
    machine.queue.at(cycle, barrier.deliver, size, cycle, span, NONE, Cause.OTHER_WARPS)
    warp.spend(Action.MBARRIER_ARRIVE, machine.issue, barrier.row)


@operation
def look(warp: Warp) -> None:
    """A try_wait that finds its phase unfinished."""
    warp.spend(Action.OTHER, warp.machine.barrier_costs.test)


@operation
def mbarrier_wait(warp: Warp, address: int, parity: int) -> None:
    warp.cta.mbarrier(address).wait(warp, parity)


@operation
def barrier_arrive(warp: Warp, number: int, threads: int) -> None:
    warp.cta.named_barrier(number).arrive(warp, threads)


@operation
def barrier_sync(warp: Warp, number: int, threads: int) -> None:
    barrier = warp.cta.named_barrier(number)
    barrier.wait(warp, barrier.arrive(warp, threads))


@operation
def cluster_arrive(warp: Warp) -> None:
    warp.cluster_phase = warp.cta.cluster.barrier.arrive(warp)


@operation
def cluster_wait(warp: Warp) -> None:
    warp.cta.cluster.barrier.wait(warp, warp.cluster_phase)


# TMA. Every active lane issues a copy of its own.


@operation
def tma_load(
    warp: Warp, to: int, barrier: int, multicast: int, ctas: int, number: int, *at: int
) -> None:
    tiling, told = warp.machine.tilings[number], warp.cta.mbarriers(barrier, multicast, ctas)
    address, tile = tiling.address(at), (number, *at, *tiling.unused)
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tma.load(warp, to, multicast, told, address, tiling.size, tile)


@operation
def bulk_load(warp: Warp, to: int, barrier: int, multicast: int, source: int, size: int) -> None:
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tma.load(warp, to, multicast, warp.cta.mbarriers(barrier, multicast), source, size)


@operation
def tma_fetch(warp: Warp, number: int, *at: int) -> None:
    """Bring a tile as far as L2. Nothing waits for it but what queues behind it."""
    tiling = warp.machine.tilings[number]
    warp.machine.memory.read(warp.sm.number, tiling.address(at), tiling.size, warp.now, tiling.size)
    warp.spend(Action.OTHER, warp.machine.issue)


@operation
def peer_copy(warp: Warp, to: int, barrier: int, source: int, size: int) -> None:
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tma.copy_to_peer(warp, to, warp.cta.mbarrier(barrier), source, size)


@operation
def tma_store(warp: Warp, source: int, number: int, *at: int) -> None:
    tiling = warp.machine.tilings[number]
    for _ in range(warp.lanes.bit_count()):
        tile = (number, *at, *tiling.unused)
        warp.sm.tma.store(warp, source, tiling.address(at), tiling.size, tile)


@operation
def bulk_store(warp: Warp, source: int, to: int, size: int) -> None:
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tma.store(warp, source, to, size)


@operation
def tma_prefetch_map(warp: Warp, number: int) -> None:
    warp.sm.tma.prefetch_map(number, warp.now)
    warp.spend(Action.OTHER, warp.machine.issue)


@operation
def store_commit(warp: Warp) -> None:
    warp.store_groups.append(warp.last_store)
    warp.spend(Action.STORE_COMMIT, warp.machine.issue)


@operation
def store_wait(warp: Warp, allowed: int, only_read: int) -> None:
    """Wait until at most `allowed` groups are unfinished."""
    groups = warp.store_groups
    read, written, op = groups[-1 - allowed] if len(groups) > allowed else (0, 0, NONE)
    warp.await_op(Action.STORE_WAIT, Cause.TMA_STORE, read if only_read else written, op)


# Tensor cores and TMEM


@operation
def mma(warp: Warp, *args: int) -> None:
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tensor_cores[0].tcgen05(warp, args)


@operation
def mma_commit(warp: Warp, barrier: int, multicast: int) -> None:
    warp.sm.tensor_cores[0].commit(warp, barrier, multicast)


@operation
def tmem_copy(warp: Warp, *args: int) -> None:
    for _ in range(warp.lanes.bit_count()):
        warp.sm.tensor_cores[0].copy(warp, args)


@operation
def warp_mma(warp: Warp, n: int, k: int, bits: int, *each: int) -> None:
    warp.sm.warp_cores[warp.index % 4].mma_sync(warp, n, k, bits, len(each))


@operation
def wgmma(warp: Warp, *args: int) -> None:
    warp.sm.tensor_cores[warp.index % 4].wgmma(warp, args)


@operation
def wgmma_commit(warp: Warp) -> None:
    warp.mma_groups.append(warp.last_mma)
    warp.spend(Action.MMA_COMMIT, warp.machine.issue)


@operation
def wgmma_wait(warp: Warp, allowed: int) -> None:
    warp.await_groups(Action.MMA_WAIT, Cause.TENSOR_CORE, warp.mma_groups, allowed)


@operation
def tmem_alloc(warp: Warp, result: int, columns: int) -> None:
    warp.sm.tmem.allocate(warp, result, columns)


@operation
def tmem_free(warp: Warp, address: int, columns: int) -> None:
    warp.sm.tmem.free(warp, address, columns)


@operation
def tmem_load(warp: Warp, *args: int) -> None:
    warp.sm.tmem.access(warp, False, *args)


@operation
def tmem_store(warp: Warp, *args: int) -> None:
    warp.sm.tmem.access(warp, True, *args)


@operation
def tmem_load_wait(warp: Warp) -> None:
    warp.await_op(Action.TMEM_LOAD_WAIT, Cause.TMEM, *warp.loaded["tmem"])


@operation
def tmem_store_wait(warp: Warp) -> None:
    warp.await_op(Action.TMEM_STORE_WAIT, Cause.TMEM, *warp.last_tmem_store)


# Cluster launch control


@operation
def clc_query(warp: Warp, answer_at: int, barrier: int, multicast: int) -> None:
    for _ in range(warp.lanes.bit_count()):
        warp.machine.cta_scheduler.try_cancel(warp, answer_at, barrier, multicast)
