"""What each MMA takes, whether the MMAs together are attention's, and so what TMEM holds."""

from itertools import groupby
from typing import NamedTuple

from warpsight.sim.analysis.labels import is_tmem_copy
from warpsight.sim.analysis.state.contents import NOTHING, Held, HeldData
from warpsight.sim.analysis.state.parts import Part
from warpsight.sim.analysis.tiles import Tile
from warpsight.sim.analysis.wording import counted
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Space

Operand = tuple[Part, HeldData]


class Attention(NamedTuple):
    """A tile of the queries, and one of the keys."""

    q: Tile
    k: Tile


def operands_read(held: Held) -> dict[int, list[Operand]]:
    """By operation: A and then B. What an MMA reads from TMEM after those are scale factors."""
    read: dict[int, list[tuple[int, Part, HeldData]]] = {}
    for part, data in held.items():
        for access, what in zip(part.accesses, data, strict=True):
            if access.action == Action.MMA and not access.writes:
                read.setdefault(access.op, []).append((access.operand, part, what))
    found: dict[int, list[Operand]] = {}
    for op, operands in read.items():
        own = found.setdefault(op, [])
        for _, part, what in sorted(operands, key=lambda each: each[0]):
            if part.space == Space.SHARED or not own or own[-1][0].space == Space.TMEM:
                own.append((part, what))
    return found


def operand_names(operands: list[Operand]) -> tuple[str, ...]:
    """One for each operand, which may lie in several parts."""
    tiled = groupby(operands, lambda each: _side(*each))
    return tuple(
        " + ".join(dict.fromkeys(part.name if w.name in ("data", "?") else w.name for part, w in o))
        for _, o in tiled
    )


def _side(part: Part, what: HeldData) -> str:
    return what.tile.tensor if what.tile and part.space == Space.SHARED else part.buffer


def attention_in(run: Run, slots: Held) -> Attention | None:
    """Attention has two kinds of MMA. One multiplies tiles of Q and K. The other multiplies what
    warps computed by V, which has the batches, heads and length of K."""
    copies = is_tmem_copy(run.ops)
    kinds: dict[tuple[str, ...], list[Tile]] = {}
    for op, operands in operands_read(slots).items():
        tiles = {what.tile.tensor: what.tile for _, what in operands if what.tile}
        if not copies[op]:
            kinds.setdefault(tuple(tiles), list(tiles.values()))
    by_count = sorted(kinds.values(), key=len)
    if list(map(len, by_count)) != [1, 2]:
        return None
    (v,), pair = by_count
    for q, k in (pair, pair[::-1]):
        if len(k.shape) > 2 and k.shape[:-1] == v.shape[:-1] and q.tensor != v.tensor:
            return Attention(q, k)
    return None


def tmem_held(run: Run, parts: list[Part], slots: Held, is_attention: bool) -> Held:
    """In attention, warps write the weights P over the scores S, and the second MMA sums O."""
    copies, accumulates = is_tmem_copy(run.ops).tolist(), run.ops["accumulates"].tolist()
    sources = operands_read(slots)
    fed = {a.op for p in parts for a in p.accesses if a.action == Action.MMA and not a.operand}

    def kind_of(part: Part) -> str:
        writes = [a.op for a in part.accesses if a.action == Action.MMA and a.writes]
        if not (sums := [op for op in writes if not copies[op]]):
            return "P" if is_attention and not writes else "input"
        if not is_attention:
            return "acc"
        return "S" if sum(bool(what.tile) for _, what in sources.get(sums[0], ())) > 1 else "O"

    kinds = {part: kind_of(part) for part in parts}
    meanings = {
        "S": "scores",
        "O": "output",
        "acc": "accumulator",
        "scales": "scale factors",
        "data": "data",
    }
    held: Held = {}
    for part, kind in kinds.items():
        alike = [other for other in parts if kinds[other] == kind]
        number = alike.index(part) if len(alike) > 1 else ""
        is_operand = any(a.op in fed and not a.writes and not a.operand for a in part.accesses)
        held[part], now, count = [], NOTHING, 0
        for access in part.accesses:
            if not access.writes:
                pass
            elif access.action == Action.MMA and copies[access.op]:
                source = next((what for _, what in sources.get(access.op, ())), NOTHING)
                use = "data" if is_operand or kind != "input" else "scales"
                detail = f"{meanings[use]}, copied from shared memory"
                now = HeldData(source.name if source.tile else use, detail)
            elif access.action == Action.MMA:
                count = count + 1 if accumulates[access.op] else 1
                batches = counted(count, "batch", "batches")
                now = HeldData(f"{kind}{number}", f"{meanings[kind]}, from {batches} of MMAs")
            elif kind == "P" or (kind == "S" and is_operand):
                now = HeldData(f"P{number}", "weights, which warps computed from the scores")
            elif is_operand or not now.name:
                now = HeldData("data", "data that warps wrote")
            held[part].append(now)
    return held
