"""The rings of stages that TMA loads fill, found from the barriers that the loads signal."""

from dataclasses import dataclass

import numpy as np

from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, BarrierKind, Space, Table


@dataclass(frozen=True)
class Ring:
    stages: int
    stage_bytes: int  # in one CTA's shared memory
    stage_work: float  # the tensor core's cycles for each stage that is filled


@dataclass(frozen=True)
class Room:
    """How deep the main ring could be."""

    ring: Ring
    free_bytes: int  # of the most shared memory that a CTA can have

    @property
    def most(self) -> int:
        return self.ring.stages + self.free_bytes // self.ring.stage_bytes

    @property
    def why(self) -> str:
        return (
            f"A stage takes {self.ring.stage_bytes / 1024:.0f} KB of shared memory, "
            f"and the SM has {self.free_bytes // 1024} KB left."
        )


def ring_of(run: Run, barrier: int) -> Ring | None:
    """The ring that has this barrier as one of its slots, if the kernel names them as an array."""
    found = run.region_at(int(run.barriers["address"][barrier]))
    is_mbarrier = run.barriers["kind"] == BarrierKind.MBARRIER
    if found is None or not is_mbarrier[barrier]:
        return None
    region, sm = found[0], run.ctas["sm"][run.barriers["cta"][barrier]]
    address = run.barriers["address"]
    slots = is_mbarrier & (region.offset <= address) & (address < region.offset + region.size)
    here = slots & (run.ctas["sm"][run.barriers["cta"]] == sm)
    fills = np.count_nonzero(here[run.signals["barrier"]] & (run.signals["flips"] == 1))

    action = run.ops["action"]
    loads = (action == Action.TMA_LOAD) & np.append(slots, False)[run.ops["barrier"]]
    ranges = run.ranges[np.isin(run.ranges["footprint"], run.ops["footprint"][loads])]
    filled = set(ranges[ranges["space"] == Space.SHARED][["low", "high"]].tolist())
    used = len(np.unique(address[run.ops["barrier"][loads]]))  # a short loop leaves slots unused
    if not (fills and filled):
        return None
    work = _tensor_cycles(run.ops[(action == Action.MMA) & (run.ops["sm"] == sm)])
    return Ring(region.slots, sum(high - low for low, high in filled) // used, work / fills)


def main_ring(run: Run) -> Ring | None:
    """The ring that the most bytes go through."""
    loads = run.ops[(run.ops["action"] == Action.TMA_LOAD) & (run.ops["barrier"] != NONE)]
    totals: dict[str, tuple[float, int]] = {}
    for barrier, size in enumerate(np.bincount(loads["barrier"], loads["bytes"])):
        if size:
            name = run.barrier_name(barrier, with_slot=False)
            totals[name] = totals.get(name, (0, NONE))[0] + size, barrier
    return ring_of(run, max(totals.values())[1]) if totals else None


def room_for_stages(run: Run) -> Room | None:
    if not (run.gpu and run.shared_bytes and (ring := main_ring(run)) and ring.stage_bytes):
        return None
    usable = run.gpu.whole("shared_size") - run.gpu.whole("shared_reserved")
    return Room(ring, usable - run.shared_bytes)


def _tensor_cycles(mmas: Table) -> int:
    """The cycles in which any of these ran."""
    mmas = mmas[np.argsort(mmas["start"], kind="stable")]
    covered_to = np.maximum.accumulate(np.append(0, mmas["free"]))
    return int(np.maximum(covered_to[1:] - np.maximum(covered_to[:-1], mmas["start"]), 0).sum())
