"""What would help: simulate again with the kernel or the GPU changed, and rank the gains."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from warpsight.jobs import hardware_changes as hardware
from warpsight.jobs.knobs import Knobs
from warpsight.jobs.sweep import Count, SweepOutcome
from warpsight.jobs.trials import MAX_OPERATIONS, Trial, Trials, Variant
from warpsight.jobs.tuning import MAX_VARIANTS, UNCHANGED, WORTH_IT, Search
from warpsight.sim.analysis.reports.remedies import mending, next_step
from warpsight.sim.analysis.reports.summary import wasteful_line
from warpsight.sim.analysis.stalls.accesses import WastefulLine, wasteful_lines
from warpsight.sim.analysis.stalls.diagnosis import Diagnosis, diagnose
from warpsight.sim.analysis.stalls.waves import filling_shapes, waves_of
from warpsight.sim.analysis.wording import counted, listed, microseconds, three_digits
from warpsight.sim.params import spell_call
from warpsight.sim.run import Run

MAX_LINES = 4  # that are simulated as mended
WORTH_A_REWRITE = 1.03


@dataclass(frozen=True)
class Answer:
    name: str
    of: Literal["kernel", "hardware", "line", "shape"]
    values: Mapping[str, float]  # of the kernel's parameters, or of the GPU's
    outcome: SweepOutcome
    speedup: float | None  # the run's time over this one's; for a shape, of the same work
    vetted: str | None = None  # the checks that it has passed
    line: WastefulLine | None = None

    def summary(self) -> dict[str, object]:
        change = {"change": self.name, "of": self.of, "values": self.values}
        return {**change, "speedup": self.speedup, **self.outcome.figures(), "vetted": self.vetted}


@dataclass(frozen=True)
class Advice:
    answers: list[Answer]  # the largest gain first, and last the changes that cannot be made
    best: Answer | None  # the change to the kernel that is recommended
    diff: str  # that makes it, as far as it is in the kernel's file
    step: str  # words that follow "Next step: "
    agrees: bool  # the best change to the hardware, with the verdict
    notes: list[str]

    def of(self, *kinds: str) -> list[Answer]:
        return [answer for answer in self.answers if answer.of in kinds]

    def summary(self, run: Run) -> dict[str, object]:
        """The keys that `--what-if` adds to the JSON."""
        lines = [
            wasteful_line(run, a.line) | {"speedup": a.speedup} for a in self.answers if a.line
        ]
        return {
            "next_step": self.step,
            "what_if": [answer.summary() for answer in self.of("kernel", "hardware")],
            "advice": {
                "values": self.best and self.best.values,
                "speedup": self.best and self.best.speedup,
                "diff": self.diff or None,
                "lines": lines,
                "shapes": [answer.summary() for answer in self.of("shape")],
                "agrees": self.agrees,
                "notes": self.notes,
            },
        }


def ask_what_if(kernel: str, run: Run, full: bool, count: Count) -> Advice:
    """`run` is a finished simulation of `kernel`, of every SM if `full`."""
    trials, knobs, diagnosis = Trials(kernel, run, full, count), Knobs(kernel, run), diagnose(run)
    search = Search(knobs, trials)
    losses = search.tried[UNCHANGED].losses
    _, trials.expected = _faster_gpus(trials, losses)
    winner, of_kernel = search.find_best(), {}
    for change in search.worth_listing():
        values = {name: dict(change)[name] for name in knobs.now if name in dict(change)}
        answer = _answer(
            run, spell_call("", values).strip(), "kernel", values, search.tried[change]
        )
        # It may not have been vetted itself, but a part of it has failed.
        if answer.speedup is None or search.time_us(change) < float("inf"):
            of_kernel[change] = replace(answer, vetted=search.passed.get(change))
    best = of_kernel[winner] if winner else None

    of_hardware, results = try_hardware(trials, losses)
    agrees, agreement = judge_verdict(run, diagnosis.bottleneck or "", losses, results)
    answers = [*of_kernel.values(), *of_hardware, *try_mending(trials), *_try_shapes(trials)]
    answers.sort(key=lambda answer: (-(answer.speedup or 0), answer is not best))
    notes = [agreement, _searched(search)]
    is_cut = len(results) < len(hardware.changes_for(run, losses))
    if is_cut or search.built == search.budget < MAX_VARIANTS:
        notes.append(
            f"Each simulation takes {len(run.spans):,} operations. The changes to the kernel may "
            f"take {MAX_OPERATIONS:,} in all, and so may those to the hardware. To try more, use a "
            "smaller shape, or --full."
        )
    if any(result.speedup < 1 - hardware.NOISE for result in results):
        notes.append(
            "Faster hardware can come out a little slower. It changes which loads meet in L2 and "
            "which SM ends last, so read such a row as no gain."
        )
    diff = knobs.diff({name: int(value) for name, value in best.values.items()}) if best else ""
    step = _step(run, diagnosis, answers, best)
    if error := search.vetting.own_error:
        step = f"mend the fault that `warpsight check` finds in the unchanged kernel: {error}"
    return Advice(answers, best, diff, step, agrees, notes)


def _faster_gpus(
    trials: Trials, losses: hardware.Losses
) -> tuple[list[hardware.Hardware], list[Variant]]:
    """A variant for each change, and last the one that the tensor core's rate is held against."""
    run = trials.run
    changes, steady = hardware.changes_for(run, losses), hardware.steady_clock(run)
    changes = hardware.likeliest(changes, losses, trials.affordable(len(changes)))
    variants = [
        Variant(settings=change.settings(run) | (steady if change is hardware.TENSOR_RATE else {}))
        for change in changes
    ]
    return changes, variants + [Variant(settings=steady)] * (hardware.TENSOR_RATE in changes)


