"""One place of a Run as the packed columns that js/timeline.js draws.

Each interval is an *item*. A track's items are adjacent and in order of time. After them come the
items that are in no lane here but released something that is, such as another SM's arrivals.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import (
    MEETING,
    Caption,
    activities,
    captions,
    is_tmem_copy,
    issues_tmem_copy,
    sites_of,
)
from warpsight.sim.analysis.release import Release, follow, release_of_signals, release_of_spans
from warpsight.sim.analysis.timeline import Lane, LaneTrack, Place, TableName, lanes, role_name
from warpsight.sim.analysis.wording import time_unit
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table
from warpsight.viz.palette import PALETTE, colour_of
from warpsight.viz.player.browser import pack
from warpsight.viz.player.spotlight import Spotlight

CONTEXT = 3  # lines of source on each side of a site's own
SECTIONS = {"spans": "Warps", "ops": "Hardware", "signals": "Barriers", "blocks": "Grid"}
ABOUT = {  # what a lane shows, by its name or else its table
    "TMA queue": "Copies that a warp has asked for, and that wait for their turn in TMA.",
    "TMA loads": "Tiles on their way to shared memory. The more in flight, the taller the bar.",
    "Tensor core": "When the tensor core works. In a gap it is idle.",
    "TMEM": "Warps reading results from TMEM, or writing to it.",
    "TMA stores": "Tiles on their way from shared memory to global memory.",
    "Global memory": "Threads' own loads and stores that are on their way.",
    "Tile scheduler": "Requests to take over the work of a CTA that has not started.",
    "spans": "What the warps of this role do. Hatched red is waiting.",
    "signals": "A barrier, by the kernel's name for it. A bar is one phase, and a tick ends it.",
    "blocks": "The CTAs that each SM runs, one after another.",
}
_COLOUR = {name: number for number, name in enumerate(PALETTE)}
_ACTION_COLOUR = np.zeros(max(Action) + 1, int)
_ACTION_COLOUR[list(Action)] = [_COLOUR[colour_of(action)] for action in Action]


class _Placed(NamedTuple):
    table: TableName
    track: LaneTrack
    owner: str  # who or what the track is, in full
    lane: int


def timeline_data(run: Run, place: Place, spotlight: Spotlight | None = None) -> bytes:
    shown = lanes(run, place)
    placed = [
        _Placed(lane.table, track, _owner(lane, track, place), number)
        for number, lane in enumerate(shown)
        for track in lane.tracks
    ]
    placed += _releasers_elsewhere(run, placed)
    counts = [len(each.track.rows) for each in placed]
    table = np.repeat([list(SECTIONS).index(each.table) for each in placed], counts)
    columns = {
        "row": _joined([each.track.rows for each in placed]),
        "start": _joined([each.track.start for each in placed]),
        "end": _joined([each.track.end for each in placed]),
    }
    queued = np.repeat([each.lane != NONE and shown[each.lane].is_queue for each in placed], counts)
    texts = _describe_items(run, table, queued, columns)
    spans = np.flatnonzero(table == list(SECTIONS).index("spans"))
    columns["activity"], columns["cta"] = np.full((2, len(table)), NONE)
    phrases, columns["activity"][spans] = activities(run, columns["row"][spans])
    columns["cta"][spans] = run.warps["cta"][run.spans["warp"][columns["row"][spans]]]
    sites, columns["site"] = np.unique(columns["site"], return_inverse=True)
    # A last store lands after its CTA has ended, and so after the time that the headline gives.
    counted = columns["end"][table != list(SECTIONS).index("ops")] if run.cycles else columns["end"]
    last = cycles = max(run.cycles or 0, int(counted.max(initial=1)))
    if len(stuck := spans[run.spans["cause"][columns["row"][spans]] == Cause.DEADLOCK]):
        # A run stops when its last warp sticks, which would leave that wait too thin to see.
        columns["end"][stuck] = cycles = min(last + last // 5 + 1, np.iinfo(np.int64).max)
    header: dict[str, Any] = {
        "origin": run.origin.kind,
        "unit": time_unit(run),
        "clockMhz": run.clock_mhz,
        "cycles": cycles,
        "lastCycle": last,
        "palette": [colour._asdict() for colour in PALETTE.values()],
        "lanes": [
            {
                "name": lane.name,
                "table": lane.table,
                "sm": lane.sm,
                "about": ABOUT[lane.name if lane.table == "ops" else lane.table],
                "section": _section(lane, place),
            }
            for lane in shown
        ],
        "tracks": [
            {"name": each.track.name, "owner": each.owner, "lane": each.lane, "count": count}
            for each, count in zip(placed, counts, strict=True)
        ],
        "captions": texts,
        "activities": phrases,
        "meeting": phrases.index(MEETING) if MEETING in phrases else None,
        "sites": [source_of(run, site) for site in sites.tolist()],
    }
    if spotlight:
        header |= {"arrows": spotlight.arrows, "focus": spotlight.focus, "gap": spotlight.gap}
        columns |= _lit_columns(run, spotlight, np.where(queued, NONE, table), columns)
    # The browser keeps its zoom and selection for as long as this stays the same.
    identity = hashlib.sha256(pack(header, columns)).hexdigest()
    return pack({"id": identity, **header}, columns)


def _describe_items(
    run: Run, table: Table, queued: Table, columns: dict[str, Table]
) -> list[Caption]:
    """Add the columns that say what each item is, and return the captions that they count."""
    for name in ("colour", "caption", "site", "bySpan", "byOp"):
        columns[name] = np.full(len(table), NONE)
    items = {name: np.flatnonzero(table == number) for number, name in enumerate(SECTIONS)}
    item_of = {"spans": np.full(len(run.spans), NONE), "ops": np.full(len(run.ops), NONE)}
    for name, numbers in item_of.items():
        started = items[name][~queued[items[name]]]
        numbers[columns["row"][started]] = started

    texts: list[Caption] = []
    kind: TableName
    for kind in ("spans", "ops", "signals", "blocks"):
        here = items[kind]
        rows = columns["row"][here]
        found, which = captions(run, kind, rows)
        release = _release(run, kind, rows)
        columns["colour"][here] = _colours(run, kind, rows)
        columns["caption"][here] = which + len(texts)
        columns["site"][here] = sites_of(run, kind, rows)
        columns["bySpan"][here] = follow(item_of["spans"], release.span)
        columns["byOp"][here] = follow(item_of["ops"], release.op)
        texts += found
    own, which = np.unique(columns["caption"][queued], return_inverse=True)
    columns["caption"][queued], columns["colour"][queued] = which + len(texts), _COLOUR["sync"]
    return texts + [(f"queued {texts[number][0]}", texts[number][1]) for number in own]


def _lit_columns(
    run: Run, spotlight: Spotlight, table: Table, columns: dict[str, Table]
) -> dict[str, Table]:
    """The item that each lit part is of, or NONE if it has no lane here, and the part's cycles."""

    def items_of(name: str, rows: Table) -> Table:
        here = np.flatnonzero(table == list(SECTIONS).index(name))
        item_of = np.full(len(getattr(run, name)), NONE)
        item_of[columns["row"][here]] = here
        return follow(item_of, rows)

    of_op = spotlight.op != NONE
    lit = np.where(of_op, items_of("ops", spotlight.op), items_of("spans", spotlight.span))
    whole = spotlight.start == NONE
    return {
        "lit": lit,
        "litStart": np.where(whole, follow(columns["start"], lit), spotlight.start),
        "litEnd": np.where(whole, follow(columns["end"], lit), spotlight.end),
    }


