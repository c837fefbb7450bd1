"""One SM at work: its slots, TMEM, tensor core and mbarriers, and the tiles that travel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.state.barriers import MbarrierState, mbarriers
from warpsight.sim.analysis.state.contents import Content, HeldData, contents, sums_held, tiles_held
from warpsight.sim.analysis.state.storage import Part, drawn_ctas, parts_of
from warpsight.sim.analysis.state.track import Track, intervals, steps
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Space

_THREADS_GLOBAL = (Action.GLOBAL_LOAD, Action.GLOBAL_STORE)


class Transfer(NamedTuple):
    """Data on its way to or from a part. The action says who is at the other end."""

    action: int
    part: int  # in SmState.parts, or NONE between global memory and registers
    inward: bool
    name: str
    from_hbm: bool
    site: int


class Product(NamedTuple):
    """What the tensor core multiplies. An operand that is in no part is in registers."""

    operands: tuple[str, ...]
    into: str
    site: int


@dataclass(frozen=True)
class SmState:
    sm: int
    ctas: list[int]
    parts: list[Part]
    held: dict[Part, list[HeldData]]  # for each of a part's accesses
    contents: list[Track[Content]]  # of each part
    tmem_allocated: Track[int]  # columns
    products: Track[Product]
    transfers: Track[Transfer]
    barriers: list[MbarrierState]


def sm_state(run: Run, sm: int) -> SmState:
    ctas = drawn_ctas(run, sm)
    parts = parts_of(run, ctas)
    held = {part: tiles_held(part) for part in parts if part.space == Space.SHARED}
    held |= sums_held(run, [part for part in parts if part.space == Space.TMEM])
    return SmState(
        sm,
        ctas,
        parts,
        held,
        [contents(run, part, held[part]) for part in parts],
        _tmem_allocated(run, ctas),
        _products(run, sm, held),
        _transfers(run, sm, held),
        mbarriers(run, ctas),
    )


def _products(run: Run, sm: int, held: dict[Part, list[HeldData]]) -> Track[Product]:
    operands: dict[int, list[str]] = {}
    into = {}
    # Only an MMA's first operand can be in TMEM, so those parts go first.
    for part in sorted(held, key=lambda part: part.space != Space.TMEM):
        for access, what in zip(part.accesses, held[part], strict=True):
            if access.action == Action.MMA and access.writes:
                into[access.op] = what.name
            elif access.action == Action.MMA:
                named = what.tile or part.space == Space.TMEM
                operands.setdefault(access.op, []).append(what.name if named else part.name)
    rows = np.flatnonzero((run.ops["sm"] == sm) & (run.ops["action"] == Action.MMA))
    sites = np.append(run.spans["site"], NONE)[run.ops["span"][rows]]
    columns = rows, run.ops["start"][rows], run.ops["free"][rows], sites
    return intervals(
        (start, free, Product(tuple(operands.get(op, ())), into.get(op, ""), site))
        for op, start, free, site in np.stack(columns, axis=1).tolist()
    )


def _transfers(run: Run, sm: int, held: dict[Part, list[HeldData]]) -> Track[Transfer]:
    missed = np.append(run.ops["missed"] > 0, False).tolist()
    # A dictionary, because the warps of a group often do the same at the same time.
    found = {
        (
            a.start,
            a.end,
            Transfer(a.action, number, a.writes, what.name, missed[a.op], a.site),
        ): None
        for number, part in enumerate(held)
        for a, what in zip(part.accesses, held[part], strict=True)
    }
    own = run.ops[(run.ops["sm"] == sm) & np.isin(run.ops["action"], _THREADS_GLOBAL)]
    sites = np.append(run.spans["site"], NONE)[own["span"]].tolist()
    names = [*run.tensors, ""]
    rows = own[["start", "end", "action", "tensor", "missed"]].tolist()
    for (start, end, action, tensor, size), site in zip(rows, sites, strict=True):
        inward = action == Action.GLOBAL_LOAD
        found[start, end, Transfer(action, NONE, inward, names[tensor], size > 0, site)] = None
    return intervals(found)


def _tmem_allocated(run: Run, ctas: list[int]) -> Track[int]:
    spans = run.spans[np.isin(run.spans["action"], (Action.TMEM_ALLOC, Action.TMEM_FREE))]
    spans = spans[np.isin(run.warps["cta"][spans["warp"]], ctas)]
    ranges = run.ranges[run.ranges["space"] == Space.TMEM]
    columns = {
        place: high - low for place, low, high in ranges[["footprint", "low", "high"]].tolist()
    }
    changes = [(0, 0)]
    for end, action, footprint in sorted(spans[["end", "action", "footprint"]].tolist()):
        more = columns.get(footprint, 0) * (1 if action == Action.TMEM_ALLOC else -1)
        changes.append((end, max(changes[-1][1] + more, 0)))
    return steps(changes)
