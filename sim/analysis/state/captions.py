"""One sentence for each moment: what the tensor core does, or else what keeps it from working."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import AWAITED, COORDINATES, action_name
from warpsight.sim.analysis.release import release_of_spans
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.state.sm import Product, SmState
from warpsight.sim.analysis.state.storage import drawn_from
from warpsight.sim.analysis.state.tiles import tile_of
from warpsight.sim.analysis.state.track import Track, intervals, steps
from warpsight.sim.analysis.time_use import IDLE, warps_that
from warpsight.sim.analysis.timeline import role_name
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table


class Sentence(NamedTuple):
    text: str
    stalled: bool
    site: int


def captions(run: Run, state: SmState) -> Track[Sentence]:
    """It follows the first warp of each CTA that issues MMAs, or failing that, the first warp."""
    leads = _lead_warps(run, state.ctas)
    rows = np.flatnonzero(np.isin(run.spans["warp"], leads))
    since = drawn_from(run, state.ctas)[run.warps["cta"][run.spans["warp"][rows]]].tolist()
    clauses = zip(_clauses(run, rows), since, strict=True)
    lead = intervals((max(start, first), end, text) for (start, end, text), first in clauses)
    products = state.products
    times = np.unique(np.concatenate([[0], lead.start, lead.end, products.start, products.end]))
    idle = "The tensor core is idle: " if len(products.values) else ""
    running = intervals(
        (start, end, 0) for start, end in run.ctas[["start", "end"]][state.ctas].tolist()
    )
    times = np.union1d(times, np.append(running.start, running.end))

    nobody = "No CTA is running here."
    if run.origin.kind == "measured":
        nobody = "No CTA that was recorded is running here."
    changes = []
    latest = (_latest(track, times) for track in (products, lead, running))
    for time, product, clause, cta in zip(times.tolist(), *latest, strict=True):
        if product != NONE:
            sentence = _multiplying(products.values[product])
        elif clause != NONE:
            text, stalled, site = lead.values[clause]
            sentence = Sentence(f"{idle}{text}." if idle else f"T{text[1:]}.", stalled, site)
        elif cta != NONE:
            sentence = Sentence("The CTA is starting or finishing.", False, NONE)
        else:
            sentence = Sentence(nobody, False, NONE)
        changes.append((time, sentence))
    if deadlock := _deadlock(run, state.ctas):
        changes = [change for change in changes if change[0] < deadlock[0]] + [deadlock]
    return steps(changes)


def worst_wait(run: Run, ctas: list[int]) -> int:
    """In these CTAs, the longest span of the stall that costs most, or NONE. A hang comes first."""
    spans = run.spans
    here = np.isin(run.warps["cta"], ctas)[spans["warp"]] & (spans["cause"] != Cause.BUSY)
    if len(stuck := np.flatnonzero(here & (spans["cause"] == Cause.DEADLOCK))):
        return int(stuck[spans["start"][stuck].argmax()])
    waits = np.flatnonzero(here)
    roles = run.warps["role"][spans["warp"][waits]]
    for stall in diagnose(run).stalls if len(waits) else ():
        its = (roles == run.roles.index(stall.role)) & (spans["cause"][waits] == stall.wait.cause)
        if len(rows := waits[its & np.isin(spans["site"][waits], stall.wait.sites)]):
            return int(rows[(spans["end"][rows] - spans["start"][rows]).argmax()])
    return NONE


def _latest(track: Track, times: Table) -> list[int]:
    """At each time, the interval that lasts longest of those that have begun, if it still holds."""
    if not len(track.values):
        return [NONE] * len(times)
    reach = np.maximum.accumulate(track.end)
    longest = np.maximum.accumulate(np.where(track.end == reach, np.arange(len(reach)), 0))
    begun = np.searchsorted(track.start, times, side="right") - 1
    return np.where((begun >= 0) & (times < reach[begun]), longest[begun], NONE).tolist()


def _lead_warps(run: Run, ctas: list[int]) -> list[int]:
    issues = warps_that(run, Action.MMA)
    own = (np.flatnonzero(run.warps["cta"] == cta) for cta in ctas)
    return [int(warps[issues[warps].argmax()]) for warps in own if len(warps)]


def _multiplying(product: Product) -> Sentence:
    operands = " by ".join(product.operands)
    if len(product.operands) == 1:
        operands = f"registers by {operands}"
    text = f"multiplies {operands} into {product.into or 'registers'}" if operands else "is at work"
    return Sentence(f"The tensor core {text}.", False, product.site)


def _clauses(run: Run, rows: Table) -> list[tuple[int, int, Sentence]]:
    release = release_of_spans(run, rows)
    columns = ["warp", "site", "action", "cause", "start", "end", "barrier"]
    barrier_name, role = cache(run.barrier_name), cache(partial(_role, run))
    clauses = []
    for (warp, site, action, cause, start, end, barrier), span, op in zip(
        run.spans[columns][rows].tolist(), release.span.tolist(), release.op.tolist(), strict=True
    ):
        who = f"the {role(warp)} warp"
        if cause != Cause.BUSY:
            on = f" on {barrier_name(barrier)}" if barrier != NONE else ""
            text = f"{who} waits{on} {_awaited(run, Cause(cause), span, op)}"
        elif action == Action.START_UP:
            text = "the SM's caches are cold, and its warps are just starting"
        else:
            label = run.sites[site].label if site in run.sites else ""
            text = f"{who} is busy ({label or action_name(action)})"
        clauses.append((start, end, Sentence(text, cause != Cause.BUSY, site)))
    return clauses


def _awaited(run: Run, cause: Cause, span: int, op: int) -> str:
    if cause == Cause.TMA_LOAD and op != NONE:
        tile = tile_of(run, *run.ops[["map", *COORDINATES]][op].tolist())
        source = "HBM" if run.ops["missed"][op] > 0 else "L2"
        return f"for {tile.name if tile else 'a copy'} to arrive from {source}"
    if cause == Cause.OTHER_WARPS and span != NONE:
        return f"for {_role(run, run.spans['warp'][span])}"
    return AWAITED[cause]


def _deadlock(run: Run, ctas: list[int]) -> tuple[int, Sentence] | None:
    stuck = run.spans[run.spans["cause"] == Cause.DEADLOCK]
    stuck = stuck[np.isin(run.warps["cta"][stuck["warp"]], ctas)]
    if not len(stuck):
        return None
    waits = {
        _role(run, warp): run.barrier_name(barrier) if barrier != NONE else "TMEM"
        for warp, barrier in stuck[["warp", "barrier"]].tolist()
    }
    clauses = [f"{role} waits on {name}" for role, name in waits.items() if role != IDLE]
    last = stuck[stuck["start"].argmax()]
    text = f"Deadlock: {', '.join(clauses)}, and no signal is coming."
    return int(run.spans["end"].max()), Sentence(text, True, int(last["site"]))


def _role(run: Run, warp: int) -> str:
    return role_name(run, run.warps["role"][warp])
