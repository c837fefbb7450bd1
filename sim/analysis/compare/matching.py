"""Finding the same warps, and the same operations, in two runs."""

from dataclasses import dataclass

import numpy as np

from warpsight.sim.analysis.timeline import grouped
from warpsight.sim.analysis.wording import is_imported
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table

# The instructions in which probes can see a warp wait. A full queue holds up an MMA's issue.
WAITS = (
    Action.MBARRIER_WAIT,
    Action.BARRIER_WAIT,
    Action.STORE_WAIT,
    Action.MMA,
    Action.MMA_WAIT,
    Action.TMEM_LOAD_WAIT,
    Action.TMEM_STORE_WAIT,
)
PROBED = (*WAITS, Action.TMA_LOAD, Action.TMA_STORE, Action.TMEM_LOAD, Action.TMEM_STORE)

# Of each operation: the span that ends it, and what it is. That is a site, or a range's name.
OPERATION = np.dtype([("span", "i8"), ("warp", "i8"), ("what", "i8"), ("end", "i8")])


@dataclass(frozen=True)
class Match:
    """Each array has two rows, one for each run, and a column for each thing that both have."""

    warps: Table
    spans: Table  # the last span of each operation, by warp and in the order of the first run
    occurrence: Table  # one row: how often that warp had done that operation before
    operations: int  # of the first run in those warps, matched or not


def labels_of(run: Run) -> set[str]:
    return {site.label for site in run.sites.values()} - {""}


def operations(run: Run, labels: list[str] | None = None) -> Table:
    """What probes would see of each warp in turn, or with `labels`, its stays in those ranges."""
    order = np.argsort(run.spans["warp"], kind="stable")
    spans = run.spans[order]
    if labels is None:
        what = spans["site"].astype(np.int64) << 8 | spans["action"]
        wanted = np.isin(spans["action"], PROBED)
        # An MMA that is held up has two spans: its issue and the wait.
        goes_on = (spans["action"] == Action.MMA) & (spans["cause"] != Cause.BUSY)
    else:
        what = label_numbers(run, labels)[order]
        wanted = what != NONE
        goes_on = spans["action"] != Action.RANGE
    # In a trace, the pieces of a range lie around the ranges inside it.
    chain = np.lexsort((what, spans["warp"])) if is_imported(run) else np.arange(len(spans))
    alike = (np.diff(what[chain]) == 0) & (np.diff(spans["warp"][chain]) == 0)
    wanted[chain[:-1][alike & goes_on[chain[1:]]]] = False
    last = np.flatnonzero(wanted)
    columns = order[last], spans["warp"][last], what[last], spans["end"][last]
    return np.rec.fromarrays(columns, dtype=OPERATION).view(np.ndarray)


def label_numbers(run: Run, labels: list[str]) -> Table:
    """For each span, which of `labels` encloses it."""
    numbers = {label: number for number, label in enumerate(labels)}
    sites, which = np.unique(run.spans["site"], return_inverse=True)
    found = (run.sites[site].label if site in run.sites else "" for site in sites.tolist())
    return np.array([numbers.get(label, NONE) for label in found], int)[which]


def shared_labels(first: Run, second: Run) -> list[str] | None:
    """The ranges to match by, if one run is another tool's trace and so has no sites."""
    if is_imported(first) or is_imported(second):
        return sorted(labels_of(first) & labels_of(second))
    return None


def why_sites_differ(first: Run, second: Run) -> str | None:
    """Why a site's number does not mean the same statement in both, or None if it does."""
    used = np.unique(first.spans["site"][np.isin(first.spans["action"], PROBED)]).tolist()
    if all(s in second.sites and first.source_line(s) == second.source_line(s) for s in used):
        return None
    if first.kernel != second.kernel:
        return "they are of different kernels"
    if first.params != second.params:
        return "their parameters give the kernel different statements"
    return "the kernel's source has changed between them"


def match(first: Run, second: Run) -> Match | str:
    """What the two have in common, or else why they cannot be matched."""
    runs, labels = (first, second), shared_labels(first, second)
    if bare := next((run for run in runs if not len(run.spans)), None):
        return f"the {bare.origin.kind} run of {bare.kernel} has no timeline"
    if labels == []:
        return "they have no range name in common"
    if labels is None and (why := why_sites_differ(first, second)):
        return why
    for size, a, b in (
        ("grids", first.grid, second.grid),
        ("CTA sizes", first.threads, second.threads),
    ):
        if a and b and a != b:
            return f"their {size} differ, {a} and {b}"

    found = [operations(run, labels) for run in runs]
    ours, theirs = (_warps_by_place(run, ops) for run, ops in zip(runs, found, strict=True))
    warps = [(row, theirs[place]) for place, row in ours.items() if place in theirs]
    if not warps:
        return "they followed different CTAs (--full simulates all)"
    found[0] = found[0][np.isin(found[0]["warp"], [row for row, _ in warps])]
    partner, pairs = dict(warps), [np.zeros((3, 0), int)]
    repeats = [
        {tuple(key): rows for key, rows in grouped(ops["span"], [ops["warp"], ops["what"]])}
        for ops in found
    ]
    for (warp, what), rows in repeats[0].items():
        others = repeats[1].get((partner[warp], what), rows[:0])
        count = min(len(rows), len(others))  # a recording may stop early
        if labels is not None:
            # One run may cut each stay in a range into several, of which the last ends it.
            if not count or len(rows) % count or len(others) % count:
                continue
            rows, others = (each.reshape(count, -1)[:, -1] for each in (rows, others))
        pairs.append(np.stack([rows[:count], others[:count], np.arange(count)]))
    table = np.concatenate(pairs, axis=1)
    table = table[:, np.lexsort((table[0], first.spans["warp"][table[0]]))]
    return Match(np.array(warps).T, table[:2], table[2], len(found[0]))


def _warps_by_place(run: Run, found: Table) -> dict[tuple[int, int], int]:
    """The warps that did any of these operations, by block and number in the CTA."""
    rows = np.unique(found["warp"])
    blocks, indices = run.ctas["block"][run.warps["cta"][rows]], run.warps["index"][rows]
    places = zip(blocks.tolist(), indices.tolist(), strict=True)
    return dict(zip(places, rows.tolist(), strict=True))
