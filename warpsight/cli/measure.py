"""`warpsight measure`: check and time a kernel on a GPU, here or elsewhere."""

import json
import shlex
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from warpsight.cli.options import Json, Kernel, Pairs, local_arch, parse_lists
from warpsight.cli.output import check_destinations
from warpsight.jobs.build import Progress, with_tvm
from warpsight.jobs.lookup import Request, look_up
from warpsight.jobs.sweep import grid
from warpsight.jobs.workloads import only_launch
from warpsight.kernels.hardware.runner.batch import (
    EVENTS,
    LAUNCH_SECONDS,
    Options,
    TrialResult,
    run_bundle,
)
from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.sim.analysis.reports.text import as_text
from warpsight.sim.errors import InputError
from warpsight.sim.formats.runfile import load
from warpsight.sim.frontends.tirx.target import notes_of
from warpsight.sim.gpu import load_gpu
from warpsight.sim.params import spell_call


def command(
    kernel: Kernel,
    pairs: Pairs = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Save the run here: a folder, if there are several."),
    ] = None,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Add to this bundle, for a GPU elsewhere. Runs nothing."),
    ] = None,
    gpu: Annotated[
        str | None,
        typer.Option(help="The bundle's chip: b200, h100, h200. Default: what the kernel needs."),
    ] = None,
    check_only: Annotated[
        bool, typer.Option("--check-only", help="Check the result, and time nothing.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=0.1, help="Seconds after which a launch counts as hung.")
    ] = LAUNCH_SECONDS,
    timeline: Annotated[bool, typer.Option(help="Record a timeline, with probes.")] = True,
    events: Annotated[int, typer.Option(help="How many a warp's probe buffer must hold.")] = EVENTS,
    as_json: Json = False,
) -> None:
    """Check, time and record a kernel on a real GPU. NAME=A,B tries each value."""
    requests = [look_up(kernel, each.params) for each in grid(parse_lists(pairs), {})]
    if bundle and (output or check_only or timeout != LAUNCH_SECONDS or events != EVENTS):
        raise InputError(
            "--bundle runs nothing. The bundle takes --out, --check-only, --timeout and --events."
        )
    if gpu and not bundle:
        raise InputError("--gpu goes with --bundle. Without that, this machine's GPU is used.")
    if output and check_only:
        raise InputError("--check-only makes no run to save. Leave out -o.")
    several = len(requests) > 1
    if not several:
        check_destinations(output)
    if bundle:
        names = _build(bundle, requests, load_gpu(gpu).arch if gpu else None, timeline)
        how = f"Copy {bundle} to the GPU machine and run: python {shlex.quote(str(bundle))}"
        print(json.dumps({"bundle": str(bundle), "added": list(names)}) if as_json else how)
        return

    with tempfile.TemporaryDirectory(prefix="warpsight-") as scratch:
        folder = Path(scratch, "bundle")
        out = output if output and several else Path(scratch, "results")
        reports, status, run = [], 0, None
        try:
            titles = _build(folder, requests, local_arch(), timeline and not check_only)
            for result in run_bundle(folder, Options(out, timeout, check_only, events)):
                status = max(status, result.status)
                if result.status == Unfit.status and not several:
                    raise InputError(result.message)
                if result.run_file and not several:
                    run = load(result.run_file)
                if as_json:
                    reports.append(_as_object(titles[result.name], result))
                else:
                    print(_as_text(titles[result.name], result, several), flush=True)
        except Unfit as error:
            raise InputError(str(error)) from error
    if as_json:
        print(json.dumps({"runs": reports} if several else reports[0]))
    if run and output:  # last, so that a full disk does not cost the report too
        run.save(output)
    raise typer.Exit(status)


def _build(
    bundle: Path, requests: list[Request], arch: str | None, timeline: bool
) -> dict[str, str]:
    """Returns each configuration as it is typed, by its name in the bundle."""
    titles = {}
    for request in requests:
        title = spell_call(request.name, request.params)
        typer.echo(f"Compiling {title}", err=True)
        work = partial(_compile, bundle, request, arch, timeline)
        name, notes = with_tvm(work, f"Compiling {title}")
        for note in notes:
            typer.echo(note, err=True)
        titles[name] = title
    return titles


def _compile(
    bundle: Path, request: Request, arch: str | None, timeline: bool, _: Progress
) -> tuple[str, list[str]]:
    """In the builder. Returns the configuration's name in the bundle, and the build's notes."""
    from warpsight.kernels.hardware.bundle import add_to_bundle
    from warpsight.sim.frontends.tirx.names import watching_allocations
    from warpsight.standin.capture import load_launch

    with watching_allocations() as names:
        launch = only_launch(load_launch(request.target, request.params, arch), request.launch)
    added = add_to_bundle(bundle, launch, request.name, request.params, arch, timeline, names)
    return added.name, notes_of(launch)


def _as_text(title: str, result: TrialResult, brief: bool) -> str:
    """A line or two, or else the whole report."""
    if result.run_file is None:
        return f"{'FAILED ' if result.status else ''}{title}\n  {result.message}"
    run = load(result.run_file)
    if brief:
        return f"{title}  [{run.origin}]\n  {result.message}"
    return as_text(run)


def _as_object(title: str, result: TrialResult) -> dict[str, object]:
    report: dict[str, object] = {"status": result.status, "message": result.message}
    if result.run_file is None:
        return {"configuration": title, **report, "time_us": None, "cycles": None}
    run = load(result.run_file)
    measurement = msgspec.to_builtins(run.measurement)
    return {"configuration": title, **report, **run.summary(), "measurement": measurement}
