"""Words for the rows of a Run's tables, as the timeline and Perfetto show them."""

from collections.abc import Callable
from functools import cache

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.analysis.tiles import COORDINATES, COPY_COLUMNS, tile_copied, tile_of
from warpsight.sim.analysis.time_use import CAUSES
from warpsight.sim.analysis.timeline import TableName, grouped
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, BarrierKind, Cause, Space, Table

Caption = tuple[str, str]  # a name short enough for a bar, and the detail

AWAITED = {
    Cause.TMA_LOAD: "for a TMA load",
    Cause.TMA_STORE: "for a TMA store",
    Cause.TENSOR_CORE: "for the tensor core",
    Cause.OTHER_WARPS: "for other warps",
    Cause.MEMORY: "for memory",
    Cause.TMEM: "for TMEM",
    Cause.TILE_SCHEDULER: "for the tile scheduler",
    Cause.DEADLOCK: "for ever: a deadlock",
    Cause.UNKNOWN: "for a reason that was not recorded",
}
_DOING = {
    Action.COMPUTE: "computing",
    Action.BRANCH_TAKEN: "computing",
    Action.BRANCH_SKIPPED: "computing",
    Action.START_UP: "starting up",
    Action.MBARRIER_INIT: "setting up a barrier",
    Action.MBARRIER_ARRIVE: "signalling a barrier",
    Action.MBARRIER_WAIT: "checking a barrier",
    Action.BARRIER_ARRIVE: "signalling a barrier",
    Action.BARRIER_WAIT: "checking a barrier",
    Action.TMA_LOAD: "asking TMA for a load",
    Action.TMA_STORE: "asking TMA for a store",
    Action.MMA: "starting an MMA",
    Action.MMA_COMMIT: "closing a batch of MMAs",
    Action.TMEM_ALLOC: "reserving TMEM",
    Action.TMEM_FREE: "giving TMEM back",
    Action.TMEM_LOAD: "reading TMEM",
    Action.TMEM_STORE: "writing TMEM",
    Action.SHARED_LOAD: "reading shared memory",
    Action.SHARED_STORE: "writing shared memory",
    Action.GLOBAL_LOAD: "reading global memory",
    Action.GLOBAL_STORE: "writing global memory",
    Action.CLC_QUERY: "asking for another tile",
}
MEETING = f"waiting {AWAITED[Cause.OTHER_WARPS]}"  # which says nothing of why


def is_tmem_copy(ops: Table) -> Table:
    """tcgen05.cp is recorded as an MMA that multiplies nothing."""
    return np.asarray((ops["action"] == Action.MMA) & (ops["flops"] == 0))


def issues_tmem_copy(run: Run, spans: Table) -> Table:
    return (spans["action"] == Action.MMA) & (follow(is_tmem_copy(run.ops), spans["op"]) == 1)


def activities(run: Run, rows: Table) -> tuple[list[str], Table]:
    """What the warps of these spans are doing, in plain words that can follow "is".

    Gives the distinct phrases in alphabetical order, and which of them each row has.
    """

    def phrase(action: int, cause: int, site: int, has_op: int, copies: int) -> str:
        label = run.sites[site].label if site in run.sites else ""
        if label and (action == Action.RANGE or (action, cause) == (Action.COMPUTE, Cause.BUSY)):
            return f"busy with {label}" if cause == Cause.BUSY else f"waiting in {label}"
        if cause == Cause.MEMORY and action != Action.MBARRIER_WAIT and len(run.ops):
            return f"waiting for {'global' if has_op else 'shared'} memory"
        if cause != Cause.BUSY:
            return f"waiting {AWAITED[Cause(cause)]}"
        if copies:
            return "starting a copy to TMEM"
        return _DOING.get(Action(action), "doing its bookkeeping")

    spans = run.spans[rows]
    columns = [spans[column] for column in ("action", "cause", "site")]
    columns += [spans["op"] != NONE, issues_tmem_copy(run, spans)]
    found = [(phrase(*key), members) for key, members in grouped(np.arange(len(rows)), columns)]
    phrases, which = sorted({text for text, _ in found}), np.zeros(len(rows), np.int64)
    for text, members in found:
        which[members] = phrases.index(text)
    return phrases, which


def action_name(action: int) -> str:
    words = Action(action).name.split("_")
    return " ".join(w if w in ("TMA", "MMA", "TMEM", "CLC") else w.lower() for w in words)


def captions(run: Run, table: TableName, rows: Table) -> tuple[list[Caption], Table]:
    """The distinct captions of `rows`, and which of them each row has."""
    columns, caption = _CAPTIONERS[table](run, getattr(run, table)[rows])
    which, texts = np.zeros(len(rows), np.int64), list[Caption]()
    for key, members in grouped(np.arange(len(rows)), columns):
        which[members] = len(texts)
        texts.append(caption(*key))
    return texts, which


