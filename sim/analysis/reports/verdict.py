"""A diagnosis in plain words and numbers."""

import numpy as np

from warpsight.sim.analysis.reports.remedies import MOSTLY_LAUNCH, launch_share, next_step
from warpsight.sim.analysis.reports.resources import waste_phrase, waves_phrase
from warpsight.sim.analysis.stalls.accesses import wasteful_lines
from warpsight.sim.analysis.stalls.breakdown import Breakdown
from warpsight.sim.analysis.stalls.diagnosis import (
    FIXED_COSTS,
    LOSSES,
    MIXED,
    TENSOR_BOUND,
    Diagnosis,
    ranked_losses,
)
from warpsight.sim.analysis.stalls.losses import Loss
from warpsight.sim.analysis.stalls.pipes import finishing_times
from warpsight.sim.analysis.stalls.ranking import costliest_line, records_mmas, root_of
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.stalls.rings import ring_of
from warpsight.sim.analysis.stalls.roofline import memory_use
from warpsight.sim.analysis.stalls.waves import filling_shapes, waves_of
from warpsight.sim.analysis.time_use import CAUSES, issuing_roles
from warpsight.sim.analysis.wording import figure, listed, percent, rounded
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause

MAX_LOSSES = 3  # beside idle SMs
WORTH_TELLING = 0.015
WORTH_A_SHAPE = 0.08  # the share of idle SMs from which other shapes are named
_PREDICATES = {
    "tensor core": "tensor-bound",
    FIXED_COSTS: "bound by fixed costs",
    "idle SMs": "bound by SMs that have no work",
    "narrow MMAs": "bound by MMAs that run below the peak rate",
}


def verdict(run: Run, diagnosis: Diagnosis) -> list[str]:
    """A sentence that names the limit, one for each loss that matters, and the next step."""
    breakdown, limit = diagnosis.breakdown, diagnosis.bottleneck
    if run.failed or run.verification:
        return values_sentence(run)
    if breakdown is None or limit is None:
        sentences = _of_recording(run, diagnosis)
    else:
        sentences = [_opening(run, breakdown, limit), *_losses(run, breakdown)]
    return [*sentences, f"Next step: {next_step(run, diagnosis)}"] if sentences else []


def _opening(run: Run, breakdown: Breakdown, limit: str) -> str:
    largest = percent(breakdown.share(*LOSSES[ranked_losses(breakdown)[0]]))
    works = breakdown.share(Reason.TENSOR_CORE)
    text, facts = f"The kernel is {_PREDICATES.get(limit, f'bound by {limit}')}", []
    if limit == Reason.EPILOGUE.label:
        text = f"The kernel is bound by its {'epilogue' if run.launch.flops else 'stores'}"
    if run.launch.flops:
        facts.append(f"the tensor core works {percent(works)} of the time")
    elif hbm := next((use for use in memory_use(run) if use.memory == "HBM"), None):
        share = f"{percent(hbm.share)} of HBM's bandwidth"
        facts.append(f"it has no MMAs, and moves {figure(hbm.gb_per_s)} GB/s, {share}")
    is_mostly = limit == Reason.TENSOR_CORE.label and (run.tensor_utilization or 0) < TENSOR_BOUND
    if is_mostly or limit == MIXED:
        text = f"The kernel {'is mostly tensor-bound' if is_mostly else 'has no one bottleneck'}"
        facts.append(f"no loss exceeds {largest}")
    text += f": {', and '.join(facts)}." if facts else "."
    if launch_share(run) >= MOSTLY_LAUNCH:
        text += f" But it is so short that launching it takes {launch_share(run):.0%} of its time."
    return text


def _losses(run: Run, breakdown: Breakdown) -> list[str]:
    # Idle SMs are a matter of the grid and not of the kernel's insides, so they go first or last.
    idle, ranked = Reason.IDLE_SMS.label, ranked_losses(breakdown)
    inside = [loss for loss in ranked if loss != idle]
    # A chain through arithmetic is always told, because no table shows it.
    inside[MAX_LOSSES:] = {Reason.ARITHMETIC.label}.intersection(inside[MAX_LOSSES:])
    losses = [idle, *inside] if ranked[0] == idle else [*inside, idle]
    told = [loss for loss in losses if breakdown.share(*LOSSES[loss]) >= WORTH_TELLING]
    return [_Sentence(run, breakdown, LOSSES[loss]).text() for loss in told]


