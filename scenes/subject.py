"""What a scene is about: a Run, and the kernel to simulate again where a scene needs a contrast."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from warpsight.jobs.build import Progress
from warpsight.jobs.lookup import names_run
from warpsight.jobs.prepare import Job, prepare
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.recordings import open_run
from warpsight.scenes.script import Script
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.state.tiling import tiling
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param
from warpsight.sim.run import Run
from warpsight.sim.tables import Action


@dataclass(frozen=True)
class Subject:
    run: Run
    kernel: str | None = None  # None for a run file of a user's kernel: a file cannot name code
    progress: Progress | None = None
    say: Script = field(default_factory=Script)  # the scene's words

    def variant(self, **changes: Param) -> Job:
        """The same kernel on the same GPU, with some parameters changed."""
        assert self.kernel
        return self.other(self.kernel, **self.run.params | changes)

    def other(self, kernel: str, /, **params: Param) -> Job:
        """Another kernel on the same GPU."""
        return prepare(kernel, params, self.run.gpu, progress=self.progress)


def open_subject(
    name: str,
    params: Mapping[str, Param],
    *,
    gpu: str | None = None,
    code: str | None = None,
    launch: int | None = None,
    progress: Progress | None = None,
) -> Subject:
    """`name` is a kernel or a run. `code` names the kernel of a run that the catalogue lacks."""
    if not names_run(name):
        if code:
            raise InputError(f"Expected name=value with no spaces, not {code!r}.")
        if launch is not None:
            raise InputError(f"--launch goes with a trace, and {name} is a kernel.")
        return Subject(prepare(name, params, gpu, progress=progress).simulate(), name, progress)
    if params or gpu:
        raise InputError(f"{name} is a finished run, so it takes no parameters or --gpu.")
    run = open_run(name, launch)
    return Subject(run, code or (run.kernel if run.kernel in CATALOGUE else None), progress)


def is_finished_simulation(run: Run) -> bool:
    whole = run.gpu and run.cycles and run.time_us and len(run.spans) and len(run.blocks)
    return bool(run.origin.kind == "simulated" and whole and not run.failed)


def leading_sm(run: Run) -> int:
    """The first SM whose own warps issue an MMA, or failing that, the first."""
    warps = run.spans["warp"][run.spans["action"] == Action.MMA]
    return int(run.ctas["sm"][run.warps["cta"][warps].min() if len(warps) else 0])


def attention_length(run: Run) -> int | None:
    """The keys that each query meets, if the run is one of attention."""
    if not is_finished_simulation(run) or gemm_of(run):
        return None
    sheets = tiling(run, [sm_state(run, leading_sm(run))]).sheets
    return next((sheet.columns for sheet in sheets if sheet.ruled), None)


class Gemm(NamedTuple):
    m: int
    n: int
    k: int
    dtype: str


def gemm_of(run: Run) -> Gemm | None:
    """The problem, if the kernel's tensors are two operands and their product."""
    tensors = list(run.tensors.values())
    match [tensor.shape for tensor in tensors]:
        case [(m, k), other, (rows, n)] if rows == m and other in ((n, k), (k, n)):
            return Gemm(m, n, k, tensors[0].dtype)
    return None
