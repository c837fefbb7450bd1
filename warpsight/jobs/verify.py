"""Is the result right? Run a kernel on seeded inputs, and compare with its reference."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from warpsight.jobs.build import Progress
from warpsight.jobs.counting import now_and_then
from warpsight.jobs.lookup import look_up, without_launch
from warpsight.jobs.prepare import DEFAULT_GPU, GpuChoice, Job, shown_params
from warpsight.jobs.workloads import only_launch
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.upstream.answers import with_reference
from warpsight.sim.analysis.wording import listed
from warpsight.sim.errors import InputError, unknown
from warpsight.sim.frontends.arrays import checked_arrays
from warpsight.sim.gpu import REFERENCE_GPU, GpuFile, load_gpu
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.passes.timing import for_timing
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Launch
from warpsight.sim.results import blank_run
from warpsight.sim.run import ErrorMap, Finding, Run, Verification
from warpsight.sim.simulation import require_instructions
from warpsight.sim.values.execution import Executable, require_computable
from warpsight.sim.values.explanation import Output
from warpsight.sim.values.observation import STEERED, observing, replaying

if TYPE_CHECKING:
    from warpsight.kernels.trial_inputs import Inputs

NOT_CHECKED = "Hangs and races are not looked for."


def verify(
    kernel: Any,
    params: Mapping[str, Any],
    gpu: GpuChoice = None,
    seed: int = 0,
    progress: Progress = lambda _: None,
) -> Run:
    """`check`'s Run, with what the values showed among its findings and in its `verification`."""
    if type(seed) is not int or not 0 <= seed < 2**63:
        raise InputError(f"The seed must be a whole number from 0, not {seed!r}.")
    progress("Building the kernel")
    name, params, launch, decoded, chip = build_for_values(kernel, params, gpu)
    require_instructions(decoded, chip, name)
    run, replayer = blank_run(decoded, chip, name, params), None
    try:
        timed = for_timing(decoded, checked_arrays(launch.arrays, decoded.tensors))
    except InputError as refusal:  # data steers it, so its values must come first
        run.notes.append(f"{NOT_CHECKED} {refusal}")
        replayer = replaying(decoded)
    else:
        require_computable(timed, chip)
        progress("Looking for hangs and races")
        run = _checked(run, timed, chip)

    from warpsight.kernels.trial_inputs import Inputs  # it loads torch

    executable = Executable(observing(decoded) if replayer else decoded)
    outputs = _outputs(launch, decoded)
    inputs = Inputs(launch, decoded.tensors, list(launch.outputs) or _only_written(decoded))
    errors: list[float] = []
    for kind in inputs.kinds:
        inputs.draw(kind, seed)
        count = now_and_then(progress, f"Computing the values for {kind}")
        execution = executable.run(inputs.memory, chip, count, traces=True)
        findings: list[Finding] = []
        maps: list[ErrorMap] = []
        if execution.fault:  # `check` has said it better, if it has said it
            findings += [] if run.failed else [execution.fault]
            break
        for each in outputs:
            output = Output(decoded, execution.provenance, each)
            findings += _judge(output, inputs, launch, errors, maps)
        if is_wrong := any(found.severity == "error" for found in findings):
            break
    if replayer and not execution.fault:
        run.notes[-1] = STEERED
        run = _checked(run, replace(replayer, observed=execution.observed), chip)
    is_wrong = bool(execution.fault) or is_wrong
    status = "wrong" if is_wrong else "right" if launch.reference else "unchecked"
    error = max(errors) if errors and all(map(math.isfinite, errors)) else None
    tried = list(inputs.kinds)[: list(inputs.kinds).index(kind) + 1]
    run.notes.append(f"Values are computed on the CPU for {listed(tried)}, with seed {seed}.")
    told = {_headline(found) for found in findings}  # both see an output that nobody writes
    findings[:0] = (found for found in run.findings if _headline(found) not in told)
    run.findings = sorted(findings, key=lambda found: found.severity)
    sites = {site for each in maps for row in each.site for site in row} & decoded.sites.keys()
    return replace(
        run,
        verification=Verification(status, error, inputs.problem.tolerance, seed, maps),  # type: ignore[arg-type]
        sites={site: decoded.sites[site] for site in sites} | run.sites,
        sources=decoded.sources | run.sources,
    )


