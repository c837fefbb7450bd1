"""One sentence for each moment: what the tensor core does, or else what keeps it from working."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import activities
from warpsight.sim.analysis.release import follow, release_of_spans
from warpsight.sim.analysis.state.followed import Followed, followed
from warpsight.sim.analysis.state.sm import Product, SmState, far_end, names_by_op
from warpsight.sim.analysis.state.track import Track, longest_at, steps
from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.analysis.timeline import drawn_fault, grouped, role_name
from warpsight.sim.analysis.wording import listed
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table

BRIEF = 64  # cycles; a warp that is busy for no longer is between two things that matter
_LOAD_STAGES = (
    "has not been asked for yet",
    "is still in TMA's queue",
    "is still on its way from {}",
    "has only just arrived",
)
_SHARES = (
    "",
    "One warp is",
    "Some warps are",
    "Half the warps are",
    "Most warps are",
    "All the warps are",
)


class Sentence(NamedTuple):
    text: str  # in plain words
    stalled: bool
    site: int
    detail: str = ""  # with the kernel's own names
    warp: int = NONE  # the one that it is about, if it is about one


def captions(run: Run, state: SmState) -> Track[Sentence]:
    """While the tensor core is idle, it tells of the warp that will start the next MMA."""
    lead = followed(run, state)
    loads = run.ops[run.ops["action"] == Action.TMA_LOAD]
    edges = [loads[column] for column in ("issue", "start", "end")]
    edges += [edge for t in (state.products, state.tmem_copies) for edge in (t.start, t.end)]
    times = np.unique(np.concatenate([lead.times, *edges, run.ctas["start"], run.ctas["end"]]))
    now = np.searchsorted(lead.times, times, side="right") - 1
    lead = Followed(times, *(column[now] for column in lead[1:]))

    product, copy = (longest_at(t.start, t.end, times) for t in (state.products, state.tmem_copies))
    span = np.where((product == NONE) & (copy == NONE), lead.span, NONE)
    waiting = _WarpSentences(run, state, lead._replace(span=span))
    lives = np.sort(run.ctas[run.ctas["sm"] == state.sm], order="start")
    running = longest_at(lives["start"], lives["end"], times) != NONE
    keys = np.stack([product, copy, running & (span == NONE), waiting.which])
    changes = []
    for i in np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0))).tolist():
        if product[i] != NONE:
            sentence = _multiplying(state.products.values[product[i]])
        elif copy[i] != NONE:
            sentence = _copying(state.tmem_copies.values[copy[i]])
        elif span[i] != NONE:
            sentence = waiting.sentences[waiting.which[i]]
        elif running[i]:
            sentence = Sentence("A CTA is starting or finishing.", False, NONE)
        else:
            recorded = " that was recorded" * (run.origin.kind == "measured")
            sentence = Sentence(f"No CTA{recorded} is running here.", False, NONE)
        changes.append((int(times[i]), sentence))
    if deadlock := _deadlock(run, state):
        changes = [change for change in changes if change[0] < deadlock[0]] + [deadlock]
    return steps(changes)


def warp_name(run: Run, warp: int, sm: int | None = None) -> str:
    """Such as "the MMA warp" or "warp 2 (write-back)", and its SM if that is not `sm`."""
    cta, index, role = run.warps[["cta", "index", "role"]][warp].tolist()
    roles = run.warps["role"][run.warps["cta"] == cta]
    name = f"warp {index}" + f" ({role_name(run, role)})" * bool((roles != role).any())
    if role != NONE and (roles == role).sum() == 1 < len(roles):
        name = f"the {role_name(run, role)} warp"
    return name + _elsewhere(run, cta, sm)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _elsewhere(run: Run, cta: int, sm: int | None) -> str:
    return f" on SM {run.ctas['sm'][cta]}" if sm not in (None, run.ctas["sm"][cta]) else ""


def _operand(name: str) -> str:
    return f"the tile in TMEM {name}" if name.startswith("columns ") else f"tile {name}"


def _multiplying(product: Product) -> Sentence:
    if not product.drawn:
        return Sentence("The tensor core works for another CTA on this SM.", False, product.site)
    tiles = " by ".join(map(_operand, product.operands)) or "values in registers"
    if len(product.operands) == 1:
        tiles = f"values in registers by {tiles}"
    into = f"{product.into}, in TMEM" if product.into else "the warps' registers"
    text = f"The tensor core multiplies {tiles}."
    return Sentence(text, False, product.site, f"The product goes into {into}.")


def _copying(copy: Product) -> Sentence:
    text = f"The tensor core copies {listed(copy.operands or ['data'])} from shared memory to TMEM."
    return Sentence(text, False, copy.site, "This is tcgen05.cp, which multiplies nothing.")


class _WarpSentences:
    """A sentence for each moment of `lead`. Many moments share one, which is written once."""

    def __init__(self, run: Run, state: SmState, lead: Followed) -> None:
        self.run, self.state = run, state
        self.loaded = names_by_op(state.held, Action.TMA_LOAD)
        self.has_core = bool(len(state.products.values))
        told = np.flatnonzero(lead.span != NONE)
        rows, times = lead.span[told], lead.times[told]
        spans, release = run.spans[rows], release_of_spans(run, rows)
        self.phrases, phrase = activities(run, rows)
        share = _share(lead.alike[told], lead.out_of[told])
        alone = share == 0
        is_load = follow(run.ops["action"], release.op) == Action.TMA_LOAD
        load = np.where(is_load & (spans["cause"] == Cause.TMA_LOAD), release.op, NONE)
        stage = sum(follow(run.ops[edge], load) <= times for edge in ("issue", "start", "end"))
        other = follow(run.spans["warp"], release.span)
        columns = (
            share,
            phrase,
            *(spans[column] for column in ("site", "cause", "barrier")),
            np.where(alone, spans["warp"], NONE),
            np.where(alone & (spans["cause"] == Cause.OTHER_WARPS), other, NONE),
            np.where(alone, load, NONE),
            np.where(alone, stage, 0),
            alone & (spans["end"] - spans["start"] <= BRIEF),
        )
        self.which = np.full(len(lead.span), NONE)
        self.sentences: list[Sentence] = []
        for key, members in grouped(told, columns):
            self.which[members] = len(self.sentences)
            self.sentences.append(self._sentence(*key))

    def _sentence(self, share: int, phrase: int, site: int, cause: int, *rest: int) -> Sentence:
        run, doing, stalled = self.run, self.phrases[phrase], cause != Cause.BUSY
        barrier, warp, other, load, stage, brief = rest
        on = f" on {run.barrier_name(barrier)}" if barrier != NONE and stalled else ""
        at = f" at {run.where(site)}" if site in run.sites and run.sites[site].file else ""
        if share:
            text = f"{_SHARES[share]} {doing}."
            idle = f"The tensor core has no MMA left to do: {text[0].lower()}{text[1:]}"
            detail = f"One such warp {'waits' if stalled else 'is'}{on}{at}." if on or at else ""
            return Sentence(idle if self.has_core else text, stalled, site, detail)

        who = warp_name(run, warp, self.state.sm)
        reason, detail = f"{who} is {doing}", f"{capital(who)} is {doing}{on}{at}."
        if load != NONE:
            tensor = [*run.tensors, "data"][run.ops["tensor"][load]]
            reason = f"the next tile of {tensor} {_LOAD_STAGES[stage].format(far_end(run, load))}"
            detail = f"{capital(who)} waits{on} for {self.loaded.get(load, tensor)}{at}."
        elif other != NONE:
            reason = f"{who} is waiting for {self._others(warp, other)}"
        elif cause == Cause.TENSOR_CORE:
            reason = f"{who} is waiting for the result of an earlier MMA"
        elif brief and not stalled:
            reason = f"{who} is getting the next MMA ready"
        text = f"The tensor core is idle: {reason}." if self.has_core else f"{capital(reason)}."
        return Sentence(text, stalled, site, detail, warp)

    def _others(self, warp: int, other: int) -> str:
        run = self.run
        (cta, role), (its_cta, its_role) = run.warps[["cta", "role"]][[warp, other]].tolist()
        elsewhere = _elsewhere(run, its_cta, run.ctas["sm"][cta])
        if role == its_role or role_name(run, its_role) == IDLE:
            return f"other warps{elsewhere}"
        count = ((run.warps["cta"] == its_cta) & (run.warps["role"] == its_role)).sum()
        return f"the {role_name(run, its_role)} warp{'s' * int(count > 1)}{elsewhere}"


def _share(count: Table, out_of: Table) -> Table:
    """Indices into _SHARES."""
    cases = count == 0, (count == out_of) & (count > 1), count == 1, 2 * count < out_of
    return np.select([*cases, 2 * count == out_of], [0, 5, 1, 2, 3], 4)


def _deadlock(run: Run, state: SmState) -> tuple[int, Sentence] | None:
    stuck = np.flatnonzero(run.spans["cause"] == Cause.DEADLOCK)
    stuck = stuck[np.isin(run.warps["cta"][run.spans["warp"][stuck]], state.ctas)]
    if not len(stuck):
        return None
    fault = drawn_fault(run)
    blamed = [span for span in fault.spans if span in stuck] if fault else []
    spans = run.spans[["warp", "barrier", "site"]][blamed or stuck].tolist()
    waits: dict[str, str] = {}
    for warp, barrier, site in spans:
        on = f" on {run.barrier_name(barrier)}" if barrier != NONE else ""
        waits.setdefault(role_name(run, run.warps["role"][warp]), f"{on} at {run.where(site)}")
    warp, barrier, site = spans[0]
    what = "a signal that never comes" if barrier != NONE else "room that is never freed"
    text = f"Deadlock: {warp_name(run, warp)} is waiting for {what}."
    detail = "; ".join(f"{role} waits{where}" for role, where in waits.items() if role != IDLE)
    return int(run.spans["end"].max()), Sentence(text, True, site, f"{capital(detail)}.", warp)
