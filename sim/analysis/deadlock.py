"""Who waits for whom, and why, in a run that could not go on."""

import math
from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.wording import (
    barrier_name,
    counted,
    finding,
    listed,
    who,
    who_at,
)
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, BarrierKind, Cause, Signal, Table

MAX_WAITS = 6  # in one message
_FREED_BY = {Action.TMEM_ALLOC: Action.TMEM_FREE, Action.SETMAXNREG: Action.SETMAXNREG}
_WHAT_IT_SAW = ["site", "barrier", "signal", "cause"]


class Wait(NamedTuple):
    """Warps of one role and CTA that are stuck in the same place."""

    warps: tuple[int, ...]  # rows of `warps`
    span: int  # the first one's last span
    site: int
    barrier: int  # NONE if they wait for TMEM columns or for registers
    holders: dict[int, int]  # the waits whose warps owe this barrier a signal: the site of each


class WaitGraph(NamedTuple):
    """The waits of one stuck cluster. The first is the likeliest cause."""

    waits: list[Wait]
    cycle: list[int]  # each of these waits for the next, and the last for the first; may be empty


def wait_graph(run: Run) -> WaitGraph:
    """It is empty for a run with no deadlock."""
    waits = _waits(run)
    if not waits:
        return WaitGraph([], [])
    cycles = [_cycle_from(waits, start) for start in range(len(waits))]
    order = sorted(range(len(waits)), key=lambda i: _innocence(run, waits, i, bool(cycles[i])))
    order.sort(key=lambda number: not is_cause(waits, number))
    order = list(dict.fromkeys([*cycles[order[0]], *order]))
    new = {old: position for position, old in enumerate(order)}
    ranked = [
        waits[old]._replace(holders={new[h]: site for h, site in waits[old].holders.items()})
        for old in order
    ]
    cycle = next((cycles[old] for old in order if cycles[old]), [])
    return WaitGraph(ranked, [new[old] for old in cycle])


def _waits(run: Run) -> list[Wait]:
    stuck = np.flatnonzero(run.spans["cause"] == Cause.DEADLOCK)
    ctas = run.warps["cta"][run.spans["warp"][stuck]]
    leaders = ctas - run.ctas["rank"][ctas]
    # A cluster that queues for TMEM may only be held up by another, which has the fault.
    queued = np.isin(leaders, leaders[run.spans["action"][stuck] == Action.TMEM_ALLOC])
    chosen = np.append(leaders[~queued], leaders)[:1]
    groups: dict[tuple[int, ...], list[int]] = {}
    for span in stuck[leaders == chosen].tolist():
        warp, site, barrier = run.spans[["warp", "site", "barrier"]][span].tolist()
        key = (site, barrier, *run.warps[["cta", "role"]][warp].tolist())
        groups.setdefault(key, []).append(span)
    waits = [
        Wait(tuple(run.spans["warp"][spans].tolist()), spans[0], key[0], key[1], {})
        for key, spans in groups.items()
    ]
    wait_of = {warp: number for number, wait in enumerate(waits) for warp in wait.warps}
    actions = [run.spans["action"][wait.span] for wait in waits]
    for warp, barrier, site, action in run.owed.tolist():
        for wait, own in zip(waits, actions, strict=True):
            if wait.barrier == barrier and warp in wait_of:
                holder = waits[wait_of[warp]]
                if barrier == NONE:
                    helps = _FREED_BY[own] == action and actions[wait_of[warp]] != Action.SETMAXNREG
                else:  # one that waits at a barrier of warps has come
                    helps = holder.barrier != barrier or _is_mbarrier(run, barrier)
                if helps:
                    wait.holders.setdefault(wait_of[warp], site)
    for wait in waits:
        for number, other in enumerate(waits):
            if other.barrier != wait.barrier and _needs_all_of(run, wait.barrier, other):
                wait.holders.setdefault(number, NONE)  # it may be too far off to look ahead to
        if len(wait.holders) > 1:  # its own next signal is for a later phase
            wait.holders.pop(wait_of[wait.warps[0]], None)
    return waits


def _needs_all_of(run: Run, barrier: int, other: Wait) -> bool:
    """Whether it is a barrier for every warp of a CTA or a cluster that those warps are in."""
    if barrier == NONE or _is_mbarrier(run, barrier):
        return False
    cta, kind, _, count = run.barriers[barrier].tolist()
    is_own = cta == run.warps["cta"][other.warps[0]] and count >= (run.threads or 0)
    return is_own or kind == BarrierKind.CLUSTER


def _reached_from(waits: list[Wait], start: int) -> set[int]:
    reached: set[int] = set()
    todo = [start]
    while todo:
        todo += (new := waits[todo.pop()].holders.keys() - reached)
        reached |= new
    return reached


def is_cause(waits: list[Wait], number: int) -> bool:
    """Whether all that it waits for waits for it in turn. Else it is only stuck behind those."""
    return all(number in _reached_from(waits, other) for other in _reached_from(waits, number))


