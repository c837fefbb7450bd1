"""A role for every warp: the name that its kernel gives it, or else one for what it does."""

import numpy as np

from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.ir.ops import Access, ClcTryCancel, MmaSync, Op
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.program import Program, Work, walk
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Table

_STORES = {Action.TMA_STORE, Action.GLOBAL_STORE, Action.SHARED_STORE}
_WORK = _STORES | {Action.TMA_LOAD, Action.MMA, Action.TMEM_LOAD, Action.GLOBAL_LOAD}
_WORK |= {Action.CLC_QUERY}


def _name_by_work(actions: set[int]) -> str:
    loads = bool(actions & {Action.TMA_LOAD, Action.GLOBAL_LOAD})
    if Action.MMA in actions:
        return "loader and mma" if loads else "mma"
    if Action.TMA_LOAD in actions:
        return "loader"
    if Action.CLC_QUERY in actions:
        return "scheduler"
    if Action.TMEM_STORE in actions or loads:
        return "compute"
    return "writer" if actions & _STORES else "compute"


def _sets_by_warp(spans: Table, column: str, warps: int) -> list[set[int]]:
    sets: list[set[int]] = [set() for _ in range(warps)]
    pairs = np.unique(spans["warp"].astype(np.int64) << 32 | spans[column].astype(np.int64) + 1)
    for pair in pairs.tolist():
        sets[pair >> 32].add((pair & 0xFFFFFFFF) - 1)
    return sets


def _action_of(op: Op) -> Action:
    """As far as the code alone tells. An address of no stated space is taken to be shared."""
    if isinstance(op, MmaSync):
        return Action.MMA
    if isinstance(op, ClcTryCancel):
        return Action.CLC_QUERY
    if isinstance(op, Access):
        if op.reads.gmem and (op.space == "global" or not op.reads.smem):
            return Action.GLOBAL_LOAD
        return Action.SHARED_STORE if any(op.writes) else Action.SHARED_LOAD
    return op.probed_as or Action.OTHER


def _ahead(program: Program, rank: int, index: int) -> tuple[set[int], set[int]]:
    """The actions and the sites that a warp's code can reach."""
    code = list(walk(unroll(program.body, {"rank": rank, "warp": index})))
    actions: set[int] = {_action_of(s) for s in code if isinstance(s, Op)}
    return actions, {s.site for s in code if isinstance(s, Op | Work)}


def assign_roles(program: Program, run: Run, has_stopped: bool) -> list[str]:
    """Fill in `run.warps["role"]`, and return the names that it counts.

    In a run that a hang or a fault `has_stopped`, a warp may have done nothing yet. It then
    keeps the name that it was given, or is named by what its code would have done.
    """
    named, warps = program.roles, run.warps
    given = {index: name for name, indices in named.items() for index in indices}
    actions, sites = (_sets_by_warp(run.spans, column, len(warps)) for column in ("action", "site"))
    indices = warps["index"].tolist()
    if has_stopped:
        places = list(zip(run.ctas["rank"][warps["cta"]].tolist(), indices, strict=True))
        ahead = {place: _ahead(program, *place) for place in set(places) if place[1] not in given}
        for row, place in enumerate(places):
            if place in ahead:
                actions[row] |= ahead[place][0]
                sites[row] |= ahead[place][1]
    names = [
        given.get(index) or _name_by_work(did) for index, did in zip(indices, actions, strict=True)
    ]
    working: dict[str, set[int]] = {}
    for name, did, visited in zip(names, actions, sites, strict=True):
        if did & _WORK:
            working.setdefault(name, set()).update(visited)
    for row, did in enumerate(actions):
        if has_stopped and indices[row] in given:
            continue
        # A warp that only passes through code that other roles run too, such as the MMA warp of
        # a pair's second CTA, would blur its role's figures.
        others = [visited for name, visited in working.items() if name != names[row]]
        if not did & _WORK and others and sites[row] <= set().union(*others):
            names[row] = IDLE
    roles = sorted(dict.fromkeys([*(n for n in named if n in names), *names]), key=IDLE.__eq__)
    warps["role"] = [roles.index(name) for name in names]
    return roles
