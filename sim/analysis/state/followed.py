"""Whose work the sentence above the picture tells, at each moment."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import MEETING, activities
from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.analysis.state.storage import served_by_spans
from warpsight.sim.analysis.state.track import FOR_EVER, longest_at
from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table


class Followed(NamedTuple):
    """From each of `times` until the next, a row of spans, or NONE."""

    times: Table
    span: Table
    alike: Table  # the warps that do the same; 0 where one warp is followed for its own sake
    out_of: Table


def followed(run: Run, state: SmState) -> Followed:
    """The warp that starts this SM's next MMA, which in a CTA pair may be on the other SM.

    Where no MMA is to come, it is one of the CTA's largest group of warps that do the same.
    """
    served, spans = served_by_spans(run, state.ctas), run.spans
    if len(run.ops):
        mmas = run.ops[(run.ops["sm"] == state.sm) & (run.ops["action"] == Action.MMA)]
        issues, starts = mmas["span"], mmas["start"]
    else:  # a recording has only the warps' side of it
        issues = np.flatnonzero((spans["action"] == Action.MMA) & (spans["cause"] == Cause.BUSY))
        starts = spans["end"][issues]
    owner, parts = follow(served, issues), []
    for cta, since, until in zip(state.ctas, state.drawn.start, state.drawn.end, strict=False):
        own = np.flatnonzero(owner == cta)
        own = own[np.argsort(starts[own], kind="stable")]
        last = int(starts[own].max(initial=since))
        rows = np.flatnonzero(served == cta)
        rows = rows[np.argsort(spans["start"][rows], kind="stable")]
        parts.append(_issuers(run, rows, spans["warp"][issues[own]], starts[own], int(since)))
        at_home = rows[run.warps["cta"][spans["warp"][rows]] == cta]
        parts.append(_crowd(run, at_home, last, int(until)))
    nothing = Followed(*np.array([[0], [NONE], [0], [0]]))
    return Followed(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def _edges(run: Run, rows: Table, since: int, until: int, *more: Table) -> tuple[Table, ...]:
    """The spans' starts and ends, and the times between `since` and `until` at which any fall."""
    start = run.spans["start"][rows]
    end = np.where(run.spans["cause"][rows] == Cause.DEADLOCK, FOR_EVER, run.spans["end"][rows])
    times = np.unique(np.concatenate([[since], start, end, *more]))
    return start, end, times[(since <= times) & (times < until)]


def _issuers(run: Run, rows: Table, warps: Table, starts: Table, since: int) -> Followed:
    rows = rows[np.isin(run.spans["warp"][rows], warps)]
    start, end, times = _edges(run, rows, since, int(starts.max(initial=since)), starts)
    next_warp, span = warps[np.searchsorted(starts, times, side="right")], np.full(len(times), NONE)
    for warp in np.unique(warps):
        own, now = run.spans["warp"][rows] == warp, next_warp == warp
        span[now] = follow(rows[own], longest_at(start[own], end[own], times[now]))
    return Followed(times, span, np.zeros_like(span), np.zeros_like(span))


def _crowd(run: Run, rows: Table, since: int, until: int) -> Followed:
    """Warps that only wait for the others come last. js/roles.js chooses alike."""
    idle = run.roles.index(IDLE) if IDLE in run.roles else len(run.roles)
    rows = rows[run.warps["role"][run.spans["warp"][rows]] != idle]
    start, end, times = _edges(run, rows, since, until)
    phrases, which = activities(run, rows)
    span = np.full(len(times), NONE)
    count, out_of, best = (np.zeros(len(times)) for _ in range(3))
    for number, phrase in enumerate(phrases):
        own = which == number
        begun, ended = (np.searchsorted(np.sort(e[own]), times, "right") for e in (start, end))
        now = begun - ended
        weight = np.minimum(now, 0.5) if phrase == MEETING else now
        more = weight > best
        span[more] = follow(rows[own], longest_at(start[own], end[own], times[more]))
        count[more], best[more] = now[more], weight[more]
        out_of += now
    return Followed(times, span, count.astype(int), out_of.astype(int))
