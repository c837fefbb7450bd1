"""Which CTAs of an SM are drawn, and every access to the parts of their shared memory and TMEM."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.state.parts import COPIES, Part, PartAccess, slots, tmem_parts
from warpsight.sim.analysis.tiles import COPY_COLUMNS, tile_copied
from warpsight.sim.analysis.timeline import ctas_at_fault
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Space, Table

_THREADS = (Action.SHARED_LOAD, Action.SHARED_STORE)
_MEETINGS = (Action.BARRIER_ARRIVE, Action.BARRIER_WAIT, Action.MBARRIER_WAIT)


def drawn_ctas(run: Run, sm: int) -> list[int]:
    """CTAs whose work on `sm` follows one another's. Those at work beside them are left out."""
    # A resident CTA may do nothing for long, as when it waits for another to free TMEM.
    issued = run.ops[run.ops["span"] != NONE]
    end = run.ctas["end"]
    first = np.array(end)
    np.minimum.at(first, run.warps["cta"][run.spans["warp"][issued["span"]]], issued["issue"])
    works = first != end
    first = np.where(works, first, run.ctas["start"])
    here = np.flatnonzero(run.ctas["sm"] == sm)
    faulty = np.isin(leaders(run)[here], leaders(run)[ctas_at_fault(run)[:1]])
    if works[here].any() and not faulty.any():  # one that exits at once must not hide them
        here, faulty = here[works[here]], faulty[works[here]]
    for cta in here[faulty][:1]:  # it is drawn, whichever others it rules out
        apart = (end[here] <= first[cta]) & (end[here] < end[cta]) | (first[here] > end[cta])
        here = here[apart | (here == cta)]
    chain: list[int] = []
    for cta in here[np.argsort(first[here], kind="stable")].tolist():
        if not chain or first[cta] >= end[chain[-1]]:
            chain.append(cta)
    return chain


def drawn_from(run: Run, ctas: list[int]) -> Table:
    """For each row of `run.ctas` that is among these, when the one before it ends."""
    since = np.zeros(len(run.ctas), np.int64)
    since[ctas[1:]] = run.ctas["end"][ctas[:-1]]
    return since


def leaders(run: Run) -> Table:
    """For each row of `run.ctas`, the first row of its cluster."""
    return np.arange(len(run.ctas)) - np.maximum(run.ctas["rank"], 0)


def served_by_spans(run: Run, ctas: list[int]) -> Table:
    """For each span, the one of `ctas` that is in its cluster, or NONE.

    A peer's copy or MMA can reach into a CTA, so all that its cluster does may concern it.
    """
    leader = leaders(run)
    own = {leader[cta]: cta for cta in ctas}
    by_cta = np.array([own.get(first, NONE) for first in leader], int)
    return by_cta[run.warps["cta"]][run.spans["warp"]]


def parts_of(run: Run, ctas: list[int]) -> list[Part]:
    """The parts of these CTAs, which share one layout, each with its accesses in order of start."""
    served = served_by_spans(run, ctas)
    rank = follow(run.ctas["rank"], served)
    ops = np.flatnonzero(follow(served, run.ops["span"]) != NONE)
    parts = [*slots(run, ops, int(run.ctas["rank"][ctas[0]]) if ctas else 0), *tmem_parts(run)]
    ranges: dict[int, list[list[int]]] = {}
    local = run.ranges[np.isin(run.ranges["space"], (Space.SHARED, Space.TMEM))]
    columns = ["footprint", "rank", "space", "writes", "low", "high"]
    for footprint, *touched in local[columns].tolist():
        ranges.setdefault(footprint, []).append(touched)

    @cache
    def touched_by(footprint: int, rank: int) -> list[tuple[Part, bool]]:
        found = (
            (part, bool(writes))
            for its_rank, space, writes, low, high in ranges.get(footprint, ())
            if its_rank == rank
            for part in _parts_at(parts, space, low, high)
        )
        return list(dict.fromkeys(found))

    ops = ops[np.isin(run.ops["footprint"][ops], list(ranges))]
    warps = _by_warps(run, np.flatnonzero(served != NONE)) if parts else ()
    for access in (*_by_units(run, ops), *warps):
        for operand, (part, writes) in enumerate(touched_by(access.footprint, rank[access.span])):
            part.accesses.append(access._replace(writes=writes, operand=operand))
    for part in parts:
        part.accesses.sort(key=lambda access: access.start)
    return parts