def sites_of(run: Run, table: TableName, rows: Table) -> Table:
    """The site of each span, or of the span that issued each operation or signal."""
    if table == "blocks":
        return np.full(len(rows), NONE)
    spans = rows if table == "spans" else getattr(run, table)["span"][rows]
    return follow(run.spans["site"], spans)


# Each of these gives the columns that a caption depends on, and the function of them that writes
# it. Many rows share one caption, which is then written once.
_Captioner = tuple[list[Table], Callable[..., Caption]]


def _spans(run: Run, spans: Table) -> _Captioner:
    def caption(action: int, cause: int, site: int, barrier: int, copies: int) -> Caption:
        label = run.sites[site].label if site in run.sites else ""
        on = run.barrier_name(barrier) if barrier != NONE else ""
        if cause != Cause.BUSY and action == Action.MMA:
            return "wait MMA queue", "waits for room in the tensor core's queue"
        if cause == Cause.UNKNOWN and label and not run.sites[site].file:  # an imported range
            return label, "a wait, going by its name"
        if cause != Cause.BUSY:
            return f"wait {on or CAUSES[Cause(cause)]}", f"waits {AWAITED[Cause(cause)]}"
        if label and action in (Action.COMPUTE, Action.RANGE):
            return label, action_name(action)
        return "tcgen05.cp" if copies else action_name(action), on and f"on {on}"

    columns = [spans[column] for column in ("action", "cause", "site", "barrier")]
    return [*columns, issues_tmem_copy(run, spans)], caption


def _ops(run: Run, ops: Table) -> _Captioner:
    tensors = list(run.tensors)
    ranges = run.ranges[np.argsort(run.ranges["footprint"], kind="stable")]
    footprints = np.ascontiguousarray(ranges["footprint"])

    @cache
    def touched(footprint: int) -> list[str]:
        first, last = np.searchsorted(footprints, [footprint, footprint + 1])
        parts = ranges[first:last]
        return [
            f"{verb} {names}"
            for verb, writes in (("reads", 0), ("writes", 1))
            if (names := _range_names(run, parts[parts["writes"] == writes]))
        ]

    def caption(action: int, footprint: int, flops: int, copies: int, *copy: int) -> Caption:
        name, (tensor, _, size, *_) = "tcgen05.cp" if copies else action_name(action), copy
        tile = action in (Action.TMA_LOAD, Action.TMA_STORE) and tile_copied(run, *copy)
        facts = [str(tile)] if tile else []
        if tensor != NONE:
            name = f"{name} {tensors[tensor]}"
        facts += touched(footprint)
        facts += [f"{n:,} {unit}" for n, unit in ((size, "bytes"), (flops, "FLOPs")) if n > 0]
        return name, ", ".join(facts)

    copy = {column: ops[column] for column in COPY_COLUMNS}
    # Warps' own loads are many, and share a caption wherever they point.
    copy["offset"] = copy["offset"] * np.isin(ops["action"], (Action.TMA_LOAD, Action.TMA_STORE))
    columns = [ops[column] for column in ("action", "footprint", "flops")]
    return [*columns, is_tmem_copy(ops), *copy.values()], caption


def _signals(run: Run, signals: Table) -> _Captioner:
    def caption(barrier: int, completed: int) -> Caption:
        is_mbarrier = run.barriers["kind"][barrier] == BarrierKind.MBARRIER
        parity = f" (parity {(completed - 1) % 2})" if is_mbarrier else ""
        return f"phase {completed - 1}", f"from its first arrival to its end{parity}"

    return [signals["barrier"], signals["phase"]], caption


def _blocks(run: Run, blocks: Table) -> _Captioner:
    def caption(block: int, followed: int, map_: int, *at: int) -> Caption:
        facts = [f"stores {tile}"] if (tile := tile_of(run, map_, *at)) else []
        if not followed and run.origin.kind == "simulated":
            facts.append("estimated from the SMs that were followed")
        return f"block {block}", ", ".join(facts)

    followed = follow(run.ctas["block"], blocks["cta"]) != NONE
    return [blocks["block"], followed, blocks["map"], *(blocks[c] for c in COORDINATES)], caption


_CAPTIONERS = {"spans": _spans, "ops": _ops, "signals": _signals, "blocks": _blocks}


def _range_names(run: Run, ranges: Table) -> str:
    names = []
    for space, low, high in ranges[["space", "low", "high"]].tolist():
        if space == Space.TMEM:
            names.append(f"TMEM columns {low}:{high}")
        elif space == Space.SHARED and (found := run.region_at(low)):
            region, slot = found
            names.append(f"{region.name}[{slot}]" if region.slots > 1 else region.name)
        elif space == Space.SHARED:
            names.append(f"shared bytes {low}:{high}")
    return " and ".join(dict.fromkeys(names))
