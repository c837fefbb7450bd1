"""Timing the kernels of tirx-kernels that their data steers, such as top-k and sparse attention.

There are three ways to a Program, and the cheapest that works is taken.

1. Only the benchmark's small tensors have values. That is enough for most kernels.
2. Larger ones have values too, because the kernel's indices are computed from them.
3. The kernel's own values are computed, and timing follows the decisions that they took.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from warpsight.jobs.builder import Progress
from warpsight.jobs.counting import Count, now_and_then
from warpsight.sim.errors import InputError, SteeredByData
from warpsight.sim.frontends.tirx.names import watching_allocations
from warpsight.sim.frontends.tirx.tracer import decode, trace
from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Launch, Param
from warpsight.sim.simulation import Selection, simulate_program
from warpsight.sim.values.execution import Executable, require_computable
from warpsight.sim.values.memory import Bytes
from warpsight.sim.values.observation import observing, replaying

if TYPE_CHECKING:
    from warpsight.kernels.upstream.capture import Benchmark

REGISTRY = "warpsight.kernels.upstream.capture"
ON_VALUES = (
    "Its data steers it, so its values were computed first, on the random inputs of its "
    "benchmark. Its addresses, loop counts and branches go as they did there."
)
FLAGS = "Where its CTAs wait for each other's flags in global memory, that is timed as one load."
MAX_BYTES = 32 << 20  # of tensors. Selecting from that many values takes a few minutes
TRIAL_SPANS = 20_000  # of the first cluster, to see whether data steers it


def trace_target(
    target: str,
    params: Mapping[str, Param],
    launch: Launch,
    arch: str,
    buffer_names: Mapping[Any, str],
    progress: Progress,
) -> Program:
    """The Program to time, of a Launch that `target` gave."""
    module, _, name = target.partition(":")
    if module != REGISTRY or params.keys() != {"config"}:  # arrays replace the benchmark's inputs
        return trace(launch, arch, buffer_names)
    gpu = load_gpu("b200")
    with suppress(SteeredByData):
        return _tried(trace(launch, arch, buffer_names), gpu)

    from warpsight.kernels.upstream.capture import run_benchmark  # these load torch
    from warpsight.standin.shapes import THOROUGH

    progress("Its data steers it: making its inputs (first build only)")
    with watching_allocations() as buffer_names:
        benchmark = run_benchmark(name, str(params["config"]), THOROUGH)
    try:
        return _tried(trace(benchmark.workload, arch, buffer_names), gpu)
    except SteeredByData as error:
        reason = str(error).partition(". ")[0]
    try:
        return _on_values(benchmark, gpu, buffer_names, progress)
    except InputError as error:
        raise InputError(f"{reason}, so its values must be computed first. {error}") from error


def _tried(workload: Program, gpu: GpuFile) -> Program:
    """Raises SteeredByData where only a run shows it, as when data comes through shared memory."""
    for program in (workload, *workload.then):
        trial = Selection([0], 1, TRIAL_SPANS)
        if program.shared_arrays:  # the first cluster may wait for any other
            groups = min(gpu.whole("sm_count") // program.cluster_size, program.clusters)
            trial = Selection([*range(program.clusters)], groups, 10 * TRIAL_SPANS)
        simulate_program(replace(program, maps=[*program.maps]), gpu, only=trial)  # it adds maps
    return workload


def _on_values(
    benchmark: "Benchmark", gpu: GpuFile, buffer_names: Mapping[Any, str], progress: Progress
) -> Program:
    launches = [*benchmark.set_up, *benchmark.timed]
    size = sum(place.size for each in launches for place in each.places.values())
    if size > MAX_BYTES:
        raise InputError(
            f"Its tensors take {size / 2**20:,.0f} MB, and the limit for that is "
            f"{MAX_BYTES >> 20}. Use a smaller config."
        )
    programs = []
    for launch, places in launches:
        decoded = decode(launch, gpu.arch, buffer_names)
        for name in decoded.tensors:
            if name not in places or not benchmark.memory.can_compute_on(places[name].storage):
                raise InputError(f"The benchmark cannot make {name} without a GPU.")
        tensors = {name: place.bytes for name, place in places.items()}
        count = now_and_then(progress, f"Computing the values of {decoded.name} (first build only)")
        programs.append(follow_values(decoded, tensors, gpu, count))
    first, *later = programs[len(benchmark.set_up) :]
    return replace(first, then=later, arch=next((p.arch for p in programs if p.arch), None))


def follow_values(
    decoded: Program, tensors: Mapping[str, Bytes], gpu: GpuFile, count: Count | None = None
) -> Program:
    """Run a launch on its tensors, and give the Program that times that very run."""
    if not (replayer := replaying(decoded)):
        raise InputError("Timing cannot follow them in this kernel.")
    require_computable(replayer, gpu)
    execution = Executable(observing(decoded)).run(tensors, gpu, count)
    if fault := execution.fault:
        raise InputError(f"That stops at {fault.file}:{fault.line}. {fault.message}")
    notes = [*replayer.notes, ON_VALUES, *[FLAGS] * bool(replayer.data_branches)]
    return replace(replayer, observed=execution.observed, notes=notes)