def values_sentence(run: Run) -> list[str]:
    """What `verify` found, if it made this run."""
    if not (found := run.verification):
        return []
    if found.status == "unchecked":
        return [
            "The result is unchecked: the kernel has no reference to compare it with. Give it one "
            "in its Launch, or use `warpsight run` on a program that tests it."
        ]
    sentence = f"The result is {found.status}"
    if found.relative_error is not None:
        error = f"{found.relative_error:.1e}"
        sentence += f": its relative error is {error}, and {found.tolerance:.1e} is allowed"
    races = found.status == "right" and run.failed
    return [f"{sentence}." + " That does not rule out the faults above." * races]


def _of_recording(run: Run, diagnosis: Diagnosis) -> list[str]:
    sentences = []
    if (works := run.tensor_utilization) is not None and run.flops:
        bound = diagnosis.bottleneck == Reason.TENSOR_CORE.label
        subject = "The kernel is tensor-bound: the" if bound else "The"
        sentences.append(f"{subject} tensor core works {percent(works)} of the time.")
    if diagnosis.stalls:
        role, wait = diagnosis.stalls[0].role, diagnosis.stalls[0].wait
        what = f" for {CAUSES[wait.cause]}" * (wait.cause != Cause.UNKNOWN)
        on = f" on {wait.barrier}" if wait.barrier else ""
        fact = f"{role} waits {percent(wait.fraction)} of its time{what}{on}{_at(run, wait.site)}"
        starves = records_mmas(run) and role in issuing_roles(run)
        if starves and wait.cause not in (Cause.TENSOR_CORE, Cause.UNKNOWN):
            sentences.append(
                f"The longest wait that keeps a warp from issuing MMAs is this: {fact}. "
                "This run does not record what each wait cost."
            )
        else:
            sentences.append(
                "A trace shows how long warps wait, but not which waits cost time, and most cost "
                f"none. The longest is this: {fact}."
            )
    elif not len(run.spans):
        sentences.append("This run has totals and no timeline, so it cannot say where time went.")
    return sentences


