"""Simulating many configurations of one kernel at once."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from warpsight.jobs import builder
from warpsight.jobs.parallel import in_threads
from warpsight.jobs.prepare import GpuChoice, Job, prepare
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.wording import kind_and_place
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param, Tensor
from warpsight.sim.run import Origin, Run

Count = Callable[[int, int], object]  # is told the configurations done, and their total
MAX_CONFIGURATIONS = 10_000


@dataclass(frozen=True)
class Configuration:
    params: Mapping[str, Param]  # the kernel's
    settings: Mapping[str, Param]  # the GPU's


@dataclass(frozen=True)
class SweepOutcome:
    """A run's figures without its tables, or else why there are none."""

    origin: Origin | None = None  # None if it was refused before it ran
    time_us: float | None = None
    cycles: int | None = None
    tflops: float | None = None
    tensor_utilization: float | None = None
    bottleneck: str | None = None
    error: str | None = None
    # These tell whether two configurations are the same problem, and whether the same kernel.
    tensors: Mapping[str, Tensor] | None = None
    shared_bytes: int | None = None

    def figures(self) -> dict[str, object]:
        keys = ("time_us", "cycles", "tflops", "tensor_utilization", "bottleneck", "error")
        return {key: getattr(self, key) for key in keys}


def grid(
    params: Mapping[str, Sequence[Param]], settings: Mapping[str, Sequence[Param]]
) -> list[Configuration]:
    """Every combination of the values, with the last name changing fastest."""
    combinations = itertools.product(*params.values(), *settings.values())
    chosen = list(itertools.islice(combinations, MAX_CONFIGURATIONS + 1))
    if len(chosen) > MAX_CONFIGURATIONS:
        raise InputError(f"That is over {MAX_CONFIGURATIONS:,} configurations. List fewer values.")
    return [
        Configuration(
            dict(zip(params, values, strict=False)),
            dict(zip(settings, values[len(params) :], strict=True)),
        )
        for values in chosen
    ]


def sweep(
    kernel: str,
    configurations: Sequence[Configuration],
    gpu: GpuChoice,
    full: bool,
    count: Count,
) -> list[SweepOutcome]:
    """An outcome for each configuration, in their order. One that fails does not stop the rest."""
    # Configurations that differ only in the GPU share a build, so the first of each goes ahead.
    firsts = {repr(each.params): i for i, each in reversed(list(enumerate(configurations)))}
    rounds = sorted(firsts.values()), sorted({*range(len(configurations))} - {*firsts.values()})
    outcomes: dict[int, SweepOutcome] = {}
    count(0, len(configurations))
    for numbers in filter(None, rounds):
        tasks = {i: partial(_attempt, kernel, configurations[i], gpu, full) for i in numbers}
        with closing(in_threads(tasks)) as results:
            for number, outcome in results:
                outcomes[number] = outcome
                count(len(outcomes), len(configurations))
    return [outcomes[number] for number in range(len(configurations))]


def _attempt(kernel: str, configuration: Configuration, gpu: GpuChoice, full: bool) -> SweepOutcome:
    try:
        job = prepare(kernel, configuration.params, gpu, configuration.settings)
        return builder.call(partial(_simulate, job, full), f"Simulating {job.name}", [__name__])
    except InputError as error:
        return SweepOutcome(error=str(error))


def _simulate(job: Job, full: bool, _: builder.Progress) -> SweepOutcome:
    return outcome_of(job.simulate(full))


def outcome_of(run: Run) -> SweepOutcome:
    for finding in run.findings:
        if finding.severity == "error":
            error = f"{kind_and_place(finding)}: {' '.join(finding.message.split())}"
            return SweepOutcome(run.origin, error=error)
    figures = run.time_us, run.cycles, run.tflops, run.tensor_utilization
    limit = diagnose(run).bottleneck
    return SweepOutcome(
        run.origin, *figures, limit, tensors=run.tensors, shared_bytes=run.shared_bytes
    )