def _checked(blank: Run, timed: Program, gpu: GpuFile) -> Run:
    try:
        run = Job(blank.kernel, blank.params, timed, gpu).check()
    except InputError as refusal:
        return replace(blank, notes=[*blank.notes, f"{NOT_CHECKED} {refusal}"])
    return replace(run, notes=list(dict.fromkeys([*run.notes, *blank.notes])))


def _headline(finding: Finding) -> str:
    return finding.message.partition(", ")[0]


def build_for_values(
    kernel: Any, params: Mapping[str, Any], gpu: GpuChoice
) -> tuple[str, dict[str, Any], Launch, Program, GpuFile]:
    """In this process, because a reference is Python that must run beside the tensors."""
    from warpsight.sim.frontends.tirx.names import watching_allocations  # these load tvm
    from warpsight.sim.frontends.tirx.tracer import decode
    from warpsight.standin.capture import as_launch, load_launch

    if isinstance(kernel, str):
        small = CATALOGUE[kernel].small if kernel in CATALOGUE else {}
        request = look_up(kernel, {**small, **params})
        name, shown = request.name, {**request.params, **params}
        asked = gpu or request.gpu
    else:
        name, shown, asked = getattr(kernel, "__name__", "kernel"), dict(params), gpu
    chip = asked if isinstance(asked, GpuFile) else load_gpu(asked or DEFAULT_GPU)
    with watching_allocations() as buffer_names:
        if isinstance(kernel, str):
            launch = only_launch(
                load_launch(request.target, request.params, chip.arch), request.launch
            )
            launch = with_reference(kernel, launch)
        else:
            own, number = without_launch(params)
            launch = only_launch(as_launch(kernel, own, name, chip.arch), number)
    decoded = decode(launch, chip.arch, buffer_names)
    if not asked and decoded.arch:
        chip = load_gpu(REFERENCE_GPU[decoded.arch])
    return name, shown_params(shown), launch, decoded, chip


def _outputs(launch: Launch, decoded: Program) -> list[str]:
    if stray := [name for name in launch.outputs if name not in decoded.tensors]:
        raise unknown("tensor in Launch.outputs:", stray[0], decoded.tensors)
    if launch.reference and not launch.outputs:
        raise InputError("A Launch with a reference must name the tensors it writes in `outputs`.")
    pointers = Pointers(decoded.body, list(decoded.tensors))
    return list(launch.outputs) or pointers.names_of(pointers.written(decoded.maps))


def _only_written(decoded: Program) -> list[str]:
    """A tensor that the kernel also reads must start with numbers, and not with poison."""
    pointers = Pointers(decoded.body, list(decoded.tensors))
    return pointers.names_of(pointers.written(decoded.maps) & ~pointers.read(decoded.maps))


def _judge(
    output: Output, inputs: "Inputs", launch: Launch, errors: list[float], maps: list[ErrorMap]
) -> Iterator[Finding]:
    name, is_nan = output.name, inputs.is_nan(output.name)
    if is_nan.shape != output.shape:  # a type that torch lacks, held as bytes
        return
    if launch.reference:
        error, each, wrong, first = inputs.compare(name)
        errors.append(error)
        headline = f"wrong: {first}."
        missing = (wrong & output.unwritten).any()
    else:
        wrong, headline = is_nan, "NaN."
        each = np.where(is_nan, np.nan, 0).astype(np.float32)
        missing = (
            name in inputs.problem.outputs and name not in launch.arrays and output.unwritten.any()
        )
    maps.append(output.error_map(each, wrong))
    if missing:  # where no output is named, the kernel may never have meant to fill this one
        yield output.never_written("error" if launch.outputs else "warning")
    if (wrong := wrong & ~output.unwritten).any():
        counts = f"{int(wrong.sum()):,} of the {wrong.size:,} elements of {name} are"
        yield output.wrong(wrong, is_nan & wrong, f"{counts} {headline}")
    elif not launch.reference and (poison := output.poison_read()):
        yield poison
