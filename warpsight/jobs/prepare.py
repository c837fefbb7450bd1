"""From anything that names a kernel to its Program, and the GPU to run it on."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from warpsight.jobs.build import Progress, build
from warpsight.jobs.lookup import look_up, without_launch
from warpsight.jobs.workloads import check_workload, one_of, simulate_workload
from warpsight.sim.engine.context import Branches, never
from warpsight.sim.frontends.arrays import is_array
from warpsight.sim.gpu import REFERENCE_GPU, GpuFile, load_gpu
from warpsight.sim.hardware.l2_history import in_turn
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param
from warpsight.sim.run import Run

DEFAULT_GPU = "b200"
GpuChoice = str | PathLike[str] | GpuFile | None


@dataclass(frozen=True)
class Job:
    """All that a simulation needs."""

    name: str
    params: dict[str, Param]
    program: Program
    gpu: GpuFile

    @property
    def first_launch(self) -> Program:
        """With what it finds in L2, for a caller that simulates it in a way of its own."""
        return next(in_turn([self.program, *self.program.then], self.gpu))

    def simulate(self, full: bool = False, branches: Branches = never) -> Run:
        return simulate_workload(self.program, self.gpu, self.name, self.params, full, branches)

    def check(self, full: bool = False) -> Run:
        return check_workload(self.program, self.gpu, self.name, self.params, full)


def prepare(
    kernel: Any,
    params: Mapping[str, Any],
    gpu: GpuChoice = None,
    settings: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> Job:
    """A kernel given by name is built in a child process and cached. An object is traced here."""
    request = look_up(kernel, params) if isinstance(kernel, str) else None
    asked = gpu or (request and request.gpu)
    chip = asked if isinstance(asked, GpuFile) else load_gpu(asked or DEFAULT_GPU)
    if asked:
        chip.with_values(settings or {})  # refuse a bad one before the slow part
    if request:
        # An array is shown as the user gave it, and not as the copy that is built from.
        name, params = (
            request.name,
            {**request.params, **{k: v for k, v in params.items() if is_array(v)}},
        )
        program = build(request.target, request.params, chip.arch, progress)
        if request.launch is not None:
            program, params["launch"] = one_of(program, request.launch), request.launch
    else:
        own, launch = without_launch(params)
        name, program = _trace_object(kernel, own, chip.arch)
        if launch is not None:
            program = one_of(program, launch)
    if not asked and program.arch:
        chip = load_gpu(REFERENCE_GPU[program.arch])
    return Job(name, shown_params(params), program, chip.with_values(settings or {}))


def shown_params(params: Mapping[str, Any]) -> dict[str, Param]:
    return {key: _shown(value) for key, value in params.items()}


def _shown(value: Any) -> Param:
    if isinstance(value, np.ndarray):
        return f"array{list(value.shape)}"
    return value if isinstance(value, Param) else str(value) if is_array(value) else repr(value)


def _trace_object(kernel: Any, params: Mapping[str, Any], arch: str) -> tuple[str, Program]:
    from warpsight.sim.frontends.tirx.names import watching_allocations  # these load tvm
    from warpsight.sim.frontends.tirx.target import name_of
    from warpsight.sim.frontends.tirx.tracer import trace
    from warpsight.standin.capture import as_launch

    with watching_allocations() as buffer_names:
        launch = as_launch(kernel, params, getattr(kernel, "__name__", "the kernel"), arch)
    name = getattr(kernel, "__name__", None) or name_of(launch.kernel)
    return str(name), trace(launch, arch, buffer_names)