def _release(run: Run, table: TableName, rows: Table) -> Release:
    nothing = np.full(len(rows), NONE)
    if table == "spans":
        return release_of_spans(run, rows)
    if table == "signals":
        return release_of_signals(run, rows)
    return Release(run.ops["span"][rows] if table == "ops" else nothing, nothing)


def _colours(run: Run, table: TableName, rows: Table) -> Table | int:
    if table == "spans":
        spans = run.spans[rows]
        busy = np.where(
            issues_tmem_copy(run, spans), _COLOUR["tmem"], _ACTION_COLOUR[spans["action"]]
        )
        return np.where(spans["cause"] == Cause.BUSY, busy, _COLOUR["waiting"])
    if table == "ops":
        ops = run.ops[rows]
        return np.where(is_tmem_copy(ops), _COLOUR["tmem"], _ACTION_COLOUR[ops["action"]])
    return _COLOUR["sync"]


def _releasers_elsewhere(run: Run, placed: list[_Placed]) -> list[_Placed]:
    by_table = defaultdict(list)
    for each in placed:
        by_table[each.table].append(each.track.rows)
    releases = [_release(run, table, _joined(parts)) for table, parts in by_table.items()]

    def not_shown(table: TableName, wanted: list[Table]) -> Table:
        missing = np.zeros(len(getattr(run, table)), bool)
        for part in wanted:
            missing[part[part != NONE]] = True
        missing[_joined(by_table[table])] = False
        return np.flatnonzero(missing)

    spans = not_shown("spans", [release.span for release in releases])
    ops = not_shown("ops", [release.op for release in releases])
    found = []
    for warp, track in _split(run.spans, spans, "warp"):
        cta, index, role = run.warps[["cta", "index", "role"]][warp].tolist()
        owner = f"{role_name(run, role)} · warp {index} · SM {run.ctas['sm'][cta]}"
        found.append(_Placed("spans", track, owner, NONE))
    return found + [_Placed("ops", t, f"SM {sm}", NONE) for sm, t in _split(run.ops, ops, "sm")]


def _split(table: Table, rows: Table, column: str) -> Iterator[tuple[int, LaneTrack]]:
    for value in np.unique(table[column][rows]).tolist():
        chosen = rows[table[column][rows] == value]
        yield value, LaneTrack("", chosen, table["start"][chosen], table["end"][chosen])


def _joined(parts: list[Table]) -> Table:
    return np.concatenate([np.zeros(0, np.int64), *parts])


def _owner(lane: Lane, track: LaneTrack, place: Place) -> str:
    parts = {
        "spans": [lane.name, track.name],
        "ops": [lane.name],
        "signals": [track.name],
        "blocks": [track.name],
    }[lane.table]
    return " · ".join(parts + [f"SM {lane.sm}"] * (len(place.sms) > 1))


def _section(lane: Lane, place: Place) -> str:
    return SECTIONS[lane.table] + (f" · SM {lane.sm}" if len(place.sms) > 1 else "")


@lru_cache(8)
def _lines(text: str) -> list[str]:
    return text.split("\n")


def source_of(run: Run, site: int) -> dict[str, Any] | None:
    place = run.sites.get(site)
    if place is None or not place.file:
        return None
    first = max(1, place.line - CONTEXT)
    lines = _lines(run.sources[place.file]) if place.file in run.sources else []
    return {
        "where": run.where(site),
        "line": place.line,
        "first": first,
        "lines": lines[first - 1 : place.line + CONTEXT],
    }
