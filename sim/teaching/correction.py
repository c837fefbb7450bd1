"""From online softmax's decisions to the correction warps of a simulated FlashAttention-4."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.engine.context import Branches
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Table


class Rescale(NamedTuple):
    """One warp's trip through TMEM, from the span of its vote until it hands O back."""

    span: int
    start: int
    end: int


def branches_from(votes: Table, run: Run) -> Branches:
    """Give every task of a non-causal FA4 these votes, which are by block, Q tile and warp.

    `run` is any run of that kernel. Its only branches on tensor data are the votes, one site for
    each Q tile, and a task asks at each block but its first.
    """
    asked = run.spans[np.isin(run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED))]
    sites = list(dict.fromkeys(asked["site"].tolist()))
    warps = sorted(set(run.warps["index"][asked["warp"]].tolist()))
    if (len(sites), len(warps)) != votes.shape[1:]:
        raise ValueError(f"{run.kernel} does not vote once for each Q tile and correction warp.")
    later = votes[1:].tolist()

    def decide(block: int, warp: int, site: int, occurrence: int) -> bool:
        return later[occurrence % len(later)][sites.index(site)][warps.index(warp)]

    return decide


def rescales(run: Run) -> list[Rescale]:
    """Those of the SMs that were followed, earliest first."""
    spans, found = run.spans, []
    arrivals = np.flatnonzero(spans["action"] == Action.MBARRIER_ARRIVE)
    for vote in np.flatnonzero(spans["action"] == Action.BRANCH_TAKEN).tolist():
        own = arrivals[spans["warp"][arrivals] == spans["warp"][vote]]
        handed_back = own[np.searchsorted(own, vote)]
        found.append(Rescale(vote, int(spans["start"][vote]), int(spans["start"][handed_back])))
    return sorted(found, key=lambda rescale: rescale.start)
