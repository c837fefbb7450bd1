"""How fast a run goes round its main loop, and where two runs fall out of step."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from warpsight.sim.analysis.compare.matching import Match, operations
from warpsight.sim.analysis.timeline import grouped
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Table

FEWEST_TRIPS = 4
# Runs have drifted apart once a warp's next operations are all early, or all late, by this much.
DRIFT_SHARE, DRIFT_CYCLES, DRIFT_OPERATIONS = 0.01, 200, 8


def iteration_cycles(run: Run, labels: list[str] | None = None) -> float | None:
    """The mean time from the most repeated MMA to its next issue by the same warp.

    A kernel with no MMA is timed at its most repeated operation. Trips that pass more or fewer
    operations than usual, such as those through an epilogue, are not steady and are left out.
    """
    found = operations(run, labels)
    is_mma = run.spans["action"][found["span"]] == Action.MMA
    rows = np.flatnonzero(is_mma) if is_mma.any() and labels is None else np.arange(len(found))
    repeats = [each for _, each in grouped(rows, [found["what"][rows], found["warp"][rows]])]
    most = max(repeats, key=len, default=rows)
    if len(most) <= FEWEST_TRIPS:
        return None
    loops = [each for each in repeats if found["what"][each[0]] == found["what"][most[0]]]
    trips = [(np.diff(each), np.diff(found["end"][each])) for each in loops]
    return float(np.concatenate([took[_is_usual(passed)] for passed, took in trips]).mean())


def _is_usual(counts: Table) -> Table:
    return counts == np.bincount(counts, minlength=1).argmax()


def since_entry(run: Run, spans: Table) -> Table:
    """When spans end, counted from their CTA's entry. So a CTA's late start is not its fault."""
    ctas = run.warps["cta"][run.spans["warp"][spans]]
    return run.spans["end"][spans] - run.ctas["start"][ctas]


def first_drift(first: Run, second: Run, matched: Match) -> int | None:
    """The matched operation, earliest in the first run, from which its warp stays out of step."""
    ours, theirs = matched.spans
    gaps = since_entry(second, theirs) - since_entry(first, ours)
    found = []
    for (warp,), columns in grouped(np.arange(len(ours)), [first.spans["warp"][ours]]):
        cta = first.ctas[first.warps["cta"][warp]]
        allowed = max(DRIFT_CYCLES, DRIFT_SHARE * (cta["end"] - cta["start"]))
        padded = np.pad(gaps[columns], (0, DRIFT_OPERATIONS - 1), "edge")
        ahead = sliding_window_view(padded, DRIFT_OPERATIONS)
        apart = (ahead.min(axis=1) > allowed) | (ahead.max(axis=1) < -allowed)
        found += columns[apart][:1].tolist()
    return min(found, key=lambda column: first.spans["end"][ours[column]], default=None)
