"""Handing the tensor maps that one launch writes on to the launches after it."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from warpsight.sim.frontends.tirx.tracer import decode
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.program import Program, contains, operations
from warpsight.sim.launch import Launch
from warpsight.sim.values.execution import Executable, Execution
from warpsight.standin.binding import CapturedCall, Place, bind
from warpsight.standin.device import StandIn
from warpsight.standin.driver import Encoded
from warpsight.standin.effects import effects_of
from warpsight.standin.memory import bytes_of

MAX_WARPS = 4096  # of a launch that is computed only for its maps; a few seconds


def leave_maps(
    stand_in: StandIn, decoded: Program, places: dict[str, Place], execution: Execution
) -> None:
    """Mark each in memory as the driver marks its own, which is how a later launch finds it."""
    names, driver = list(decoded.tensors), stand_in.driver
    for address, described in execution.maps.items():
        number, offset = divmod(address, 1 << TENSOR_SHIFT)
        holder = places[names[number - 1]]
        word = bytes_of(holder.storage)[holder.start + offset :][:8].view(np.uint64)
        if described and (tensor := places.get(described.tensor)):
            start = stand_in.memory.base_of(tensor.storage) + tensor.start + described.offset
            word[:] = driver.mark(Encoded(start, replace(described, offset=0)))
        elif len(word) and int(word[0]) in driver.maps:
            word[:] = 0


def compute_set_up(stand_in: StandIn, decoded: Program, places: dict[str, Place]) -> bool:
    """For a stand-in that computes no results. It says whether it has computed this launch.

    A launch that writes maps and uses none prepares a later one, which cannot be timed without
    those maps, or without the list of work that is often written with them.
    """
    if contains(decoded.body, ops.TmaLoad) or contains(decoded.body, ops.TmaStore):
        return False
    is_small = decoded.clusters * decoded.cluster_size * decoded.warps <= MAX_WARPS
    if not (is_small and any(op.writes_map for op in operations(decoded.body, ops.Op))):
        return False
    memory, effects = stand_in.memory, effects_of(decoded)
    storages = {name: p.storage for name, p in places.items() if p.storage.device.type != "meta"}
    known = {name for name, storage in storages.items() if memory.holds_values(storage)}
    if not (storages.keys() >= {*effects.written} and known >= {*effects.read}):
        return False
    # Of the other tensors it takes only the address.
    tensors = dict.fromkeys(decoded.tensors, np.empty(0, np.uint8))
    for name in (*effects.written, *effects.read):
        tensors[name] = places[name].bytes
    execution = Executable(decoded).run(tensors, stand_in.gpu)
    if execution.fault:  # simulating the launch reports it
        return False
    leave_maps(stand_in, decoded, places, execution)
    for name in effects.written:
        memory.remember(storages[name])
    return True


def bind_in_turn(
    stand_in: StandIn, calls: Sequence[CapturedCall]
) -> Iterator[tuple[Launch, dict[str, Place]]]:
    """Calls that were only noted. Those at the start that prepare maps are computed on the way."""
    prepares = True
    for call in calls:
        launch, places = bind(call, stand_in.driver, stand_in.memory)
        prepares &= call is not calls[-1] and bool(launch.tensor_maps or launch.maps_in_memory)
        if prepares:
            before = {name: array.copy() for name, array in launch.arrays.items()}
            if prepares := compute_set_up(stand_in, decode(launch, stand_in.gpu.arch), places):
                launch = dataclasses.replace(launch, arrays=before)
        yield launch, places
