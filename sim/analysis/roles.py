"""A role for every warp: the name that its kernel gives it, or else one for what it does."""

from collections.abc import Mapping, Sequence

import numpy as np

from warpsight.sim.analysis.time_use import IDLE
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


def assign_roles(named: Mapping[str, Sequence[int]], warps: Table, spans: Table) -> list[str]:
    """Fill in `warps["role"]`, and return the names that it counts."""
    given = {index: name for name, indices in named.items() for index in indices}
    actions, sites = (_sets_by_warp(spans, column, len(warps)) for column in ("action", "site"))
    indices = warps["index"].tolist()
    names = [
        given.get(index) or _name_by_work(did) for index, did in zip(indices, actions, strict=True)
    ]
    working: dict[str, set[int]] = {}
    for name, did, visited in zip(names, actions, sites, strict=True):
        if did & _WORK:
            working.setdefault(name, set()).update(visited)
    for row, did in enumerate(actions):
        # A warp that only passes through code that other roles run too, such as the MMA warp of
        # a pair's second CTA, would blur its role's figures.
        others = [visited for name, visited in working.items() if name != names[row]]
        if not did & _WORK and others and sites[row] <= set().union(*others):
            names[row] = IDLE
    roles = sorted(dict.fromkeys([*(n for n in named if n in names), *names]), key=IDLE.__eq__)
    warps["role"] = [roles.index(name) for name in names]
    return roles
