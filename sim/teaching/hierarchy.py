"""The levels of memory, and how many loads must be in flight to get their bandwidth."""

import heapq
from typing import NamedTuple

from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.clock import Clock
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.ir.program import L2Contents

SOURCES, IN_FLIGHT = ("L2", "HBM"), tuple(range(1, 9))
TILE_BYTES = 8192
ROUNDS = 24  # loads by each slot: enough to reach a steady pace
TMEM_COLUMN_BYTES = 128 * 4


class Level(NamedTuple):
    name: str
    size: float | None  # in bytes; GPU files do not give HBM's
    shared_by_all: bool  # or else each SM has its own
    latency: int
    status: str  # of the latency


class Load(NamedTuple):
    slot: int
    issue: int
    end: int


class LoadPipeline(NamedTuple):
    loads: list[Load]  # of one SM
    latency: int  # of a load that meets no other
    steady_latency: float  # of one among all the others
    rate: float  # TB/s, of all SMs
    peak: float


def levels(gpu: GpuFile) -> list[Level]:
    """Nearest first."""
    rows = [
        ("Registers", gpu["registers"] * 4, False, "arithmetic_latency"),
        ("Shared memory", gpu["shared_size"], False, "shared_latency"),
        ("L2", gpu["l2_size"], True, "l2_latency"),
        ("HBM", None, True, "hbm_latency"),
    ]
    if "tmem_columns" in gpu.parameters:
        rows.insert(2, ("TMEM", gpu["tmem_columns"] * TMEM_COLUMN_BYTES, False, "tmem_latency"))
    return [
        Level(name, size, shared, gpu.whole(latency), gpu.parameters[latency].status)
        for name, size, shared, latency in rows
    ]


def stream(gpu: GpuFile, source: str, in_flight: int) -> LoadPipeline:
    """Every SM has `in_flight` slots, and refills each from "L2" or "HBM" as soon as it lands."""
    sms = gpu.whole("sm_count")
    memory, slots = Memory(gpu, Clock(gpu), L2Contents(dirty=0)), sms * in_flight
    ready, loads = [(0, slot) for slot in range(slots)], []
    for number in range(ROUNDS * slots):
        (now, slot), address = ready[0], number * TILE_BYTES
        if source == "L2":
            memory.hold(address, TILE_BYTES, 0)
        end, _ = memory.read(slot % sms, address, TILE_BYTES, now, TILE_BYTES)
        heapq.heapreplace(ready, (end, slot))
        loads.append(Load(slot, now, end))
    last_round = loads[-slots:]
    flight = sum(load.end - load.issue for load in last_round) / slots
    rate = slots * TILE_BYTES / flight * gpu["clock_max"] / 1e6  # Little's law
    own = [load._replace(slot=load.slot // sms) for load in loads if load.slot % sms == 0]
    return LoadPipeline(own, loads[0].end, flight, rate, gpu[f"{source.lower()}_bandwidth"])