def try_hardware(
    trials: Trials, losses: hardware.Losses
) -> tuple[list[Answer], list[hardware.Result]]:
    changes, variants = _faster_gpus(trials, losses)
    run, found = trials.run, trials.simulate(variants)
    answers, results = [], []
    for change, trial in zip(changes, found, strict=False):
        outcome, held = trial.outcome, found[-1].outcome.time_us
        if change is hardware.TENSOR_RATE and outcome.time_us and held and run.time_us:
            drift = run.time_us / held
            time_us, tflops = outcome.time_us * drift, (outcome.tflops or 0) / drift
            trial = replace(trial, outcome=replace(outcome, time_us=time_us, tflops=tflops))
        answers.append(_answer(run, change.name, "hardware", change.settings(run), trial))
        results.append(hardware.Result(change, answers[-1].speedup or 1, trial.losses))
    return answers, results


def judge_verdict(
    run: Run, bottleneck: str, losses: hardware.Losses, results: list[hardware.Result]
) -> tuple[bool, str]:
    """As `hardware.agreement`, and it names the changes that the budget has left out."""
    agrees, words = hardware.agreement(bottleneck, losses, results)
    tried = [result.change for result in results]
    if left := [f'"{c.name}"' for c in hardware.changes_for(run, losses) if c not in tried]:
        words += f" That is of the changes for the largest losses. Not tried: {listed(left)}."
    return agrees, words


def try_mending(trials: Trials) -> list[Answer]:
    """Each wasteful line by itself, as if it were coalesced and free of bank conflicts."""
    run = trials.run
    lines = wasteful_lines(run)[:MAX_LINES]
    found = trials.simulate([Variant(mended=line.sites) for line in lines])
    answers = []
    for line, trial in zip(lines, found, strict=True):
        how = "coalesced" if line.fault == "uncoalesced" else "without conflicts"
        answer = _answer(run, f"{run.where(line.sites[0])} {how}", "line", {}, trial)
        answers.append(replace(answer, line=line))
    return answers


def _try_shapes(trials: Trials) -> list[Answer]:
    run, waves = trials.run, waves_of(trials.run)
    shapes = filling_shapes(run, waves) if waves and not waves.is_full else []
    sizes = [{shape.name: shape.value} for shape in shapes]
    outcomes = (trial.outcome for trial in trials.simulate([Variant(size) for size in sizes]))
    return [
        Answer(spell_call("", size).strip(), "shape", size, outcome, outcome.tflops / run.tflops)
        for size, outcome in zip(sizes, outcomes, strict=True)
        if outcome.tflops and run.tflops
    ]


def _answer(
    run: Run,
    name: str,
    of: Literal["kernel", "hardware", "line"],
    values: Mapping[str, float],
    trial: Trial,
) -> Answer:
    time_us = trial.outcome.time_us
    speedup = run.time_us / time_us if run.time_us and time_us else None
    return Answer(name, of, values, trial.outcome, speedup)


def _searched(search: Search) -> str:
    if not search.knobs.now:
        return "The kernel has no parameter or constant to tune."
    variants = counted(search.built, "variant")
    if search.built >= search.budget:
        return f"The search stopped at its budget of {variants}. Ask again after the change."
    return f"The search tried {variants} of the kernel, and its budget is {search.budget}."


def _step(run: Run, diagnosis: Diagnosis, answers: list[Answer], best: Answer | None) -> str:
    """The largest gain that the user can have, or else the verdict's own step."""
    steps = []
    if best:
        times = f"{microseconds(run)} to {three_digits(best.outcome.time_us or 0)}"
        gain = f"Simulated, that is {best.speedup:.2f}× as fast, from {times}."
        steps.append((best.speedup or 0, f"set {best.name}. {gain} {best.vetted}"))
    worthy = [answer for answer in answers if (answer.speedup or 0) >= WORTH_A_REWRITE]
    if mended := next((answer for answer in worthy if answer.line), None):
        assert mended.line
        gain = f"Simulated as if that were done, it is {mended.speedup:.2f}× as fast."
        steps.append((mended.speedup or 0, f"{mending(run, mended.line)} {gain}"))
    if steps:
        first, *second = (text for _, text in sorted(steps, reverse=True))
        return " Or ".join([first, *second])
    if shape := next((answer for answer in worthy if answer.of == "shape"), None):
        return (
            f"choose a shape that fills the last wave, if you can. Simulated, {shape.name} does "
            f"{shape.speedup:.2f}× the FLOPs a second."
        )
    step = next_step(run, diagnosis) or ""
    if any(answer.line and step == mending(run, answer.line) for answer in answers):
        step = "do not expect much from mending any one line: simulated, none gains 3%."
    gpu = next(answer for answer in answers if answer.of == "hardware")
    if (gpu.speedup or 0) < WORTH_IT:
        return step
    return f'{step} For scale, a GPU with "{gpu.name}" would be {gpu.speedup:.2f}× as fast.'
