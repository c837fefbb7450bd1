"""Each mbarrier's phase, what it still expects, and who waits on it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.state.storage import drawn_from
from warpsight.sim.analysis.state.track import FOR_EVER, Track, intervals, steps
from warpsight.sim.analysis.timeline import grouped, role_name
from warpsight.sim.run import Run
from warpsight.sim.tables import BarrierKind, Cause, Signal, Table


class Count(NamedTuple):
    phase: int  # how many have ended; a waiter names only the parity
    pending: int  # arrivals
    bytes: int
    site: int  # of the last signal


class Waiter(NamedTuple):
    role: str
    warp: int
    site: int


@dataclass(frozen=True)
class MbarrierState:
    group: str
    name: str
    counts: Track[Count]  # holds nothing until the barrier is initialised
    waiters: Track[Waiter]


def mbarriers(run: Run, ctas: list[int]) -> list[MbarrierState]:
    """By address, for CTAs that follow one another. Those that are never used are left out."""
    barriers, signals, spans = run.barriers, run.signals.copy(), run.spans
    since = np.append(drawn_from(run, ctas), 0)[barriers["cta"]]
    signals["time"] = np.maximum(signals["time"], since[signals["barrier"]])
    here = np.isin(barriers["cta"], ctas) & (barriers["kind"] == BarrierKind.MBARRIER)
    signalled = np.flatnonzero(here[signals["barrier"]])
    signalled = signalled[np.argsort(signals["time"][signalled], kind="stable")]
    waits = np.flatnonzero(
        np.append(here, False)[spans["barrier"]] & (spans["cause"] != Cause.BUSY)
    )

    def by_address(table: Table, rows: Table) -> dict[int, Table]:
        addresses = barriers["address"][table["barrier"][rows]]
        return {address: own for (address,), own in grouped(rows, [addresses])}

    not_init = signals["kind"][signalled] != Signal.INIT
    signals_at, waits_at = by_address(signals, signalled), by_address(spans, waits)
    used = set(barriers["address"][signals["barrier"][signalled[not_init]]].tolist())
    met = spans["barrier"][np.append(here, False)[spans["barrier"]]]
    used |= set() if len(signals) else set(barriers["address"][met].tolist())  # in a recording
    row_at = dict(
        zip(barriers["address"][here].tolist(), np.flatnonzero(here).tolist(), strict=True)
    )
    return [
        MbarrierState(
            run.barrier_name(row, with_slot=False),
            run.barrier_name(row),
            _counts(run, signals[signals_at.get(address, [])]),
            _waiters(run, spans[waits_at.get(address, [])]),
        )
        for address, row in sorted(row_at.items())
        if address in waits_at or address in used
    ]


def wait_ends(spans: Table) -> Table:
    return np.where(spans["cause"] == Cause.DEADLOCK, FOR_EVER, spans["end"])


def _counts(run: Run, signals: Table) -> Track[Count]:
    sites = follow(run.spans["site"], signals["span"]).tolist()
    rows = zip(signals[["time", "phase", "pending", "bytes"]].tolist(), sites, strict=True)
    return steps([(time, Count(phase, n, size, site)) for (time, phase, n, size), site in rows])


def _waiters(run: Run, spans: Table) -> Track[Waiter]:
    warps = run.warps[spans["warp"]]
    columns = spans["start"], wait_ends(spans), warps["role"], warps["index"], spans["site"]
    return intervals(
        (start, end, Waiter(role_name(run, role), index, site))
        for start, end, role, index, site in np.stack(columns, axis=1).tolist()
    )
