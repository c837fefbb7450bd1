"""What would help: simulate again with one thing changed, and rank the gains."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from warpsight.jobs.knobs import knob_steps
from warpsight.jobs.sweep import Configuration, Count, SweepOutcome, sweep
from warpsight.sim.hardware import clock
from warpsight.sim.run import Run

# What a change is called, the factor, and the GPU parameters that it scales.
HARDWARE = (
    ("load latency ÷ 2", 0.5, ("l2_latency", "hbm_latency", "hbm_spread")),
    ("load bandwidth × 2", 2, ("tma_rate", "l2_bandwidth", "hbm_bandwidth")),
    ("HBM bandwidth × 2", 2, ("hbm_bandwidth",)),
    ("shared-memory rate × 2", 2, ("shared_rate",)),
    ("ex2 rate × 2", 2, ("ex2_rate",)),
    ("tensor rate × 2", 2, ("tensor_rate",)),
)


@dataclass(frozen=True)
class Change:
    name: str
    of: Literal["kernel", "hardware"]
    values: Mapping[str, float]
    obstacle: str | None = None


@dataclass(frozen=True)
class Answer:
    change: Change
    outcome: SweepOutcome
    speedup: float | None  # the run's time over this one's

    def summary(self) -> dict[str, object]:
        change = {"change": self.change.name, "of": self.change.of, "values": self.change.values}
        return {**change, "speedup": self.speedup, **self.outcome.figures()}


def ask_what_if(kernel: str, run: Run, full: bool, count: Count) -> list[Answer]:
    """The largest gain first, and last the changes that cannot be made.

    `run` is a finished simulation of `kernel`, of every SM if `full`.
    """
    changes = [*_kernel_changes(kernel, run), *_hardware_changes(run)]
    possible = [change for change in changes if not change.obstacle]
    configurations = [
        Configuration({**run.params, **change.values}, {})
        if change.of == "kernel"
        else Configuration(run.params, change.values)
        for change in possible
    ]
    outcomes = sweep(kernel, configurations, run.gpu, full, count)
    answers = [
        _answer(run, change, outcome)
        for change, outcome in zip(possible, outcomes, strict=True)
        if change.of == "hardware" or _is_an_alternative(run, change, outcome)
    ]
    answers += [Answer(c, SweepOutcome(error=c.obstacle), None) for c in changes if c.obstacle]
    return sorted(answers, key=lambda answer: -(answer.speedup or 0))


def _kernel_changes(kernel: str, run: Run) -> Iterator[Change]:
    for step in knob_steps(kernel, run):
        yield Change(f"{step.name}={step.value}", "kernel", {step.name: step.value}, step.obstacle)


def _hardware_changes(run: Run) -> Iterator[Change]:
    assert run.gpu
    for name, factor, parameters in HARDWARE:
        if run.flops or "tensor_rate" not in parameters:
            yield Change(name, "hardware", {each: run.gpu[each] * factor for each in parameters})


def _answer(run: Run, change: Change, outcome: SweepOutcome) -> Answer:
    assert run.gpu and run.time_us and run.clock_mhz
    if not (outcome.time_us and outcome.cycles):
        return Answer(change, outcome, None)
    time_us = outcome.time_us
    if "tensor_rate" in change.values:
        # The same FLOPs at half the utilisation draw no less power, so the clock must not rise.
        time_us = clock.time_us(run.gpu, outcome.cycles, run.clock_mhz)
        tflops = (outcome.tflops or 0) * outcome.time_us / time_us
        outcome = replace(outcome, time_us=time_us, tflops=tflops)
    return Answer(change, outcome, run.time_us / time_us)


def _is_an_alternative(run: Run, change: Change, outcome: SweepOutcome) -> bool:
    """Not if it is another problem, or the very value that the kernel had chosen by itself."""
    if outcome.error:
        return True
    left_open = any(run.params.get(name, 0) is None for name in change.values)
    same = (outcome.cycles, outcome.shared_bytes) == (run.cycles, run.shared_bytes)
    return outcome.tensors == run.tensors and not (left_open and same)
