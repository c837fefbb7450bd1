"""The figures of a Run that the lessons hold against their pictures."""

import math

import numpy as np

from warpsight.sim.hardware.load_store import SECTOR_BYTES
from warpsight.sim.run import Run
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.tables import Action, Cause, Space, Table

THREAD_ACCESSES = Action.GLOBAL_LOAD, Action.GLOBAL_STORE, Action.SHARED_LOAD, Action.SHARED_STORE
TMA_COPIES = Action.TMA_LOAD, Action.TMA_STORE


def rows_of(table: Table, *actions: Action) -> Table:
    return table[np.isin(table["action"], actions)]


def _over(rows: Table, run: Run, of_range: Table) -> int:
    """The sum of `of_range` over the footprints of some spans or operations."""
    footprints = rows["footprint"][rows["footprint"] >= 0]
    return int(np.bincount(run.ranges["footprint"], of_range)[footprints].sum())


def _instructions(rows: Table, run: Run) -> int:
    """The model fuses neighbouring accesses, and keeps a range for each."""
    return _over(rows, run, np.ones(len(run.ranges)))


def lanes_at_work(run: Run) -> float:
    """The share of its 32 lanes that a warp uses while it computes."""
    spans = rows_of(run.spans, Action.COMPUTE)
    spans = spans[spans["cause"] == Cause.BUSY]
    lanes = [mask.bit_count() for mask in spans["lanes"].tolist()]
    return float(np.average(lanes, weights=spans["end"] - spans["start"])) / 32


def sectors_a_load(run: Run) -> float:
    loads = rows_of(run.ops, Action.GLOBAL_LOAD)
    return int(loads["bytes"].sum()) / SECTOR_BYTES / _instructions(loads, run)


def asked_by_threads(run: Run) -> int:
    """The bytes that the lanes of the whole grid load from global memory, before any cache."""
    assert run.grid
    lanes = np.bincount(run.patterns["pattern"])[run.ranges["pattern"]]
    asked = _over(rows_of(run.ops, Action.GLOBAL_LOAD), run, lanes * run.ranges["width"])
    return asked * math.prod(run.grid) // len(run.ctas)


def asked_by_tma(run: Run) -> int:
    """The bytes that the whole grid loads, if its tiles are all like those that were followed."""
    assert run.flops
    loaded = int(rows_of(run.ops, Action.TMA_LOAD)["bytes"].sum())
    return loaded * run.flops // int(run.ops["flops"].sum())


def copy_instructions(run: Run) -> int:
    """Of the CTAs that were followed."""
    accesses = (
        _instructions(rows_of(each, *THREAD_ACCESSES), run) for each in (run.spans, run.ops)
    )
    return sum(accesses) + len(rows_of(run.ops, *TMA_COPIES))


def copying_threads(run: Run) -> int:
    """Of the first CTA."""
    spans = rows_of(run.spans, *THREAD_ACCESSES, *TMA_COPIES)
    lanes = np.zeros(len(run.warps), np.uint32)
    np.bitwise_or.at(lanes, spans["warp"], spans["lanes"])
    return sum(mask.bit_count() for mask in lanes[run.warps["cta"] == 0].tolist())


def copying_cycles(run: Run) -> int:
    """That the warps which were followed spend on their copy instructions, all together."""
    spans = rows_of(run.spans, *THREAD_ACCESSES, *TMA_COPIES)
    return int((spans["end"] - spans["start"]).sum())


def tmem_columns_written(run: Run) -> int:
    """By MMAs."""
    ranges = run.ranges[np.isin(run.ranges["footprint"], rows_of(run.ops, Action.MMA)["footprint"])]
    ranges = ranges[ranges["space"] == Space.TMEM]
    return int(ranges["high"].max() - ranges["low"].min())


def tensor_cycles(run: Run) -> int:
    mmas = rows_of(run.ops, Action.MMA)
    return int((mmas["free"] - mmas["start"]).sum())


def steady_loads(run: Run) -> tuple[float, float]:
    """A TMA load's cycles and the TB/s of all SMs, in the second half of each SM's loads."""
    assert run.gpu and run.clock_mhz
    loads = rows_of(run.ops, Action.TMA_LOAD)
    loads = loads[loads["issue"] >= np.median(loads["issue"])]
    latency, rates = float((loads["end"] - loads["issue"]).mean()), []
    for barrier in np.unique(loads["barrier"]):  # each stands for one slot
        own = loads[loads["barrier"] == barrier]
        rates.append(own["bytes"][1:].sum() / max(np.ptp(own["issue"]), 1))
    everywhere = run.gpu["sm_count"] / len(np.unique(loads["sm"]))
    return latency, float(sum(rates)) * everywhere * run.clock_mhz / 1e6


def stage_fills(run: Run, tiles: int = 2) -> Table:
    """The first SM's TMA loads, with a row for each stage that they fill."""
    loads = rows_of(run.ops, Action.TMA_LOAD)
    return loads[loads["sm"] == loads["sm"][0]].reshape(-1, tiles)


def tiles_by_sm(run: Run) -> Schedule:
    """In cycles, for a kernel of one warp that stores once at the end of each tile."""
    stores = rows_of(run.ops, Action.GLOBAL_STORE)
    stores = stores[np.lexsort((stores["issue"], stores["sm"]))]
    ends, follows = stores["issue"].astype(float), np.diff(stores["sm"], prepend=-1) == 0
    return Schedule(stores["sm"], np.where(follows, np.roll(ends, 1), 0), ends)
