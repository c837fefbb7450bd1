"""The whole time, averaged over all SMs, as tensor-core work and the reasons for its idling.

Whenever an SM's tensor core idles, the blame goes to the step that its critical path is on.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.stalls.critical_path import Paths, critical_paths, sms_with_spans
from warpsight.sim.analysis.stalls.pipes import finishing_times
from warpsight.sim.analysis.stalls.reasons import Reason, reasons_of
from warpsight.sim.analysis.time_use import issuing_warps
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table

MAX_SPANS = 100_000  # of a run with more, only every nth SM has its path walked
_GLOBAL_ACCESSES = Action.TMA_LOAD, Action.TMA_STORE, Action.GLOBAL_LOAD, Action.GLOBAL_STORE


@dataclass(frozen=True)
class Breakdown:
    cycles: dict[Reason, int]  # they add up to the run's
    paths: Paths
    # For each step of the paths:
    reason: Table
    cost: Table  # the cycles that it adds to its reason
    hidden: Table  # its cycles in which the tensor core worked all the same
    wait: Table  # the span in which a warp that issues MMAs waited for it, if one did
    cost_in_wait: Table  # the part of its cost during which that warp was waiting at that line

    def share(self, *reasons: Reason) -> float:
        return sum(self.cycles[reason] for reason in reasons) / sum(self.cycles.values())


def break_down(run: Run) -> Breakdown | None:
    """None unless the run was simulated to its end: a recording lacks the edges."""
    simulated = run.origin.kind == "simulated" and len(run.spans) and len(run.blocks)
    if run.failed or not (simulated and run.gpu and run.cycles):
        return None
    followed = sms_with_spans(run)[:: math.ceil(len(run.spans) / MAX_SPANS)]
    paths = critical_paths(run, followed)
    reason, held = reasons_of(run, paths), _tensor_core_held(run, paths)
    lengths, hidden = (paths.end - paths.start) * paths.share, held
    held = held * paths.share
    idle = lengths - held

    # From here on, cycles are summed over SMs.
    sms = run.gpu.whole("sm_count")
    all_work = (run.tensor_utilization or 0) * run.cycles * sms
    flops = run.ops["flops"][np.isin(run.ops["sm"], followed)].sum()
    work = min(all_work * flops / max(run.launch.flops or 0, 1), held.sum())
    narrow = held.sum() - work
    lost = idle.sum() + narrow

    # Of the time that no path covers, the work and the finishing times are known. Its losses are
    # taken to divide alike.
    covered = lengths.sum()
    other_time = sms * run.cycles - covered
    other_work = min(all_work - work, other_time)
    other_lost = max(np.minimum(finishing_times(run), run.cycles).sum() - covered - other_work, 0)
    scale = 1 + other_lost / lost if lost else 1

    totals = np.bincount(reason, idle * scale, len(Reason))
    totals[Reason.TENSOR_CORE] = work + other_work
    totals[Reason.NARROW_MMAS] = narrow * scale
    totals[Reason.IDLE_SMS] = other_time - other_work - lost * (scale - 1)
    # Rounding the running sum keeps the parts from drifting away from the whole.
    rounded = np.diff(np.cumsum(totals / sms).round().astype(int), prepend=0)
    cycles = dict(zip(Reason, rounded.tolist(), strict=True))
    waits = _waits_behind(run, paths, reason)
    # A wait's cost cannot grow with what the other SMs are taken to lose: their waits are unseen.
    in_wait = _idle_while_waiting(run, paths, waits) * min(scale / sms, 1 / len(followed))
    return Breakdown(cycles, paths, reason, idle * scale / sms, hidden, waits, in_wait)


def memory_shares(run: Run, breakdown: Breakdown) -> tuple[float, float]:
    """The shares of the working SMs' time that go to waits for global memory: at a CTA's start
    or an SM's end, and in between."""
    in_flight = np.isin(follow(run.ops["action"], breakdown.paths.op), _GLOBAL_ACCESSES)
    at_ends = np.isin(breakdown.reason, (Reason.PROLOGUE, Reason.DRAIN))
    working = max(sum(breakdown.cycles.values()) - breakdown.cycles[Reason.IDLE_SMS], 1)
    ends, between = (breakdown.cost[in_flight & part].sum() for part in (at_ends, ~at_ends))
    return float(ends / working), float(between / working)


