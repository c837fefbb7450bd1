"""One SM at work: its slots, TMEM, tensor core and mbarriers, and the tiles that travel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import is_tmem_copy
from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.state.barriers import MbarrierState, mbarriers
from warpsight.sim.analysis.state.contents import Content, Held, contents, tiles_held
from warpsight.sim.analysis.state.operands import (
    Attention,
    attention_in,
    operand_names,
    operands_read,
    tmem_held,
)
from warpsight.sim.analysis.state.parts import COPIES, Part
from warpsight.sim.analysis.state.storage import drawn_ctas, drawn_from, parts_of, served_by_spans
from warpsight.sim.analysis.state.track import Track, intervals, steps
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Space, Table

_THREADS_GLOBAL = (Action.GLOBAL_LOAD, Action.GLOBAL_STORE)


class Transfer(NamedTuple):
    """Data on its way to or from a part. The action says who is at the other end."""

    action: int
    part: int  # in SmState.parts, or NONE between global memory and registers
    inward: bool
    name: str
    far: str  # where a copy comes from or goes: "HBM", "L2" or "another SM"
    by_peer: bool  # another SM's TMA makes this copy
    site: int


class QueuedCopy(NamedTuple):
    """A copy that was asked for, and that TMA has not begun."""

    name: str
    site: int


class Product(NamedTuple):
    """What the tensor core multiplies. An operand that is in no part is in registers."""

    operands: tuple[str, ...]
    into: str
    site: int
    drawn: bool  # else it is for another CTA on this SM


@dataclass(frozen=True)
class SmState:
    sm: int
    ctas: list[int]
    drawn: Track[int]  # which of them the picture is of
    parts: list[Part]
    held: Held
    contents: list[Track[Content]]  # of each part
    tmem_allocated: Track[int]  # columns
    products: Track[Product]
    tmem_copies: Track[Product]  # tcgen05.cp, which takes its turn among the MMAs
    transfers: Track[Transfer]
    queue: Track[QueuedCopy]
    barriers: list[MbarrierState]
    attention: Attention | None


def sm_state(run: Run, sm: int) -> SmState:
    ctas = drawn_ctas(run, sm)
    parts = parts_of(run, ctas)
    held = tiles_held([part for part in parts if part.space == Space.SHARED])
    attention = attention_in(run, held)
    held |= tmem_held(run, [p for p in parts if p.space == Space.TMEM], held, bool(attention))
    since, is_copy = drawn_from(run, ctas), is_tmem_copy(run.ops)
    on_core = (run.ops["sm"] == sm) & (run.ops["action"] == Action.MMA)
    products = _products(run, ctas, held, np.flatnonzero(on_core))
    return SmState(
        sm,
        ctas,
        steps([(int(since[cta]), cta) for cta in ctas]),
        parts,
        held,
        [contents(run, part, held[part]) for part in parts],
        _tmem_allocated(run, ctas),
        intervals(row for op, row in products.items() if not is_copy[op]),
        intervals(row for op, row in products.items() if is_copy[op]),
        _transfers(run, sm, held),
        _queue(run, sm, held),
        mbarriers(run, ctas),
        attention,
    )


def names_by_op(held: Held, *actions: Action) -> dict[int, str]:
    """What these operations write, or else read, by the names that the picture shows."""
    names = {}
    for writes in (False, True):
        for part, data in held.items():
            for access, what in zip(part.accesses, data, strict=True):
                if access.action in actions and access.writes == writes:
                    names[access.op] = what.name
    return names


def far_end(run: Run, op: int) -> str:
    """A load comes from HBM if L2 lacked any of it. A store goes to L2, and to HBM later."""
    if run.ops["tensor"][op] == NONE and run.ops["action"][op] == Action.TMA_LOAD:
        return "another SM"
    return "HBM" if run.ops["missed"][op] > 0 else "L2"


def _products(
    run: Run, ctas: list[int], held: Held, rows: Table
) -> dict[int, tuple[int, int, Product]]:
    operands = operands_read(held)
    into = names_by_op({p: data for p, data in held.items() if p.space == Space.TMEM}, Action.MMA)
    spans = run.ops["span"][rows]
    drawn = follow(served_by_spans(run, ctas), spans) != NONE
    columns = rows, run.ops["start"][rows], run.ops["free"][rows], follow(run.spans["site"], spans)
    found = {}
    for op, start, free, site, own in np.stack([*columns, drawn], axis=1).tolist():
        names = operand_names(operands.get(op, []))
        found[op] = start, free, Product(names, into.get(op, ""), site, bool(own))
    return found


def _transfers(run: Run, sm: int, held: Held) -> Track[Transfer]:
    # A dictionary, because the warps of a group often do the same at the same time.
    found: dict[tuple[int, int, Transfer], None] = {}
    for number, part in enumerate(held):
        for a, what in zip(part.accesses, held[part], strict=True):
            far, end, by_peer = "L2", a.end, False
            if a.action in (*COPIES, Action.GLOBAL_LOAD):
                far, end = far_end(run, a.op), int(run.ops["end"][a.op])
                by_peer = bool(run.ops["sm"][a.op] != sm)
            moving = Transfer(a.action, number, a.writes, what.name, far, by_peer, a.site)
            found[a.start, end, moving] = None
    to_registers = (run.ops["sm"] == sm) & np.isin(run.ops["action"], _THREADS_GLOBAL)
    own = run.ops[to_registers & (follow(run.spans["footprint"], run.ops["span"]) == NONE)]
    sites = follow(run.spans["site"], own["span"]).tolist()
    names = [*run.tensors, ""]
    rows = own[["start", "end", "action", "tensor", "missed"]].tolist()
    for (start, end, action, tensor, missed), site in zip(rows, sites, strict=True):
        inward, far = action == Action.GLOBAL_LOAD, "HBM" if missed > 0 else "L2"
        found[start, end, Transfer(action, NONE, inward, names[tensor], far, False, site)] = None
    return intervals(found)


def _queue(run: Run, sm: int, held: Held) -> Track[QueuedCopy]:
    rows = np.flatnonzero((run.ops["sm"] == sm) & np.isin(run.ops["action"], COPIES))
    names, tensors = names_by_op(held, *COPIES), [*run.tensors, "data"]
    own = (run.ops[column][rows] for column in ("issue", "start", "tensor"))
    columns = np.stack([rows, *own, follow(run.spans["site"], run.ops["span"][rows])], axis=1)
    return intervals(
        (issue, start, QueuedCopy(names.get(op, tensors[tensor]), site))
        for op, issue, start, tensor, site in columns.tolist()
    )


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
