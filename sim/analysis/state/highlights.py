"""The moment of a run that most deserves a look: its fault, or else its worst stall."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import activities
from warpsight.sim.analysis.release import follow, release_of_spans
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.ranking import Stall
from warpsight.sim.analysis.state.captions import Sentence, capital, warp_name
from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.analysis.state.storage import served_by_spans
from warpsight.sim.analysis.state.track import Track, longest_at
from warpsight.sim.analysis.timeline import drawn_fault, effect_of
from warpsight.sim.analysis.wording import kind_and_place, time_unit
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, Cause, Table

_ACCESSES = {
    Action.TMA_LOAD: "TMA load",
    Action.TMA_STORE: "TMA store",
    Action.MMA: "MMA",
    Action.TMEM_LOAD: "read",
    Action.SHARED_LOAD: "read",
    Action.GLOBAL_LOAD: "load",
    Action.TMEM_STORE: "write",
    Action.SHARED_STORE: "write",
    Action.GLOBAL_STORE: "write",
    Action.TMEM_FREE: "freeing of TMEM",
    Action.MBARRIER_INIT: "setting up of the barrier",
}


class Highlight(NamedTuple):
    kind: str  # "stall", or that of a finding
    cycle: int
    title: str
    detail: str
    spans: list[int]  # the waits or accesses that it is about
    sites: list[int]  # the lines to show
    parts: list[tuple[int, int]]  # each is a number in the states, and one in that state's parts


def highlight(run: Run, states: list[SmState], sentences: Track[Sentence]) -> Highlight | None:
    """`sentences` are those of the first state."""
    fault, sms = drawn_fault(run), [state.sm for state in states]
    if fault and any(run.ctas["sm"][_cta(run, span)] in sms for span in fault.spans):
        return _hang(run, fault) if fault.kind == "deadlock" else _misuse(run, fault, states)
    if run.failed:  # its times mean little, and a run of an earlier release names no spans
        stuck = np.flatnonzero(run.spans["cause"] == Cause.DEADLOCK)
        here = stuck[served_by_spans(run, states[0].ctas)[stuck] != NONE][:1].tolist()
        return _hang(run, Finding("deadlock", "error", "", spans=tuple(here))) if here else None
    return worst_stall(run, states[0], sentences)


def worst_stall(run: Run, state: SmState, sentences: Track[Sentence]) -> Highlight | None:
    """A wait of the report's first stall that happens here, at a moment that shows it."""
    spans, served = run.spans, served_by_spans(run, state.ctas)
    waits = np.flatnonzero((served != NONE) & (spans["cause"] != Cause.BUSY))
    # A wait counts only while its CTA is the one in the picture.
    drawn = np.searchsorted(state.drawn.start, (spans["start"] + spans["end"])[waits] // 2, "right")
    waits = waits[follow(np.array(state.ctas), drawn - 1) == served[waits]]
    roles = run.warps["role"][spans["warp"][waits]]
    for rank, stall in enumerate(diagnose(run).stalls if len(waits) else ()):
        its = (roles == run.roles.index(stall.role)) & (spans["cause"][waits] == stall.wait.cause)
        if len(rows := waits[its & np.isin(spans["site"][waits], stall.wait.sites)]):
            span, cycle = _plainest(run, rows, stall, sentences)
            doing = activities(run, np.array([span]))[0][0]
            who = warp_name(run, spans["warp"][span], state.sm)
            title = f"Worst stall{' on this SM' * (rank > 0)}: {who} is {doing}"
            site = int(spans["site"][span])
            load = release_of_spans(run, np.array([span])).op[0]
            awaited = [
                (0, number)
                for number, part in enumerate(state.parts)
                if any(a.op == load and a.action == Action.TMA_LOAD for a in part.accesses)
            ]
            return Highlight(
                "stall", cycle, title, _cost(run, span, stall), [span], [site], awaited
            )
    return None


def _plainest(run: Run, rows: Table, stall: Stall, sentences: Track[Sentence]) -> tuple[int, int]:
    """Amid the longest time for which the sentence tells of these waits, or else the longest."""
    rows = rows[np.argsort(run.spans["start"][rows], kind="stable")]
    start, end = run.spans["start"][rows], run.spans["end"][rows]
    told = np.array([each.stalled and each.site in stall.wait.sites for each in sentences.values])
    middles = (sentences.start + sentences.end) // 2
    wait = longest_at(start, end, middles)
    if len(agree := np.flatnonzero(told & (wait != NONE))):
        best = agree[(sentences.end - sentences.start)[agree].argmax()]
        now = rows[(start <= middles[best]) & (middles[best] < end)]
        named = run.spans["warp"][now] == sentences.values[best].warp
        return int(now[named.argmax()]), int(middles[best])
    best = (end - start).argmax()
    return int(rows[best]), int(start[best] + end[best]) // 2


def _cost(run: Run, span: int, stall: Stall) -> str:
    start, end, barrier, site = run.spans[["start", "end", "barrier", "site"]][span].tolist()
    on = f" on {run.barrier_name(barrier)}" if barrier != NONE else ""
    text = f"This wait{on} lasts {end - start:,} {time_unit(run)} ({run.origin.kind})."
    if stall.cost is None or not run.cycles:
        return f"{text} This run does not record what its waits cost."
    share = stall.cost / run.cycles
    if round(share, 2) == 0:
        return f"{text} No wait here costs as much as 1% of the kernel's time."
    return f"{text} All such waits at {run.where(site)} cost {share:.0%} of the kernel's time."


def _cta(run: Run, span: int) -> int:
    return int(run.warps["cta"][run.spans["warp"][span]])


def _fault_sites(run: Run, fault: Finding, spans: list[int]) -> list[int]:
    """The spans' lines, after the one that the finding blames if that is another."""
    sites = run.spans["site"][spans].tolist()
    blamed = [
        n for n, site in run.sites.items() if (site.file, site.line) == (fault.file, fault.line)
    ]
    return (sites if set(blamed) & set(sites) else [*blamed[:1], *sites])[:2]


def _hang(run: Run, fault: Finding) -> Highlight:
    cause = fault.spans[0]
    warp, barrier, site, start = run.spans[["warp", "barrier", "site", "start"]][cause].tolist()
    on = f" on {run.barrier_name(barrier)}" if barrier != NONE else ""
    block = run.ctas["block"][_cta(run, cause)]
    detail = f"In CTA {block}, {warp_name(run, warp)} waits{on} at {run.where(site)} from cycle "
    detail += f"{start:,} on, and nothing can end that wait."
    sites = _fault_sites(run, fault, [cause])
    if len(sites) > 1:
        detail += f" The mistake is earlier, at {run.where(sites[0])}."
    last = int(run.spans["end"].max())
    return Highlight("deadlock", last, capital(kind_and_place(fault)), detail, [cause], sites, [])


def _misuse(run: Run, fault: Finding, states: list[SmState]) -> Highlight:
    """A race or a missing fence, which has two accesses, or another fault that has a moment."""
    spans = list(fault.spans[:2])
    parts = [
        (number, index)
        for number, state in enumerate(states)
        for index, part in enumerate(state.parts)
        if set(spans) <= {access.span for access in part.accesses}
    ]
    effects = [effect_of(run, span) for span in spans]
    detail = fault.message
    if len(spans) == 2 and fault.kind in ("race", "fence"):
        first, second = (_access(run, span) for span in spans)
        missing = "no fence stands between them" if fault.kind == "fence" else "nothing orders them"
        place = f"Both touch {fault.place}. " * bool(fault.place)
        detail = f"{place}{capital(first)} must be over before {second}, but {missing}."
        if effects[0].end <= effects[1].start:
            detail += " They happened to come in turn in this run, and on a GPU they may not."
    later = max(effects, key=lambda effect: effect.start)
    together = [effect.end for effect in effects if effect.end > later.start]
    cycle = (later.start + min(together, default=later.start)) // 2
    title = capital(kind_and_place(fault))
    return Highlight(
        fault.kind, cycle, title, detail, spans, _fault_sites(run, fault, spans), parts
    )


def _access(run: Run, span: int) -> str:
    warp, action, site = run.spans[["warp", "action", "site"]][span].tolist()
    return f"the {_ACCESSES.get(action, 'access')} by {warp_name(run, warp)} at {run.where(site)}"