def _is_mbarrier(run: Run, barrier: int) -> bool:
    return barrier != NONE and run.barriers["kind"][barrier] == BarrierKind.MBARRIER


def _cycle_from(waits: list[Wait], start: int) -> list[int]:
    """The shortest chain of waits that leads back to `start`."""
    paths, seen = deque([[start]]), set()
    while paths:
        path = paths.popleft()
        for holder in waits[path[-1]].holders:
            if holder == start:
                return path
            if holder not in seen:
                seen.add(holder)
                paths.append([*path, holder])
    return []


def _innocence(run: Run, waits: list[Wait], number: int, in_cycle: bool) -> tuple[int, ...]:
    """Sorts first the wait that is most likely to be the mistake."""
    wait = waits[number]
    owed = run.owed[np.isin(run.owed["warp"], wait.warps)]
    is_mbarrier = _is_mbarrier(run, wait.barrier)
    # A sync of the whole CTA that holds up an arrival stands in the middle of one role's work.
    interrupts = in_cycle and not is_mbarrier and any(_is_mbarrier(run, b) for b in owed["barrier"])
    suspicions = (
        is_mbarrier and repeated_phase(run, wait.span) is not None,
        wait.barrier == NONE,
        not wait.holders,
        interrupts,
        in_cycle,
        Action.TMA_LOAD in owed["action"],  # a pipeline starts at its producer
        Action.MMA_COMMIT in owed["action"],
    )
    return *(not suspicion for suspicion in suspicions), int(run.spans["start"][wait.span])


def _ring_waits(run: Run, span: int) -> tuple[Table, Table]:
    """The slots of the barrier that `span` waits for, and its warp's waits on them until then."""
    warp, barrier = run.spans[["warp", "barrier"]][span].tolist()
    name = run.barrier_name(barrier, with_slot=False)
    of_cta = np.flatnonzero(run.barriers["cta"] == run.barriers["cta"][barrier])
    slots = np.array([b for b in of_cta.tolist() if run.barrier_name(b, with_slot=False) == name])
    earlier = run.spans[: span + 1]
    waits = (earlier["warp"] == warp) & (earlier["action"] == Action.MBARRIER_WAIT)
    return slots, np.flatnonzero(waits & np.isin(earlier["barrier"], slots))


def repeated_phase(run: Run, span: int) -> str | None:
    """Where the warp of a wait first got past this ring on a phase that it had seen before."""
    seen = set()
    for number, wait in enumerate(_ring_waits(run, span)[1].tolist(), start=1):
        site, barrier, signal, cause = run.spans[_WHAT_IT_SAW][wait].tolist()
        if (site, barrier, signal) in seen and cause != Cause.DEADLOCK:
            ended = run.signals["phase"][signal] - 1
            what = "a new barrier's parity 1" if signal == NONE else f"phase {ended}"
            return (
                f"Wait number {number} of {who_at(run, wait)} was passed by {what} of "
                f"{barrier_name(run, barrier)}, which it had already seen: its stage or phase "
                "falls out of step there."
            )
        seen.add((site, barrier, signal))
    return None


def explain_deadlock(run: Run) -> Finding:
    waits, cycle = wait_graph(run)
    last = max(int(run.spans["start"][wait.span]) for wait in waits)
    block = run.ctas["block"][run.warps["cta"][waits[0].warps[0]]]
    of_block = f" of block {block:,}" if block >= math.prod(run.cluster or ()) else ""
    lines = [f"No warp{of_block} can go on after cycle {last:,}."]
    causes = [wait for number, wait in enumerate(waits) if is_cause(waits, number)]
    if len(cycle) > 1 and 0 in cycle:
        names = [who(run, *waits[number].warps) for number in (*cycle, cycle[0])]
        lines[0] += f" {names[0]} waits for {', which waits for '.join(names[1:])}."
    if _has_never(run, waits[0], Action.TMA_LOAD):
        lines[0] += " Nothing has been loaded yet: a producer's first wait must be for parity 1."
    elif cycle and _has_never(run, waits[0], Action.MMA_COMMIT):
        lines[0] += " No MMA has run yet: the first wait for a free buffer must be for parity 1."
    lines += [_describe(run, waits, wait) for wait in causes[:MAX_WAITS]]
    if len(causes) > MAX_WAITS:
        lines.append(f"And {counted(len(causes) - MAX_WAITS, 'more wait')}.")
    if behind := [wait for wait in waits if wait not in causes]:
        stuck = (_last_span(run, warp) for wait in behind for warp in wait.warps)
        lines.append(f"These only wait because of that: {who_at(run, *stuck)}.")
    site = waits[0].site
    if slip := _first_slip(run, waits[0]):
        site = int(run.spans["site"][slip[0]])
        lines.insert(1, slip[1])
    spans, barrier = [wait.span for wait in waits], waits[0].barrier
    place = barrier_name(run, barrier) if barrier != NONE else ""
    return finding(run, "hang", site, "\n  ".join(lines), spans=spans, place=place)


