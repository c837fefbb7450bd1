"""What `import warpsight` offers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any

from warpsight.jobs.prepare import GpuChoice, prepare
from warpsight.jobs.replay import replay
from warpsight.kernels.recordings import open_run
from warpsight.progress import counting_if_slow, showing_progress
from warpsight.sim.analysis.compare.comparison import compare_runs
from warpsight.sim.analysis.compare.result import Comparison
from warpsight.sim.engine.context import Branches, never
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.run import Run

if TYPE_CHECKING:
    from warpsight.standin.virtual import VirtualGpu


def simulate(
    kernel: Any,
    gpu: GpuChoice = None,
    *,
    full: bool = False,
    settings: Mapping[str, float] | None = None,
    branches: Branches = never,
    **params: Any,
) -> Run:
    """Simulate a kernel. A fault such as a deadlock is in `Run.findings`; bad input raises.

    `kernel` is a catalogue name, "file.py:name", "package.module:name", a PrimFunc, a TIRx-lite
    kernel, a Launch, or a function that returns one. `params` are its arguments.
    `gpu` is "b200", "h100", "h200" or a TOML file; by default the chip that the kernel needs.
    `settings` changes GPU parameters, and `full` simulates every SM.
    `branches(block, warp, site, occurrence)` decides the conditions on tensor data.
    """
    with showing_progress() as progress:
        job = prepare(kernel, params, gpu, settings, progress)
    return job.simulate(full, branches)


def check(kernel: Any, gpu: GpuChoice = None, **params: Any) -> Run:
    """Look for hangs, races and misuse of barriers, fences and memory. See `simulate` for `kernel`.

    The Run holds the clusters that were checked, and no time. `Run.findings` lists the faults,
    `Run.failed` says if one is an error, and `Run.notes` say what was covered.
    """
    with showing_progress() as progress:
        job = prepare(kernel, params, gpu, None, progress)
    return job.check()


def verify(kernel: Any, gpu: GpuChoice = None, *, seed: int = 0, **params: Any) -> Run:
    """Compute the kernel's result on seeded inputs, compare it with its reference, and `check` it.

    `Run.verification.status` is "right", "wrong" or "unchecked", and `Run.findings` say why.
    """
    from warpsight.jobs import verify as job  # not every caller should pay for loading it

    with showing_progress() as progress:
        return job.verify(kernel, params, gpu, seed, progress)


def load(path: str | PathLike[str], launch: int | None = None) -> Run:
    """Open a run file, an IKET or Proton trace, or a shipped run by its name.

    `launch` chooses among a trace's launches, from 0.
    """
    return open_run(path, launch)


def compare(
    first: Run | str | PathLike[str],
    second: Run | str | PathLike[str] | None = None,
    *,
    kernel: Any = None,
    gpu: GpuChoice = None,
    **params: Any,
) -> Comparison:
    """Hold two runs against each other, or a measured one against its own simulation.

    A run is a Run, or anything that `load` opens. With no `second`, the recorded kernel is rebuilt
    if the catalogue has it. Any other is given as `kernel`, which is as for `simulate`.
    The result prints as a report, and `summary()` is the object of `compare --json`.
    """
    if second is not None and (kernel is not None or gpu or params):
        raise InputError("A second run is finished, so it takes no kernel, gpu or parameters.")
    ours = first if isinstance(first, Run) else load(first)
    if second is not None:
        return compare_runs(ours, second if isinstance(second, Run) else load(second))
    with showing_progress() as progress:
        return compare_runs(ours, replay(ours, kernel, params, gpu, progress))


@contextmanager
def virtual_gpu(gpu: GpuChoice = None, *, values: bool = True) -> Iterator["VirtualGpu"]:
    """In this block, "cuda" tensors and `tvm.compile` work with no GPU, as under `warpsight run`.

    `runs` of the result holds a Run for each distinct launch. A launch that hangs or leaves its
    tensors raises KernelError. `values=False` is `--no-values`.
    """
    from warpsight.standin.virtual import VirtualGpu  # this loads tvm and torch

    chip = gpu if gpu is None or isinstance(gpu, GpuFile) else load_gpu(gpu)
    virtual = VirtualGpu(chip, values, counting_if_slow)
    with virtual.running():
        yield virtual
