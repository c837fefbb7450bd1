"""Simulating many configurations of one kernel at once."""

import itertools
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any

from warpsight.jobs.prepare import GpuChoice, prepare
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.wording import kind_and_place
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param, Tensor
from warpsight.sim.run import Origin, Run

Count = Callable[[int, int], object]  # is told the configurations done, and their total
MAX_CONFIGURATIONS = 10_000
MAX_WORKERS = 8  # a build can hold torch and tvm, which is most of a gigabyte
IDLE_SECONDS = 15  # after which a worker exits, so that none lingers behind the app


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
    from joblib import delayed  # not every command should pay for loading it

    # Configurations that differ only in the GPU share a build, so the first of each goes ahead.
    firsts = {repr(each.params): i for i, each in reversed(list(enumerate(configurations)))}
    rounds = sorted(firsts.values()), sorted({*range(len(configurations))} - {*firsts.values()})
    outcomes: dict[int, SweepOutcome] = {}
    count(0, len(configurations))
    with _workers(len(configurations)) as parallel:
        for numbers in filter(None, rounds):
            tasks = (delayed(_attempt)(i, kernel, configurations[i], gpu, full) for i in numbers)
            with _ctrl_c_held_back():
                results = parallel(tasks)  # starts the workers
            for number, outcome in results:
                outcomes[number] = outcome
                count(len(outcomes), len(configurations))
    return [outcomes[number] for number in range(len(configurations))]


@contextmanager
def _workers(tasks: int) -> Iterator[Any]:
    from joblib import Parallel, cpu_count

    workers = max(min(cpu_count(), MAX_WORKERS, tasks), 1)
    try:
        with Parallel(
            workers, return_as="generator_unordered", batch_size=1, idle_worker_timeout=IDLE_SECONDS
        ) as parallel:
            yield parallel
    except BrokenExecutor as error:
        raise InputError(
            "A simulating process was killed, most likely for lack of memory. Use a smaller shape."
        ) from error
    except (KeyboardInterrupt, SystemExit):
        _let_queues_close()
        raise


def _let_queues_close() -> None:
    """A thread of joblib's frees their semaphores. If we exit in its midst, it warns of a leak."""
    for thread in threading.enumerate():
        if thread.name == "QueueFeederThread":
            thread.join(timeout=2)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Processes started here never get it, so none prints a traceback. joblib ends them."""
    resource_tracker.ensure_running()  # starting it would let the signal through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _attempt(
    number: int, kernel: str, configuration: Configuration, gpu: GpuChoice, full: bool
) -> tuple[int, SweepOutcome]:
    try:
        run = prepare(kernel, configuration.params, gpu, configuration.settings).simulate(full)
    except InputError as error:
        return number, SweepOutcome(error=str(error))
    return number, outcome_of(run)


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
