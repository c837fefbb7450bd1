"""Simulating many configurations of one kernel at once."""

import itertools
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from warpsight.jobs import builder
from warpsight.jobs.cluster import ClusterLost, connected, on_cluster
from warpsight.jobs.parallel import in_threads
from warpsight.jobs.prepare import GpuChoice, Job, prepare
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.wording import kind_and_place
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.launch import Param, Tensor
from warpsight.sim.run import Origin, Run

Count = Callable[[int, int], object]  # is told the configurations done, and their total
Jobs = Mapping[int, Callable[[], Job]]  # what prepares each configuration, by its number
Outcomes = Generator[tuple[int, "SweepOutcome"], None, None]
MAX_CONFIGURATIONS = 10_000
MAX_PROGRAMS = 256  # that are held here at once, on their way to a cluster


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
    cluster: str | None = None,
) -> list[SweepOutcome]:
    """An outcome for each configuration, in their order. One that fails does not stop the rest.

    `cluster` is the address of a Dask scheduler, whose workers then do the simulating.
    """
    # A worker may not have the user's GPU file, so it gets what that holds.
    chip = gpu if gpu is None or isinstance(gpu, GpuFile) else load_gpu(gpu)
    jobs = {
        number: partial(prepare, kernel, each.params, chip, each.settings)
        for number, each in enumerate(configurations)
    }
    # Configurations that differ only in the GPU share a build, so the first of each goes ahead.
    firsts = {repr(each.params): i for i, each in reversed(list(enumerate(configurations)))}
    ahead = set(firsts.values())
    rounds = [
        {i: job for i, job in jobs.items() if (i in ahead) == early} for early in (True, False)
    ]
    if cluster is None:
        results = _here(rounds, full)
    else:
        results = _on_cluster(cluster, rounds, full, builds_there=kernel in CATALOGUE)
    outcomes: dict[int, SweepOutcome] = {}
    count(0, len(jobs))
    try:
        with closing(results):
            for number, outcome in results:
                outcomes[number] = outcome
                count(len(outcomes), len(jobs))
    except ClusterLost as error:  # keep what it did
        outcomes = dict.fromkeys(jobs, SweepOutcome(error=str(error))) | outcomes
    return [outcomes[number] for number in jobs]


def _here(rounds: Sequence[Jobs], full: bool) -> Outcomes:
    for jobs in rounds:
        yield from in_threads({i: partial(_attempt, job, full) for i, job in jobs.items()})


def _on_cluster(address: str, rounds: Sequence[Jobs], full: bool, builds_there: bool) -> Outcomes:
    """The user's own kernel is built here, where its files are, and only its Programs travel."""
    with connected(address) as client:
        for jobs in rounds:
            numbers, size = list(jobs), MAX_CONFIGURATIONS if builds_there else MAX_PROGRAMS
            for start in range(0, len(numbers), size):
                some = {i: jobs[i] for i in numbers[start : start + size]}
                if not builds_there:
                    some = dict(in_threads({i: partial(_made, job) for i, job in some.items()}))
                tasks = {i: partial(_attempt, job, full) for i, job in some.items()}
                yield from on_cluster(client, tasks)


def _made(make: Callable[[], Job]) -> Callable[[], Job]:
    """A function that gives or raises what `make` did, and needs no files to do so."""
    try:
        return partial(_give, make())
    except InputError as error:
        return partial(_give, error)


def _give(job: Job | InputError) -> Job:
    if isinstance(job, InputError):
        raise job
    return job


def _attempt(make: Callable[[], Job], full: bool) -> SweepOutcome:
    try:
        job = make()
        return builder.call(partial(_simulate, job, full), f"Simulating {job.name}", [__name__])
    except InputError as error:
        return SweepOutcome(error=" ".join(str(error).split()))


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
