"""Every role's waits, ranked by the time that they cost, each followed to its root cause.

Most waiting is harmless: a producer that waits for a free slot is ahead.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.stalls.breakdown import Breakdown
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.time_use import RoleTime, Share, issuing_roles, warps_that
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table


@dataclass(frozen=True)
class Root:
    """What the critical path was doing, and where in the source."""

    reason: Reason
    role: str | None
    site: int


@dataclass(frozen=True)
class Stall:
    role: str
    wait: Share
    cost: int | None  # the cycles of the breakdown that it accounts for; None in a recording
    root: Root | None  # the largest part of that cost
    by_reason: tuple[float, ...] = (0,) * len(Reason)  # all of its parts

    def cost_of(self, *reasons: Reason) -> float:
        return sum(self.by_reason[reason] for reason in reasons)


def ranked_stalls(run: Run, roles: list[RoleTime], breakdown: Breakdown | None) -> list[Stall]:
    waits = [(role.name, wait) for role in roles for wait in role.waits if wait.cycles]
    if breakdown is None:
        # With no edges to follow, the best guess is what keeps the issuing warps from issuing.
        issuers = issuing_roles(run) if records_mmas(run) else set()

        def suspicion(stall: Stall) -> tuple[bool, int]:
            starves = stall.role in issuers and stall.wait.cause != Cause.TENSOR_CORE
            return starves, stall.wait.cycles

        return sorted((Stall(*wait, None, None) for wait in waits), key=suspicion, reverse=True)

    held_up = np.flatnonzero(breakdown.cost_in_wait > 0)
    waiting = breakdown.wait[held_up]
    role, site, cause = _roles_of(run, waiting), *(run.spans[c][waiting] for c in ("site", "cause"))
    stalls = []
    for name, wait in waits:
        its = (role == run.roles.index(name)) & (cause == wait.cause)
        steps = held_up[its][np.isin(site[its], wait.sites)]
        cost = round(breakdown.cost_in_wait[steps].sum())
        root = root_of(run, breakdown, steps) if cost else None
        parts = np.bincount(breakdown.reason[steps], breakdown.cost_in_wait[steps], len(Reason))
        stalls.append(Stall(name, wait, cost, root, tuple(parts.tolist())))
    return sorted(stalls, key=lambda stall: (stall.cost, stall.wait.cycles), reverse=True)


def records_mmas(run: Run) -> bool:
    """Another tool's trace does not, so nothing in it says whose waits matter."""
    return bool(warps_that(run, Action.MMA, Action.MMA_WAIT).any())


def root_of(run: Run, breakdown: Breakdown, steps: Table) -> Root:
    """The reason that costs most in these steps, and the source line that has most of that."""
    reasons = breakdown.reason[steps]
    reason = Reason(int(np.bincount(reasons, breakdown.cost[steps]).argmax()))
    steps = steps[reasons == reason]
    span = costliest_line(run, breakdown.paths.span[steps], breakdown.cost[steps])
    if span == NONE:
        return Root(reason, None, NONE)
    role = run.roles[run.warps["role"][run.spans["warp"][span]]]
    return Root(reason, role, int(run.spans["site"][span]))


def costliest_line(run: Run, spans: Table, costs: Table) -> int:
    """One of `spans` from the source line whose costs add up to most."""
    sites = follow(run.spans["site"], spans)
    sites, first, group = np.unique(sites, return_index=True, return_inverse=True)
    lines = [run.where(site) for site in sites.tolist()]
    totals: Counter[str] = Counter()
    for line, cost in zip(lines, np.bincount(group, costs).tolist(), strict=True):
        totals[line] += cost
    return int(spans[first[lines.index(totals.most_common(1)[0][0])]])


def _roles_of(run: Run, spans: Table) -> Table:
    return run.warps["role"][run.spans["warp"][spans]]
