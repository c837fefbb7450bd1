"""Simulating variants of a run, for a what-if."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import msgspec

from warpsight.jobs import builder
from warpsight.jobs.parallel import in_threads
from warpsight.jobs.prepare import Job, prepare
from warpsight.jobs.sweep import Count, SweepOutcome, outcome_of
from warpsight.sim.analysis.stalls.diagnosis import diagnose, time_by_loss
from warpsight.sim.analysis.stalls.rings import Room, room_for_stages
from warpsight.sim.engine.context import never
from warpsight.sim.engine.events import no_cycle_collection
from warpsight.sim.engine.faults import NeedsData
from warpsight.sim.errors import InputError
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param
from warpsight.sim.run import Run
from warpsight.sim.sampling.prepass import Prepass, run_prepass
from warpsight.sim.simulation import simulate_program

T = TypeVar("T")
MODULES = __name__, "numpy.ma"  # NumPy loads that at its first `unique`, as every fork would
# For the changes to the kernel, and again for those to the hardware: a minute or two of CPU time.
MAX_OPERATIONS = 6_000_000


@dataclass(frozen=True)
class Variant:
    """What differs from the run."""

    params: Mapping[str, Param] = field(default_factory=dict)
    settings: Mapping[str, float] = field(default_factory=dict)  # of the GPU
    mended: tuple[int, ...] = ()  # as a Program's


@dataclass(frozen=True)
class Trial:
    outcome: SweepOutcome
    flops: int = 0  # issued to the tensor cores
    useful_flops: int | None = None
    room: Room | None = None
    losses: Mapping[str, float] = field(default_factory=dict)  # in µs


@dataclass
class Trials:
    """`run` is a finished simulation of `kernel`, of every SM if `full`."""

    kernel: str
    run: Run
    full: bool
    count: Count  # its total grows as the search goes on
    done: int = 0
    # Variants that will be asked for later. A core that would be idle simulates them meanwhile.
    expected: list[Variant] = field(default_factory=list)
    _early: dict[str, Trial] = field(default_factory=dict)  # by the variant's repr

    def affordable(self, wanted: int) -> int:
        """How many of `wanted` simulations fit into the budget, which `full` lifts."""
        fitting = max(MAX_OPERATIONS // max(len(self.run.spans), 1), 1)
        return wanted if self.full else min(wanted, fitting)

    def job(self, variant: Variant) -> Job:
        params = {**self.run.params, **variant.params}
        job = prepare(self.kernel, params, self.run.gpu, variant.settings)
        # Sites are numbered within a launch, and the run's are those of the longest.
        programs = [
            msgspec.structs.replace(each, mended=variant.mended * (each.sites == self.run.sites))
            for each in (job.program, *job.program.then)
        ]
        return replace(job, program=msgspec.structs.replace(programs[0], then=programs[1:]))

    def simulate(self, variants: Sequence[Variant]) -> list[Trial]:
        """One that fails does not stop the rest."""
        self.expected = [variant for variant in self.expected if variant not in variants]
        return self.at_once([partial(self._attempt, variant) for variant in variants])

    def at_once(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        results: dict[int, T] = {}
        total, queue = self.done + len(tasks), dict[int | str, Callable[[], Any]](enumerate(tasks))
        queue |= {repr(variant): partial(self._attempt, variant) for variant in self.expected}
        with closing(in_threads(queue)) as ended:
            while len(results) < len(tasks):
                key, result = next(ended)
                if isinstance(key, str):
                    self._early[key] = result
                else:
                    results[key], self.done = result, self.done + 1
                    self.count(self.done, total)
        return [results[number] for number in range(len(tasks))]

    @cached_property
    def _prepass(self) -> Prepass | None:
        """Of the unchanged kernel. It can be most of a simulation, and no GPU changes it."""
        job = self.job(Variant())
        return builder.call(partial(_prepass_of, job.program), f"Simulating {job.name}", MODULES)

    def _attempt(self, variant: Variant) -> Trial:
        if early := self._early.get(repr(variant)):
            return early
        try:
            job = self.job(variant)
            work = partial(_simulate, job, self.full, None if variant.params else self._prepass)
            return builder.call(work, f"Simulating {job.name}", MODULES)
        except InputError as error:
            return Trial(SweepOutcome(error=str(error)))


def _prepass_of(program: Program, _: builder.Progress) -> Prepass | None:
    with suppress(NeedsData), no_cycle_collection():
        return None if program.then else run_prepass(program, never)
    return None


def _simulate(job: Job, full: bool, prepass: Prepass | None, _: builder.Progress) -> Trial:
    if not prepass:
        return trial_of(job.simulate(full))
    run = simulate_program(job.first_launch, job.gpu, job.name, job.params, full, prepass=prepass)
    return trial_of(run)


def trial_of(run: Run) -> Trial:
    outcome = outcome_of(run)
    if outcome.error:
        return Trial(outcome)
    losses = time_by_loss(run, diagnose(run).breakdown)
    return Trial(outcome, run.flops or 0, run.useful_flops, room_for_stages(run), losses)
