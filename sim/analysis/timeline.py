"""A Run laid out as lanes of intervals, for the timeline and for Perfetto."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, Cause, Signal, Table

TableName = Literal["spans", "ops", "signals", "blocks"]
WARPGROUP = 4  # warps

# Each unit's operations, and the column at which their bars end. The tensor core takes one MMA at
# a time, so its lane shows when it is held; copies overlap, so theirs show what is in flight.
UNITS = {
    "TMA loads": ((Action.TMA_LOAD,), "end"),
    "Tensor core": ((Action.MMA,), "free"),
    "TMEM": ((Action.TMEM_LOAD, Action.TMEM_STORE), "end"),
    "TMA stores": ((Action.TMA_STORE,), "end"),
    "Global memory": ((Action.GLOBAL_LOAD, Action.GLOBAL_STORE), "end"),
    "Tile scheduler": ((Action.CLC_QUERY,), "end"),
}


@dataclass(frozen=True)
class Place:
    """The part of the GPU that a timeline shows: one SM, a cluster's SMs, or (none) the grid."""

    sms: tuple[int, ...]
    is_cluster: bool = field(default=True, compare=False)  # else a race joins these SMs

    def __str__(self) -> str:
        if not self.sms:
            return "Whole grid"
        numbers = ", ".join(map(str, self.sms))
        if len(self.sms) == 1:
            return f"SM {numbers}"
        return f"Cluster on SMs {numbers}" if self.is_cluster else f"SMs {numbers}"


@dataclass(frozen=True)
class LaneTrack:
    """Rows of one table as intervals that are in order and do not overlap."""

    name: str
    rows: Table
    start: Table
    end: Table


@dataclass(frozen=True)
class Lane:
    """A role and its warps, a unit and its overlapping operations, or a barrier and its slots."""

    name: str
    table: TableName
    sm: int
    tracks: list[LaneTrack]
    is_queue: bool = False  # of operations that have not started, which another lane has too


class Effect(NamedTuple):
    op: int  # NONE if the warp does it itself
    start: int
    end: int


def effect_of(run: Run, span: int) -> Effect:
    """When what a span asks for takes place: its operation's cycles, or else its own."""
    op, cause, start, end = run.spans[["op", "cause", "start", "end"]][span].tolist()
    has_lane = op != NONE and any(run.ops["action"][op] in each for each, _ in UNITS.values())
    if has_lane and cause == Cause.BUSY and run.ops["span"][op] == span:
        return Effect(op, *run.ops[["start", "end"]][op].tolist())
    return Effect(NONE, start, end)


def drawn_fault(run: Run) -> Finding | None:
    """The fault that the pictures show: the first error that happens at some moment of the run."""
    return next((each for each in run.findings if each.severity == "error" and each.spans), None)


def ctas_at_fault(run: Run) -> list[int]:
    """That of a hang's cause, or those of a race's two accesses, the later first."""
    fault = drawn_fault(run)
    spans = [] if not fault else fault.spans[:1] if fault.kind == "deadlock" else fault.spans[::-1]
    return run.warps["cta"][run.spans["warp"][list(spans)]].tolist()


def places(run: Run) -> list[Place]:
    """Every place that `run` has something to show for, the most telling first."""
    sms = run.ctas["sm"]
    clusters = np.split(sms, np.flatnonzero(run.ctas["rank"] <= 0)[1:])
    groups = {tuple(np.unique(cluster).tolist()) for cluster in clusters}
    found = [Place(group) for group in sorted(groups) if len(group) > 1]
    found += [Place((sm,)) for sm in np.union1d(sms, run.ops["sm"]).tolist()]
    if faulty := set(run.ctas["sm"][ctas_at_fault(run)[:2]].tolist()):
        holding = (place for place in found if faulty <= set(place.sms))
        found = list(dict.fromkeys([next(holding, Place(tuple(sorted(faulty)), False)), *found]))
    return found + ([Place(())] if len(run.blocks) else [])


def lanes(run: Run, place: Place) -> list[Lane]:
    """The lanes of `place` that are not empty: each SM's roles and units, then the barriers."""
    found = [] if place.sms else list(_grid_lanes(run))
    for sm in place.sms:
        found += [*_role_lanes(run, sm), *_unit_lanes(run, sm)]
    for sm in place.sms:
        found += _barrier_lanes(run, sm)
    return [lane for lane in found if lane.tracks]


def role_name(run: Run, role: int) -> str:
    return run.roles[role] if role != NONE else "warps"


