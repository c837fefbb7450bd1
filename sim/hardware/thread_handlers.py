"""The handlers of a thread's own accesses to memory: loads, stores, atomics and cp.async."""

from warpsight.sim.engine.integers import TENSOR_DATA
from warpsight.sim.engine.lanes import Opaque, Value, active, from_lanes, in_lane
from warpsight.sim.engine.warp import Warp
from warpsight.sim.hardware.handlers import operation
from warpsight.sim.ir.operators import COMBINE, FUNCTIONS
from warpsight.sim.tables import NONE, Action, Cause


@operation
def load(warp: Warp, width: int, *addresses: Value) -> None:
    warp.sm.load_store.access(warp, False, width, addresses)


@operation
def store(warp: Warp, width: int, *addresses: Value) -> None:
    warp.sm.load_store.access(warp, True, width, addresses)


@operation
def load_matrix(warp: Warp, matrices: int, *addresses: Value) -> None:
    warp.lanes = (1 << 8 * matrices) - 1  # eight lanes give each matrix's rows of 16 bytes
    load(warp, 16, *addresses)


@operation
def store_matrix(warp: Warp, matrices: int, *addresses: Value) -> None:
    warp.lanes = (1 << 8 * matrices) - 1
    store(warp, 16, *addresses)


@operation
def poll(warp: Warp, width: int, address: Value) -> None:
    """A load that must see other SMs' stores, so it goes to L2 even if L1 has the line."""
    fresh = warp.now + warp.machine.memory.l2_latency
    load(warp, width, address)
    arrival, op = warp.loaded["global"]
    warp.loaded["global"] = max(arrival, fresh), op


@operation
def atomic(warp: Warp, width: int, *addresses: Value) -> None:
    warp.sm.load_store.atomic(warp, width, addresses)


# The values of stores and atomics, where some warp may read them back to steer by


@operation
def poke(warp: Warp, address: Value, value: Value, size: int = 4) -> None:
    for lane in active(warp.lanes):
        warp.write_integer(in_lane(address, lane), size, in_lane(value, lane))


@operation
def update(
    warp: Warp, address: Value, value: Value, size: int, expected: Value, how: int, signed: int
) -> None:
    """The lanes take their turns, and each learns what it replaced."""
    name, combine = list(COMBINE.items())[how]
    found: list[Value] = [0] * 32
    for lane in active(warp.lanes):
        own, operand = in_lane(address, lane), in_lane(value, lane)
        found[lane] = old = warp.shared_integer(own, size)
        if isinstance(old, Opaque) or isinstance(operand, Opaque):
            warp.write_integer(own, size, TENSOR_DATA)
        elif name != "cas" or (old - in_lane(expected, lane)) % (1 << 8 * size) == 0:
            old = FUNCTIONS["signed"](old, 8 * size) if signed else old
            warp.write_integer(own, size, combine(old, operand))
    warp.last_replaced = next((v for v in found if isinstance(v, Opaque)), None) or from_lanes(
        found
    )


# cp.async


@operation
def copy(warp: Warp, width: int, *sources: Value) -> None:
    """It takes a load's way, but no register waits for it."""
    in_registers, warp.loaded["global"] = warp.loaded["global"], warp.last_copy
    load(warp, width, *sources)
    warp.last_copy, warp.loaded["global"] = warp.loaded["global"], in_registers


@operation
def copy_commit(warp: Warp) -> None:
    warp.copy_groups.append(warp.last_copy)
    warp.spend(Action.OTHER, warp.machine.issue)


@operation
def copy_wait(warp: Warp, allowed: int) -> None:
    warp.await_groups(Action.COMPUTE, Cause.MEMORY, warp.copy_groups, allowed)


@operation
def copy_arrive(warp: Warp, address: int, counted: int) -> None:
    """Each lane arrives once its copies have landed. Unless the barrier's count includes that
    arrival, the barrier is first told to expect it.
    """
    barrier, lanes, span = warp.cta.mbarrier(address), warp.lanes.bit_count(), warp.next_span
    if not counted:
        barrier.pending += lanes
    warp.spend(Action.MBARRIER_ARRIVE, warp.machine.issue, barrier.row)
    landed, op = warp.last_copy if warp.last_copy[0] > warp.now else (warp.now, NONE)
    warp.machine.queue.at(landed, barrier.arrive, lanes, landed, span, op, Cause.MEMORY)