def has_slipped(run: Run) -> bool:
    """Whether a hang goes back to a wait that an old phase passed."""
    waits = wait_graph(run).waits
    return bool(waits and _first_slip(run, waits[0]))


def _last_span(run: Run, warp: int) -> int:
    return int(np.flatnonzero(run.spans["warp"] == warp)[-1])


def _has_never(run: Run, wait: Wait, action: Action) -> bool:
    """Whether it holds up the first time that its warps would do this."""
    owed, done = (table[np.isin(table["warp"], wait.warps)] for table in (run.owed, run.spans))
    is_first = action in owed["action"] and action not in done["action"]
    return _is_mbarrier(run, wait.barrier) and is_first


def _holders(run: Run, waits: list[Wait], wait: Wait) -> str:
    by_line: dict[str, list[int]] = defaultdict(list)
    for holder, site in wait.holders.items():
        by_line[run.where(site)] += waits[holder].warps
    return listed(f"{who(run, *warps)} at {line}" for line, warps in by_line.items())


def _describe_shortage(run: Run, waits: list[Wait], wait: Wait) -> str:
    if run.spans["action"][wait.span] == Action.SETMAXNREG:
        givers = f"{_holders(run, waits, wait)} would give some back, but cannot get there"
        givers = givers if wait.holders else "no other warp gives enough back"
        return f"for more registers, and {givers}."
    cta = run.warps["cta"][wait.warps[0]]
    own = (run.warps["cta"][run.spans["warp"]] == cta) & (run.spans["footprint"] != NONE)
    granted = np.flatnonzero(own & (run.spans["action"] == Action.TMEM_ALLOC))
    if not len(granted):
        return "for TMEM columns, and those who hold them never free them."
    return (
        f"for TMEM columns. Too few are left after its own CTA's allocation by "
        f"{who_at(run, *granted)}. Allocate once, from one warp."
    )


def _first_slip(run: Run, wait: Wait) -> tuple[int, str] | None:
    """A wait that an old phase passed: of this warp, or of one that signals what it waits for."""
    if not _is_mbarrier(run, wait.barrier):
        return None
    candidates = [wait.span]
    waits = np.flatnonzero(run.spans["action"] == Action.MBARRIER_WAIT)
    for warp in _senders(run, np.array([wait.barrier])):
        own = waits[run.spans["warp"][waits] == warp]
        candidates += dict(zip(run.spans["site"][own].tolist(), own.tolist(), strict=True)).values()
    return next(((span, text) for span in candidates if (text := repeated_phase(run, span))), None)


def _senders(run: Run, barriers: Table) -> list[int]:
    sent = np.isin(run.signals["barrier"], barriers) & (run.signals["kind"] != Signal.INIT)
    return np.unique(run.spans["warp"][run.signals["span"][sent]]).tolist()


def _describe(run: Run, waits: list[Wait], wait: Wait) -> str:
    start = f"{who(run, *wait.warps)} waits at {run.where(wait.site)}"
    if wait.barrier == NONE:
        return f"{start} {_describe_shortage(run, waits, wait)}"
    start += f" for {barrier_name(run, wait.barrier)}"
    signals = run.signals[run.signals["barrier"] == wait.barrier]
    count = int(run.barriers["count"][wait.barrier])
    if count == NONE or not len(signals):
        return f"{start}, which was never initialised."
    pending, size = int(signals["pending"][-1]), int(signals["bytes"][-1])
    if not _is_mbarrier(run, wait.barrier):
        absent = who(run, *(warp for holder in wait.holders for warp in waits[holder].warps))
        rest = f"{absent} cannot get there" if wait.holders else "no others ever will"
        return f"{start}: {count - pending} of {count} threads have come, and {rest}."

    lacks = []
    if pending:
        excess = f"has {counted(-pending, 'arrival')} more than its {count}"
        lacks.append(f"lacks {pending} of {counted(count, 'arrival')}" if pending > 0 else excess)
    if size:
        lacks.append(f"lacks {size:,} bytes" if size > 0 else f"got {-size:,} bytes unexpected")
    sentences = [f"{start}, whose phase {signals['phase'][-1]} {listed(lacks)}."]
    if wait.holders and pending > 0:
        sentences.append(f"Its next signal would come from {_holders(run, waits, wait)}.")
    elif pending > 0:
        sentences.append(_no_more_signals(run, wait))
    return " ".join(sentences)


def _no_more_signals(run: Run, wait: Wait) -> str:
    slots, waits = _ring_waits(run, wait.span)
    signals = run.signals[np.isin(run.signals["barrier"], slots)]
    if not (senders := _senders(run, slots)):
        return "Nothing has signalled it, and no warp that is left would."
    return (
        f"This is its wait number {len(waits)} on {run.barrier_name(wait.barrier, False)}, but "
        f"{who(run, *senders)} stopped signalling after "
        f"{counted(int(signals['flips'].sum()), 'phase')}."
    )