def _role_lanes(run: Run, sm: int) -> Iterator[Lane]:
    ctas = np.flatnonzero(run.ctas["sm"] == sm)
    ctas = ctas[np.argsort(run.ctas["start"][ctas], kind="stable")]
    # CTAs that follow one another share tracks; those that are resident together do not.
    seat = np.full(len(run.ctas), NONE)
    seat[ctas] = _layers(run.ctas["start"][ctas], run.ctas["end"][ctas])
    warp_seat = seat[run.warps["cta"]]
    here = np.flatnonzero((warp_seat != NONE)[run.spans["warp"]])
    warps = run.spans["warp"][here]
    keys = [run.warps["role"][warps], warp_seat[warps], run.warps["index"][warps]]

    tracks: dict[int, dict[int, list[LaneTrack]]] = {}
    for (role, warp_seat, index), rows in grouped(here, keys):
        name = f"warp {index}" + (f" of CTA slot {warp_seat}" if seat.max() else "")
        spans = run.spans[rows]
        members = tracks.setdefault(role, {}).setdefault(index // WARPGROUP, [])
        members += _tracks(name, rows, spans["start"], spans["end"])
    for role, groups in tracks.items():
        name = role_name(run, role)
        # Whole warpgroups of one role often take turns, which their average would hide.
        if len(tracks) > 1 and len(groups) > 1 and min(map(len, groups.values())) >= WARPGROUP:
            yield from (Lane(f"{name} WG{n}", "spans", sm, group) for n, group in groups.items())
        else:
            yield Lane(name, "spans", sm, [track for group in groups.values() for track in group])


def _unit_lanes(run: Run, sm: int) -> Iterator[Lane]:
    here = np.flatnonzero(run.ops["sm"] == sm)
    copies = here[np.isin(run.ops["action"][here], (Action.TMA_LOAD, Action.TMA_STORE))]
    rows = copies[run.ops["issue"][copies] < run.ops["start"][copies]]
    queued = _tracks("", rows, run.ops["issue"][rows], run.ops["start"][rows])
    yield Lane("TMA queue", "ops", sm, queued, is_queue=True)
    for name, (actions, until) in UNITS.items():
        rows = here[np.isin(run.ops["action"][here], actions)]
        yield Lane(name, "ops", sm, _tracks("", rows, run.ops["start"][rows], run.ops[until][rows]))


def _barrier_lanes(run: Run, sm: int) -> Iterator[Lane]:
    """A bar is one phase, from its first arrival to the signal that ended it, which is its row."""
    on_sm = np.isin(run.barriers["cta"], np.flatnonzero(run.ctas["sm"] == sm))
    here = np.flatnonzero(on_sm[run.signals["barrier"]] & (run.signals["kind"] != Signal.INIT))
    here = here[np.argsort(run.signals["time"][here], kind="stable")]

    phases: dict[str, dict[str, list[tuple[Table, Table]]]] = {}
    groups = grouped(here, [run.signals["barrier"][here]])
    for (barrier,), rows in sorted(groups, key=lambda group: _barrier_order(run, group[0][0])):
        flips = np.flatnonzero(run.signals["flips"][rows] == 1)
        firsts = np.append(0, flips + 1)[: len(flips)]
        slots = phases.setdefault(run.barrier_name(barrier, with_slot=False), {})
        slots.setdefault(run.barrier_name(barrier), []).append((rows[firsts], rows[flips]))

    time = run.signals["time"]
    for name, slots in phases.items():
        tracks = []
        for slot, parts in slots.items():
            first, last = map(np.concatenate, zip(*parts, strict=True))
            tracks += _tracks(slot, last, time[first], time[last])
        yield Lane(name, "signals", sm, tracks)


def _barrier_order(run: Run, barrier: int) -> tuple[int, int]:
    return int(run.barriers["kind"][barrier]), int(run.barriers["address"][barrier])


def _grid_lanes(run: Run) -> Iterator[Lane]:
    tracks = []
    for (sm,), rows in grouped(np.arange(len(run.blocks)), [run.blocks["sm"]]):
        tracks += _tracks(f"SM {sm}", rows, run.blocks["start"][rows], run.blocks["end"][rows])
    yield Lane("All SMs", "blocks", NONE, tracks)


def grouped(rows: Table, keys: Sequence[Table]) -> Iterator[tuple[list[int], Table]]:
    """Each combination of `keys`, in order, with its `rows` in the order that they had."""
    if not len(rows):
        return
    order = np.lexsort(keys[::-1])
    ordered = np.stack([key[order] for key in keys])
    firsts = np.flatnonzero(np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)))
    yield from zip(ordered[:, firsts].T.tolist(), np.split(rows[order], firsts[1:]), strict=True)


def _tracks(name: str, rows: Table, start: Table, end: Table) -> list[LaneTrack]:
    """As few tracks as hold these intervals without overlap."""
    end = np.maximum(start, end)  # what never ended has no length
    # Of two that start together, an instant goes first, then the one that encloses the other.
    order = np.lexsort((-end, end > start, start))
    rows, start, end = rows[order], start[order], end[order]
    return [
        LaneTrack(name, rows[chosen], start[chosen], end[chosen])
        for _, chosen in grouped(np.arange(len(rows)), [_layers(start, end)])
    ]


def _layers(start: Table, end: Table) -> Table:
    """For intervals in order of start, the lowest layer that is free when each begins."""
    layers = np.zeros(len(start), int)
    if (start[1:] >= end[:-1]).all():
        return layers
    free: list[int] = []
    held: list[tuple[int, int]] = []
    for i, (begins, ends) in enumerate(zip(start.tolist(), end.tolist(), strict=True)):
        while held and held[0][0] <= begins:
            heapq.heappush(free, heapq.heappop(held)[1])
        layers[i] = layer = heapq.heappop(free) if free else len(held)
        heapq.heappush(held, (ends, layer))
    return layers