class _Sentence(Loss):
    def text(self) -> str:
        share = percent(self.breakdown.share(*self.reasons))
        match self.reasons[0]:
            case Reason.PROLOGUE:
                return f"Fixed costs take {share}: {self._ends()}."
            case Reason.IDLE_SMS:
                return f"SMs with no work take {share}: {self._grid()}."
            case Reason.NARROW_MMAS:
                why = "their tiles are too small, or shared memory cannot feed them"
                return f"MMAs below the peak rate take {share}: {why}."
            case Reason.LOAD_LATENCY:
                detail = self._latency()
            case Reason.LOAD_BANDWIDTH:
                detail = self._bandwidth()
            case Reason.UNCOALESCED:
                return f"Uncoalesced accesses take {share}: {self._uncoalesced()}."
            case Reason.EPILOGUE if not self.run.launch.flops:
                return f"Stores take {share}: {self._root()}."
            case Reason.ARITHMETIC:
                detail = self._chain() or self._root()
            case Reason.ISSUE_OVERHEAD:
                detail = f"issuing, MMA latency and barriers, {self._root()}"
            case Reason.SHARED_MEMORY:
                detail = f"threads' own loads and stores{self._conflicts()}, {self._root()}"
            case _:
                detail = self._root()
        return f"{self.reasons[0].label.capitalize()} takes {share}{self._waiting()}: {detail}."

    def _waiting(self) -> str:
        if self.wait == NONE or (span := self.run.spans[self.wait])["barrier"] == NONE:
            return ""
        name = self.run.barrier_name(span["barrier"], with_slot=False)
        return f", waiting for {name}{_at(self.run, span['site'])}"

    def _root(self) -> str:
        site = self.run.sites.get(self.root.site)
        label = f" ({site.label})" if site and site.label else ""
        return f"most at {self.where}{label}"

    def _conflicts(self) -> str:
        counts = self.run.accesses
        if counts is None or counts.wavefronts <= counts.wavefronts_needed:
            return ""
        return f", {1 - counts.wavefronts_needed / counts.wavefronts:.0%} of them bank conflicts"

    def _uncoalesced(self) -> str:
        lines = (line for line in wasteful_lines(self.run) if line.fault == "uncoalesced")
        line = next(line for line in lines if self.root.site in line.sites)
        return f"{self._root()}, where {waste_phrase(line)}"

    def _ends(self) -> str:
        assert self.run.gpu
        prologue, drain = (self.breakdown.cycles[reason] for reason in self.reasons)
        text = f"{rounded(prologue)} cycles of launches and prologues"
        text += f" and {rounded(drain)} after the last MMA" * bool(drain)
        overhead = self.run.gpu["launch_overhead"]
        if 0.1 <= launch_share(self.run) < MOSTLY_LAUNCH:
            text += f". Launching the grid takes another {overhead:.1f} µs"
        return text

    def _grid(self) -> str:
        assert self.run.gpu and self.run.cycles
        sms, ends = self.run.gpu.whole("sm_count"), finishing_times(self.run)
        if (waves := waves_of(self.run)) and not waves.is_full:
            return waves_phrase(self.run, waves) + self._shapes()
        if (used := np.count_nonzero(ends)) < sms:
            return f"the grid uses {used} of the {sms} SMs"
        early = ends < self.run.cycles * (1 - WORTH_TELLING)
        by = self.run.cycles - (ends[early] if early.any() else ends).mean()
        return f"{np.count_nonzero(early) or sms} of {sms} finish early, by {rounded(by)} cycles"

    def _shapes(self) -> str:
        """The next step names them if idle SMs are the largest loss."""
        waves, is_largest = waves_of(self.run), ranked_losses(self.breakdown)[0] == "idle SMs"
        if not waves or is_largest or self.breakdown.share(*self.reasons) < WORTH_A_SHAPE:
            return ""
        shapes = [f"{shape.name}={shape.value}" for shape in filling_shapes(self.run, waves)]
        return f". It is full at {listed(shapes).replace(' and ', ' or ')}" * bool(shapes)

    def _latency(self) -> str:
        text = f"a load takes {rounded(self.load_latency)} cycles"
        barrier = NONE if self.wait == NONE else int(self.run.spans["barrier"][self.wait])
        ring = ring_of(self.run, barrier) if barrier != NONE else None
        if ring is None or not ring.stage_work:
            return f"{text}, {self._root()}"
        others = ring.stages - 1
        if not others:
            return f"{text}, and there is no other stage to work on"
        if (
            work := others * ring.stage_work
        ) >= self.load_latency:  # it holds several slots at once
            hidden = self.mean(self.breakdown.hidden[self.steps])
            return f"{text}, and MMAs hide only {rounded(float(hidden))} of them"
        held = "the one other stage holds" if others == 1 else f"the {others} other stages hold"
        return f"{text}, and {held} {work:,.0f} cycles of work"

    def _bandwidth(self) -> str:
        pipe, busy = self.busiest_pipe
        latency = f"a load takes {rounded(self.load_latency)} cycles"
        return f"{pipe} is {busy:.0%} busy, and {latency}, {self._root()}"

    def _chain(self) -> str | None:
        """Arithmetic that stands between one MMA and the next, as softmax does in attention."""
        run, paths = self.run, self.breakdown.paths
        is_mma = np.append(run.ops["action"] == Action.MMA, False)[paths.op]
        mmas = np.flatnonzero(is_mma)
        position = np.searchsorted(mmas, self.steps)
        inside = (position > 0) & (position < len(mmas))
        if not inside.any():
            return None
        steps, before, after = self.steps[inside], *(mmas[position[inside] - i] for i in (1, 0))
        costs = self.breakdown.cost[steps]
        first, second = (
            _function_at(run, int(run.spans["site"][costliest_line(run, paths.span[mma], costs)]))
            for mma in (before, after)
        )
        root = root_of(run, self.breakdown, steps)
        middle = _function_at(run, root.site) if root.role in issuing_roles(run) else root.role
        if first == middle == second:  # all in one function, so the names would say nothing
            return None
        ended = run.ops["free"][paths.op[before]]
        gap = np.average(run.ops["start"][paths.op[after]] - ended, weights=costs)
        return (
            f"the chain {first} → {middle} → {second} takes {rounded(gap)} cycles from MMA to MMA, "
            f"more than other MMAs can hide, {self._root()}"
        )


def _function_at(run: Run, site: int) -> str:
    """The name of the function around a site, which says what the code is for."""
    place = run.sites.get(site)
    lines = run.sources.get(place.file, "").split("\n")[: place.line] if place else []
    depth = None
    for line in reversed(lines):
        text = line.lstrip()
        if text[:1] in "#)" or (depth is not None and len(line) - len(text) >= depth):
            continue
        if text.startswith("def "):
            return text.removeprefix("def ").partition("(")[0]
        depth = len(line) - len(text)
    return run.where(site)


def _at(run: Run, site: int) -> str:
    return "" if (where := run.where(site)) == "?" else f" ({where})"
