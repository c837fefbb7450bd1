"""The values of a thread's own loads, stores and atomics."""

import numpy as np

from warpsight.sim.dtypes import is_float
from warpsight.sim.engine.lanes import ALL_LANES, Value, lanes_by_value
from warpsight.sim.ir import ops
from warpsight.sim.values.arithmetic import fragments
from warpsight.sim.values.arithmetic.formats import combine
from warpsight.sim.values.handlers import deliver, handles
from warpsight.sim.values.machine import ValueWarp
from warpsight.sim.values.memory import Bytes, Ints, Region, Shared, lane_array, lane_flags
from warpsight.sim.values.provenance import GlobalStore, Tile

Addresses = tuple[Value, ...]


def gather(warp: ValueWarp, addresses: Ints, width: int) -> Bytes:
    """`width` bytes from each address."""
    data = np.empty((len(addresses), width), np.uint8)
    for region, offsets, chosen in warp.memory.regions(addresses):
        indices = region.indices(offsets, width)
        data[chosen] = region.data[indices]
        if warp.gpu.traces and isinstance(region, Shared) and not region.written[indices].all():
            warp.note_poison("shared memory", int(indices[~region.written[indices]][0]))
    return data


def scatter(warp: ValueWarp, addresses: Ints, data: Bytes) -> None:
    for region, offsets, chosen in warp.memory.regions(addresses):
        indices = region.indices(offsets, data.shape[1])
        region.data[indices] = data[chosen]
        if isinstance(region, Shared):
            region.written[indices], region.tiles[offsets >> 7] = True, None
        else:
            note_store(warp, region, indices)


def note_store(warp: ValueWarp, tensor: Region, where: Tile | Ints) -> None:
    if warp.gpu.traces:
        store = GlobalStore(
            warp.linear_block, warp.site, tensor.name, where, warp.sum or warp.cta.sum
        )
        warp.gpu.provenance.stores.append(store)


def _active(warp: ValueWarp) -> slice | Ints:
    return slice(None) if warp.lanes == ALL_LANES else np.flatnonzero(lane_flags(warp.lanes))


def _as_bytes(values: Ints, width: int) -> Bytes:
    """From registers by lanes, to each lane's bytes."""
    return np.ascontiguousarray(values.T, f"<u{width // len(values)}").view(np.uint8)


@handles(ops.Load)
def load(warp: ValueWarp, width: int, addresses: Addresses, results: Ints, signed: bool) -> None:
    lanes = _active(warp)
    data = gather(warp, lane_array(addresses[0])[lanes], width)
    values = data.view(f"<{'i' if signed else 'u'}{width // len(results)}")
    warp.registers[results[0] : results[-1] + 1, lanes] = values.T


@handles(ops.CoherentLoad)
def coherent_load(warp: ValueWarp, width: int, address: Value, results: Ints, signed: bool) -> None:
    load(warp, width, (address,), results, signed)
    warp.let_others_run()


@handles(ops.Store)
def store(warp: ValueWarp, width: int, addresses: Addresses, values: Ints) -> None:
    lanes = _active(warp)
    data = _as_bytes(warp.registers[values][:, lanes], width)
    scatter(warp, lane_array(addresses[0])[lanes], data)


@handles(ops.LdMatrix)
def ldmatrix(
    warp: ValueWarp, spelling: str, addresses: Addresses, matrices: int, results: Ints
) -> None:
    rows = np.zeros((32, 16), np.uint8)
    rows[: 8 * matrices] = gather(warp, lane_array(addresses[0])[: 8 * matrices], 16)
    warp.registers[results] = fragments.ldmatrix(spelling, rows)


@handles(ops.StMatrix)
def stmatrix(
    warp: ValueWarp, spelling: str, addresses: Addresses, matrices: int, values: Ints
) -> None:
    rows = fragments.stmatrix(spelling, warp.registers[values])
    scatter(warp, lane_array(addresses[0])[: 8 * matrices], rows[: 8 * matrices])


@handles(ops.Atomic)
def atomic(
    warp: ValueWarp,
    width: int,
    addresses: Addresses,
    operation: str,
    dtype: str,
    values: Ints,
    expected: Ints,
    results: Ints,
) -> None:
    """Lanes with the same address take turns."""
    at, waiting = lane_array(addresses[0]), np.flatnonzero(lane_flags(warp.lanes))
    size = width // len(values)
    is_global = not isinstance(warp.memory.resolve(int(at[waiting[0]]))[0], Shared)
    counts = operation == "add" and not is_float(dtype)  # as a histogram does: all in one turn
    while len(waiting):
        turn = slice(None) if counts else np.unique(at[waiting], return_index=True)[1]
        lanes, waiting = waiting[turn], np.delete(waiting, turn)
        old = gather(warp, at[lanes], width).view(f"<u{size}").T.astype(np.int64)
        given = warp.registers[values][:, lanes]
        if counts:
            goes_before = (at[lanes, None] == at[lanes]) & (lanes[:, None] < lanes)
            old = (old + given @ goes_before).astype(f"<u{size}").astype(np.int64)
            new = old + given  # of the lanes with one address, the last one's store stays
        elif operation == "cas":
            differs = (old ^ warp.registers[expected][:, lanes]).astype(f"<u{size}").any(axis=0)
            new = np.where(differs, old, given)
        else:
            new = combine(operation, dtype, old, given, flush=is_global)
        scatter(warp, at[lanes], _as_bytes(new, width))
        if len(results):
            warp.registers[results[:, None], lanes] = old
    warp.let_others_run()  # it may be trying for a lock


@handles(ops.StAsync)
def st_async(
    warp: ValueWarp,
    width: int,
    addresses: Addresses,
    barrier: Value,
    values: Ints,
    reduction: str,
    dtype: str,
) -> None:
    if reduction:
        atomic(warp, width, addresses, reduction, dtype, values, values[:0], values[:0])
    else:
        store(warp, width, addresses, values)
    for address, lanes in lanes_by_value(barrier, warp.lanes).items():
        deliver(warp, address, width * lanes.bit_count())


@handles(ops.CpAsync)
def cp_async(
    warp: ValueWarp, width: int, addresses: Addresses, to: Addresses, source_bytes: Value
) -> None:
    lanes = _active(warp)
    sources, sizes = lane_array(addresses[0])[lanes], lane_array(source_bytes)[lanes]
    data = np.zeros((len(sources), width), np.uint8)
    for size in set(sizes.clip(0, width).tolist()) - {0}:
        data[sizes.clip(0, width) == size, :size] = gather(
            warp, sources[sizes.clip(0, width) == size], size
        )
    scatter(warp, lane_array(to[0])[lanes], data)
