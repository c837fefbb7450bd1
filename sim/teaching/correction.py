"""The correction warps of a simulated FlashAttention-4: their votes, and their rescales."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.engine.context import Branches
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Table
from warpsight.sim.teaching.softmax import Q_TILES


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
    asked = _votes(run)
    sites = list(dict.fromkeys(asked["site"].tolist()))
    warps = sorted(set(run.warps["index"][asked["warp"]].tolist()))
    if (len(sites), len(warps)) != votes.shape[1:]:
        raise ValueError(f"{run.kernel} does not vote once for each Q tile and correction warp.")
    later = votes[1:].tolist()

    def decide(block: int, warp: int, site: int, occurrence: int) -> bool:
        return later[occurrence % len(later)][sites.index(site)][warps.index(warp)]

    return decide


def votes_of(run: Run) -> Table:
    """By block, Q tile and warp, for a non-causal FA4 whose CTAs have one task each."""
    asked = _votes(run)
    ctas = run.warps["cta"][asked["warp"]]
    asked = asked[ctas == ctas.min()]
    taken = asked["action"] == Action.BRANCH_TAKEN
    by_warp = np.stack([taken[asked["warp"] == warp] for warp in np.unique(asked["warp"])], axis=1)
    later = by_warp.reshape(-1, Q_TILES, by_warp.shape[1])
    return np.insert(later, 0, False, axis=0)  # the first block has nothing to rescale


def _votes(run: Run) -> Table:
    return run.spans[np.isin(run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED))]


def rescales(run: Run, sm: int | None = None) -> list[Rescale]:
    """Those of one SM, or else of all that were followed, earliest first."""
    spans, found = run.spans, []
    arrivals = np.flatnonzero(spans["action"] == Action.MBARRIER_ARRIVE)
    taken = spans["action"] == Action.BRANCH_TAKEN
    if sm is not None:
        taken &= run.ctas["sm"][run.warps["cta"][spans["warp"]]] == sm
    for vote in np.flatnonzero(taken).tolist():
        own = arrivals[spans["warp"][arrivals] == spans["warp"][vote]]
        handed_back = own[np.searchsorted(own, vote)]
        found.append(Rescale(vote, int(spans["start"][vote]), int(spans["start"][handed_back])))
    return sorted(found, key=lambda rescale: rescale.start)
