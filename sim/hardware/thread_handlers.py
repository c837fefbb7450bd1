"""The handlers of a thread's own accesses to memory: loads, stores, atomics and cp.async."""

from warpsight.sim.engine.integers import TENSOR_DATA
from warpsight.sim.engine.lanes import Opaque, Value, active, from_lanes, in_lane, lanes_by_value
from warpsight.sim.engine.tensor_maps import copy_map, replace_field
from warpsight.sim.hardware.handlers import handles
from warpsight.sim.hardware.resident_warp import ResidentWarp
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import MAP_BYTES, RANK_SHIFT, TENSOR_SHIFT
from warpsight.sim.ir.operators import COMBINE, FUNCTIONS
from warpsight.sim.tables import NONE, Action, Cause

Addresses = tuple[Value, ...]
FIELD_BYTES = 8  # the widest of a tensor map
WHOLE_WORDS = "global_address", "global_dim"


@handles(ops.Load)
def load(warp: ResidentWarp, width: int, addresses: Addresses) -> None:
    results = warp.scoreboard.results
    for space, completion in warp.sm.load_store.access(warp, False, width, addresses):
        if completion[0] > results[space][0]:
            results[space] = completion


@handles(ops.Store)
def store(warp: ResidentWarp, width: int, addresses: Addresses) -> None:
    warp.sm.load_store.access(warp, True, width, addresses)


@handles(ops.StAsync)
def st_async(warp: ResidentWarp, width: int, addresses: Addresses, barrier: Value) -> None:
    """A store to shared memory for each barrier. Its bytes then travel as an arrival does."""
    machine = warp.machine
    for address, lanes in lanes_by_value(barrier, warp.lanes).items():
        warp.lanes = lanes
        mbarrier, span = warp.cta.mbarrier(address), machine.record.next_span
        (_, (landed, _)), *_ = warp.sm.load_store.access(warp, True, width, addresses)
        machine.record.spans.set(span, "barrier", mbarrier.row)
        landed += machine.barrier_costs.remote * (address >> RANK_SHIFT != warp.rank)
        size = width * len(addresses) * lanes.bit_count()
        machine.queue.at(landed, mbarrier.deliver, size, landed, span, NONE, Cause.OTHER_WARPS)


@handles(ops.LdMatrix)
def ldmatrix(warp: ResidentWarp, width: int, addresses: Addresses, matrices: int) -> None:
    warp.lanes = (1 << 8 * matrices) - 1
    load(warp, width, addresses)


@handles(ops.StMatrix)
def stmatrix(warp: ResidentWarp, width: int, addresses: Addresses, matrices: int) -> None:
    warp.lanes = (1 << 8 * matrices) - 1
    store(warp, width, addresses)


@handles(ops.CoherentLoad)
def coherent_load(warp: ResidentWarp, width: int, address: Value) -> None:
    """It goes to L2 even if L1 has the line."""
    fresh, results = warp.now + warp.machine.memory.l2_latency, warp.scoreboard.results
    load(warp, width, (address,))
    arrival, op = results["global"]
    results["global"] = max(arrival, fresh), op


@handles(ops.Atomic)
def atomic(warp: ResidentWarp, width: int, addresses: Addresses) -> None:
    space, completion = warp.sm.load_store.atomic(warp, width, addresses)
    warp.scoreboard.results[space] = max(warp.scoreboard.results[space], completion)


# The values of stores and atomics, where some warp may read them back to steer by


@handles(ops.StoreInteger)
def store_integer(warp: ResidentWarp, address: Value, value: Value, size: int) -> None:
    for lane in active(warp.lanes):
        warp.write_integer(in_lane(address, lane), size, in_lane(value, lane))


@handles(ops.AtomicInteger)
def atomic_integer(
    warp: ResidentWarp,
    address: Value,
    value: Value,
    size: int,
    expected: Value,
    operation: str,
    signed: bool,
) -> None:
    """The lanes take their turns, and each learns what it replaced."""
    found: list[Value] = [0] * 32
    for lane in active(warp.lanes):
        own, operand = in_lane(address, lane), in_lane(value, lane)
        found[lane] = old = warp.shared_integer(own, size)
        if isinstance(old, Opaque) or isinstance(operand, Opaque):
            warp.write_integer(own, size, TENSOR_DATA)
        elif operation != "cas" or (old - in_lane(expected, lane)) % (1 << 8 * size) == 0:
            old = FUNCTIONS["signed"](old, 8 * size) if signed else old
            warp.write_integer(own, size, COMBINE[operation](old, operand))
    unknown = next((value for value in found if isinstance(value, Opaque)), None)
    warp.last_replaced = unknown or from_lanes(found)


# Tensor maps in memory

handles(ops.TensorMapCopied)(copy_map)


def _load_and_wait(warp: ResidentWarp, width: int, address: Value) -> None:
    for _, completion in warp.sm.load_store.access(warp, False, width, (address,)):
        warp.stall(Action.COMPUTE, Cause.MEMORY, *completion)


@handles(ops.TensorMapReplace)
def tensormap_replace(
    warp: ResidentWarp, address: int, field: str, dimension: int, value: int
) -> None:
    """ptxas makes it a store. A field that shares its word with others is loaded first."""
    replace_field(warp, address, field, dimension, value)
    if field not in WHOLE_WORDS:
        _load_and_wait(warp, FIELD_BYTES, address)
    store(warp, FIELD_BYTES, (address,))


@handles(ops.TensorMapCpFenceProxy)
def tensormap_cp_fenceproxy(warp: ResidentWarp, address: int, source: int) -> None:
    """Each lane loads a word of the map, and stores it."""
    copy_map(warp, address, source)
    width = MAP_BYTES // 32
    words = warp.thread % 32 * width
    _load_and_wait(warp, width, source + words)
    if address >> TENSOR_SHIFT:  # and not in a compiler's scratch memory
        store(warp, width, (address + words,))


# cp.async


@handles(ops.CpAsync)
def cp_async(warp: ResidentWarp, width: int, addresses: Addresses, to: Addresses) -> None:
    """It takes a load's way, but no register waits for it."""
    copies = warp.scoreboard.copies
    for _, completion in warp.sm.load_store.copy(warp, width, addresses, to):
        if completion[0] > copies.latest[0]:
            copies.latest = completion


@handles(ops.CpAsyncCommit)
def cp_async_commit(warp: ResidentWarp) -> None:
    warp.scoreboard.copies.commit()
    warp.spend(Action.OTHER, warp.machine.issue)


@handles(ops.CpAsyncWait)
def cp_async_wait(warp: ResidentWarp, pending: int) -> None:
    warp.wait_for(Action.COMPUTE, Cause.MEMORY, warp.scoreboard.copies.all_but(pending))


@handles(ops.CpAsyncArrive)
def cp_async_arrive(warp: ResidentWarp, barrier: int, counted: bool) -> None:
    machine, mbarrier, lanes = warp.machine, warp.cta.mbarrier(barrier), warp.lanes.bit_count()
    span, latest = machine.record.next_span, warp.scoreboard.copies.latest
    if not counted:
        mbarrier.expect_arrivals(lanes)
    warp.spend(Action.MBARRIER_ARRIVE, machine.issue, mbarrier.row)
    landed, op = latest if latest[0] > warp.now else (warp.now, NONE)
    machine.queue.at(landed, mbarrier.arrive, lanes, landed, span, op, Cause.MEMORY)