def _tensor_core_held(run: Run, paths: Paths) -> Table:
    """For how many cycles of each step its SM's tensor core was running an MMA."""
    mmas = run.ops[(run.ops["action"] == Action.MMA) & np.isin(run.ops["sm"], paths.sm)]
    if not len(mmas):
        return np.zeros(len(paths.sm))
    # Lay the SMs end to end on one axis of time, so that one running sum serves them all.
    lap = max(mmas["free"].max(), paths.end.max()) + 1
    times = np.concatenate([mmas["sm"] * lap + mmas[edge] for edge in ("free", "start")])
    order = np.argsort(times, kind="stable")
    running = np.cumsum(np.where(order < len(mmas), -1, 1))
    quarters = max(running.max(), 1)  # Hopper's tensor core is four that work side by side
    so_far = np.append(0, np.cumsum(running[:-1] * np.diff(times[order]))) / quarters
    start, end = (paths.sm * lap + edge for edge in (paths.start, paths.end))
    return np.interp(end, times[order], so_far) - np.interp(start, times[order], so_far)


def _idle_while_waiting(run: Run, paths: Paths, waits: Table) -> Table:
    """For each step, the tensor core's idle cycles in which the warp that it holds up was waiting
    at that line. A step can begin long before, while the warp is busy or waits for another thing.
    """
    spans, steps = run.spans, np.flatnonzero(waits != NONE)
    if not len(steps):
        return np.zeros(len(waits))
    sites = np.unique(spans["site"][waits[steps]])
    lines = {line: number for number, line in enumerate({*map(run.where, sites.tolist())})}
    line_of = np.full(max(run.sites, default=0) + 2, NONE)  # the last is for NONE
    for site in (*run.sites, NONE):
        line_of[site] = lines.get(run.where(site), NONE)

    # Lay each warp's waits at each line end to end, and cut the steps where those begin and end.
    lap = max(spans["end"].max(), paths.end.max()) + 1
    rows = np.flatnonzero((spans["cause"] != Cause.BUSY) & (line_of[spans["site"]] != NONE))

    def origin(of: Table) -> Table:
        return (spans["warp"][of].astype(np.int64) * len(lines) + line_of[spans["site"][of]]) * lap

    rows = rows[np.argsort(origin(rows) + spans["start"][rows], kind="stable")]
    starts, ends = (origin(rows) + spans[edge][rows] for edge in ("start", "end"))
    first = np.searchsorted(ends, origin(waits[steps]) + paths.start[steps], "right")
    counts = np.searchsorted(starts, origin(waits[steps]) + paths.end[steps]) - first
    counts = np.maximum(counts, 0)
    step = np.repeat(steps, counts)
    row = rows[np.arange(len(step)) + np.repeat(first - (np.cumsum(counts) - counts), counts)]
    start = np.maximum(spans["start"][row], paths.start[step])
    end = np.minimum(spans["end"][row], paths.end[step])
    pieces = replace(paths, sm=paths.sm[step], start=start, end=end)
    idle = (end - start - _tensor_core_held(run, pieces)) * paths.share[step]
    return np.bincount(step, idle, len(waits)).astype(float)


def _waits_behind(run: Run, paths: Paths, reason: Table) -> Table:
    """Go on along the path to the next span of an issuing warp. If it is a wait, it was held up."""
    own = (paths.op == NONE) & (paths.span != NONE)
    own &= issuing_warps(run)[run.spans["warp"][paths.span]]
    waits = np.where(own & (run.spans["cause"][paths.span] != Cause.BUSY), paths.span, NONE)
    stops = np.flatnonzero(own | (paths.span == NONE) | (np.diff(paths.path, append=NONE) != 0))
    waits = np.repeat(waits[stops], np.diff(stops, prepend=-1))
    # The set-up comes before the first wait for data, and is not that wait's fault.
    waits[(reason == Reason.PROLOGUE) & (paths.end <= run.spans["start"][waits])] = NONE
    return waits
