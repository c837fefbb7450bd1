"""What barriers and the steps of lowering do where values are computed.

The other handlers are beside their memory: `accesses.py`, `tma.py`, `tmem.py`, `tcgen05.py` and
`warp_mma.py`.
"""

import numpy as np

from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.lanes import Value
from warpsight.sim.engine.tensor_maps import MAP_HANDLERS
from warpsight.sim.hardware.cta_scheduler import ANSWER_BYTES, clc_response
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT
from warpsight.sim.tables import NONE, Cause
from warpsight.sim.values.lowering.steps import MoveIndexed, Observe, ToRegister
from warpsight.sim.values.machine import ValueWarp
from warpsight.sim.values.memory import Ints, lane_array, lane_flags

HANDLERS = Handlers(MAP_HANDLERS)
handles = HANDLERS.of
# These only order or wait for what is already done here, or say how to be fast.
NO_EFFECT = {
    *(ops.Fence, ops.FenceProxy, ops.Tcgen05FenceBefore, ops.Tcgen05FenceAfter, ops.WgmmaFence),
    *(ops.BulkCommit, ops.BulkWait, ops.CpAsyncCommit, ops.CpAsyncWait, ops.WarpSync),
    *(ops.Tcgen05WaitLd, ops.Tcgen05WaitSt, ops.Tcgen05Relinquish, ops.SetMaxNReg),
    *(ops.Hint, ops.TmaPrefetch, ops.PrefetchTensorMap),
    *(ops.TensorMapRelease, ops.TensorMapAcquire),
}


@handles(ToRegister)
def to_register(warp: ValueWarp, value: Value, slot: int) -> None:
    warp.registers[slot] = lane_array(value)


@handles(Observe)
def observe(warp: ValueWarp, value: Value, point: int) -> None:
    warp.gpu.observed[warp.linear_block, warp.index, point].append(value)


@handles(MoveIndexed)
def move_indexed(
    warp: ValueWarp,
    index: Value,
    array: int,
    copy: int,
    element: int,
    writes_array: bool,
    size: int,
) -> None:
    lanes = np.flatnonzero(lane_flags(warp.lanes))
    indices = lane_array(index)[lanes]
    if indices.min() < 0 or indices.max() >= size:
        raise KernelFault("out-of-bounds", f"An index is outside its array of {size} registers.")
    places = (array + indices, lanes), (copy + element, lanes)
    warp.registers[places[not writes_array]] = warp.registers[places[writes_array]]


@handles(ops.Assert)
def trap_unless(warp: ValueWarp, condition: int) -> None:
    if not condition:
        raise KernelFault("out-of-bounds", "The kernel's own assertion fails, and it traps.")


@handles(ops.NanoSleep)
def nanosleep(warp: ValueWarp) -> None:
    warp.let_others_run()


@handles(ops.MbarrierInit)
def mbarrier_init(warp: ValueWarp, barrier: int, count: int) -> None:
    warp.cluster.mbarrier(barrier).init(count, 0, NONE)


@handles(ops.MbarrierInval)
def mbarrier_inval(warp: ValueWarp, barrier: int) -> None:
    warp.cluster.mbarrier(barrier).invalidate()


@handles(ops.MbarrierArrive)
def mbarrier_arrive(warp: ValueWarp, barrier: int, count: int, size: int, state: Ints) -> None:
    mbarrier, lanes = warp.cluster.mbarrier(barrier), warp.lanes.bit_count()
    _answer(warp, state, mbarrier.phase & 1)
    mbarrier.expect_and_arrive(size * lanes, count * lanes, 0, NONE)


@handles(ops.MbarrierCompleteTx)
def mbarrier_complete_tx(warp: ValueWarp, barrier: int, size: int) -> None:
    deliver(warp, barrier, size * warp.lanes.bit_count())


def deliver(warp: ValueWarp, barrier: int, size: int, multicast: int = 0, ctas: int = 1) -> None:
    for mbarrier in warp.cluster.mbarriers(barrier, multicast, ctas):
        mbarrier.deliver(size, 0, NONE, NONE, Cause.TMA_LOAD)


@handles(ops.MbarrierWait)
def mbarrier_wait(warp: ValueWarp, barrier: int, parity: int) -> None:
    mbarrier = warp.cluster.mbarrier(barrier)
    if mbarrier.has_completed(parity):
        warp.let_others_run()  # on a card the phase took time, and they would have seen it too
    else:
        mbarrier.wait(warp, parity)


@handles(ops.MbarrierTryWait)
def mbarrier_try_wait(warp: ValueWarp, barrier: int, parity: int, done: Ints) -> None:
    has_ended = warp.cluster.mbarrier(barrier).has_completed(parity)
    _answer(warp, done, has_ended)
    if not has_ended:
        warp.let_others_run()


def _answer(warp: ValueWarp, slots: Ints, value: int) -> None:
    """Only to the lanes in hand: others may have named another barrier."""
    for slot in slots.tolist():
        warp.registers[slot, lane_flags(warp.lanes)] = value


@handles(ops.CpAsyncArrive)
def cp_async_arrive(warp: ValueWarp, barrier: int, counted: bool) -> None:
    if counted:  # else it first raises the count by as much as it then lowers it
        warp.cluster.mbarrier(barrier).arrive(warp.lanes.bit_count(), 0, NONE)


@handles(ops.BarArrive)
def bar_arrive(warp: ValueWarp, barrier: int, threads: int, spelling: str) -> None:
    warp.cta.named_barrier(barrier).arrive(warp, threads, spelling)


@handles(ops.BarSync)
def bar_sync(warp: ValueWarp, barrier: int, threads: int, spelling: str) -> None:
    named = warp.cta.named_barrier(barrier)
    named.wait(warp, named.arrive(warp, threads, spelling))


@handles(ops.ClusterArrive)
def cluster_arrive(warp: ValueWarp) -> None:
    warp.cluster_phase = warp.cluster.barrier.arrive(warp)


@handles(ops.ClusterWait)
def cluster_wait(warp: ValueWarp) -> None:
    warp.cluster.barrier.wait(warp, warp.cluster_phase)


@handles(ops.ClcTryCancel)
def clc_try_cancel(warp: ValueWarp, response: int, barrier: int, multicast: int) -> None:
    gpu = warp.gpu
    for _ in range(warp.lanes.bit_count()):
        answer = clc_response(gpu.program, gpu.unstarted.popleft()) if gpu.unstarted else 0
        data = np.frombuffer(answer.to_bytes(ANSWER_BYTES, "little"), np.uint8)
        for cta in warp.cluster.ctas if multicast else [warp.cta]:
            cta.shared.write(response & OFFSET_MASK, data)
            deliver(warp, cta.rank << RANK_SHIFT | barrier & OFFSET_MASK, ANSWER_BYTES)