def _parts_at(parts: list[Part], space: int, low: int, high: int) -> list[Part]:
    found = [p for p in parts if p.space == space and low < p.high and p.low < high]
    holding = [part for part in found if part.low <= low and high <= part.high]
    if space == Space.TMEM and holding:  # where accumulators overlap, nothing says which is meant
        return holding if len(holding) == 1 else []
    return [min(holding, key=lambda part: part.high - part.low)] if holding else found


def _by_units(run: Run, rows: Table) -> Iterator[PartAccess]:
    """The accesses of asynchronous operations."""
    ops = run.ops[rows]
    # A store has read its source once it lets go of the engine.
    ends = np.where(ops["action"] == Action.TMA_STORE, ops["free"], ops["end"])
    own = (ops[name] for name in ("start", "action", "span", "issue", "footprint"))
    listed = np.stack([rows, ends, run.spans["site"][ops["span"]], *own], axis=1).tolist()
    tile_at, tensors = cache(lambda copy: tile_copied(run, *copy)), [*run.tensors, ""]
    for row, copy in zip(listed, ops[COPY_COLUMNS].tolist(), strict=True):
        op, end, site, start, action, span, issue, footprint = row
        tile = tile_at(copy) if action in COPIES else None
        source = tensors[copy[0]]
        yield PartAccess(start, end, action, False, op, site, tile, span, footprint, issue, source)


def _by_warps(run: Run, rows: Table) -> list[PartAccess]:
    """Warps' own accesses to shared memory. Each lasts until the warp has waited for it."""
    spans = run.spans[rows]
    wanted = np.isin(spans["action"], (*_THREADS, *_MEETINGS, Action.GLOBAL_LOAD))
    rows = rows[wanted | (spans["cause"] == Cause.MEMORY)]
    columns = ["warp", "site", "action", "cause", "start", "end", "op", "footprint"]
    line_of, tensors, loaded = cache(run.where), [*run.tensors, ""], run.ops["tensor"].tolist()
    found: list[PartAccess] = []
    latest: dict[int, int] = {}  # each warp's last access, in `found`
    fetches: dict[int, dict[str, tuple[int, str]]] = {}  # each warp's loads since a barrier
    for span, row in zip(rows.tolist(), run.spans[columns][rows].tolist(), strict=True):
        warp, site, action, cause, start, end, op, footprint = row
        if action in _MEETINGS:
            fetches.pop(warp, None)
            latest.pop(warp, None)
        elif cause == Cause.MEMORY and op == NONE and warp in latest:
            found[latest[warp]] = found[latest[warp]]._replace(end=end)
        elif action == Action.GLOBAL_LOAD and footprint != NONE:  # cp.async
            landed, source = end, ""  # with no source, it only writes zeros
            if op != NONE:
                landed, source = int(run.ops["end"][op]), tensors[loaded[op]]
            whence = site, None, span, footprint, start, source
            found.append(PartAccess(start, landed, action, True, op, *whence))
        elif action == Action.GLOBAL_LOAD and op != NONE:
            fetches.setdefault(warp, {}).setdefault(line_of(site), (start, tensors[loaded[op]]))
        elif action in _THREADS and footprint != NONE:
            own = fetches.get(warp, {}) if action == Action.SHARED_STORE else {}
            earliest = min((time for time, _ in own.values()), default=start)
            asked, source = own.get(line_of(site), (earliest, ""))
            latest[warp] = len(found)
            whence = site, None, span, footprint, asked, source
            found.append(PartAccess(start, end, action, False, NONE, *whence))
    return found
