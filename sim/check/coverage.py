"""Which clusters a check runs, and how to say what that covered."""

import math
from contextlib import suppress
from itertools import islice

import numpy as np

from warpsight.sim.analysis.wording import counted, listed
from warpsight.sim.check.store_prepass import Stores
from warpsight.sim.engine.endless import loops_end
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.ir.ops import ClcTryCancel
from warpsight.sim.ir.program import Program, contains
from warpsight.sim.run import Run
from warpsight.sim.simulation import Selection
from warpsight.sim.tables import NONE, Action, BarrierKind

MAX_SPANS = 200_000  # a few seconds
MAX_LISTED = 16
CLC_TILES = 5  # so that a ring of two tiles comes back to its first phase


def alternately(block: int, warp: int, site: int, occurrence: int) -> bool:
    """Both sides of a branch on tensor data get their turn, and all warps agree on it."""
    return occurrence % 2 == 1


def choose_clusters(program: Program, gpu: GpuFile, stores: Stores | None) -> Selection:
    """The first and the last, the one with the most tiles, and the one with the last tile."""
    count = max(program.clusters, 1)
    chosen = {0, count - 1, *((stores.busiest, stores.furthest) if stores else ())}
    resident, budget = 1, MAX_SPANS
    with suppress(KernelFault):  # the simulation will report it
        resident = occupancy(program, gpu)
        if not loops_end(program, alternately):
            budget *= 10  # only running on tells a long loop from an endless one
    if program.shared_arrays:  # any CTA may wait for any other
        groups = gpu.whole("sm_count") // program.cluster_size
        return Selection(list(range(count)), min(groups, count), budget)
    if not contains(program.body, ClcTryCancel):
        return Selection(sorted(chosen), len(chosen), budget)
    # On one group of SMs, those that do not fit are left for the resident ones to take.
    others = (cluster for cluster in range(count) if cluster not in chosen)
    chosen |= set(islice(others, resident * CLC_TILES - len(chosen)))
    return Selection(sorted(chosen), 1, budget)


def coverage_notes(run: Run, chosen: Selection, has_stores: bool) -> list[str]:
    clusters = math.prod(run.grid or ()) // math.prod(run.cluster or ())
    unit = "cluster" if run.ctas["rank"].any() else "CTA"
    which = f"{unit}{'s' * (len(chosen.clusters) > 1)} {listed(map(str, chosen.clusters))}"
    which = f"all {unit}s" if len(chosen.clusters) == clusters > MAX_LISTED else which
    facts = [counted(len(run.spans), "operation")]
    if stolen := int((run.ops["action"] == Action.CLC_QUERY).sum()):
        facts.append(counted(stolen, "CLC query", "CLC queries"))
    mbarriers = np.flatnonzero(run.barriers["kind"] == BarrierKind.MBARRIER)
    signals = run.signals[np.isin(run.signals["barrier"], mbarriers)]
    if phases := int(signals["phase"].max(initial=0)):
        facts.append(f"up to {counted(phases, 'phase')} of one mbarrier")
    notes = [f"Checked {which} of {clusters:,}: {listed(facts)}."]
    if len(run.spans) > chosen.max_spans and not run.failed:
        notes.append(
            f"The check stopped at its budget of {chosen.max_spans:,} operations, before the last "
            "tile. A smaller shape is checked to its end."
        )
    if not has_stores:
        notes.append("Not checked: whether the grid writes all of its output.")
    branches = run.spans[np.isin(run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED))]
    if lines := [run.where(site) for site in np.unique(branches["site"]).tolist() if site != NONE]:
        notes.append(f"Conditions on tensor data were false and true in turn: {listed(lines)}.")
    return notes
