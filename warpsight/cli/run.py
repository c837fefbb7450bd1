"""`warpsight run`."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from warpsight.cli import options
from warpsight.cli.output import check_destinations
from warpsight.progress import counting_if_slow
from warpsight.sim.errors import InputError
from warpsight.sim.formats.atomic import replacing
from warpsight.sim.frontends.languages import NO_TRITON, lacks_triton, refuse_other_language
from warpsight.sim.frontends.tirx.frames import remember_frame_sources
from warpsight.sim.gpu import load_gpu
from warpsight.sim.run import Run
from warpsight.standin.report import launches_as_text
from warpsight.standin.script import print_failure, run_as_main

# Whatever follows the script is the script's own, even if it looks like one of our options.
SETTINGS = {"allow_interspersed_args": False}


def command(
    script: Annotated[str, typer.Argument(metavar="SCRIPT.py", help="Or, with -m, a module.")],
    args: Annotated[
        list[str] | None, typer.Argument(metavar="[ARG]...", help="The script's own arguments.")
    ] = None,
    is_module: Annotated[
        bool, typer.Option("-m", help="Run a module, as `python -m` does.")
    ] = False,
    gpu: options.Gpu = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="DIR", help="Save each launch's run in this folder."
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Write each launch's figures here.")
    ] = None,
    no_values: Annotated[
        bool, typer.Option("--no-values", help="Time and check the launches, and compute nothing.")
    ] = False,
) -> None:
    """Run an unedited program on a virtual GPU. These options come before the script."""
    refuse_other_language(script)
    if not is_module and not Path(script).is_file():
        raise InputError(f"No such file: {script}.")
    chip = load_gpu(gpu) if gpu else None
    # Absolute, because the script may change the working directory.
    output, report = (path and path.resolve() for path in (output, report))
    if output:
        _make_folder(output)
    check_destinations(report)

    from warpsight.standin.virtual import VirtualGpu  # this loads tvm and torch

    remember_frame_sources()
    virtual = VirtualGpu(chip, not no_values, counting_if_slow)
    status, printed = 0, None
    try:
        with virtual.running():
            run_as_main(script, is_module, args or [], virtual.translator)
    except SystemExit as stop:
        status = _status_of(stop)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        status = 2
    except Exception as error:
        status = 2 if lacks_triton(error) else 1
        if status == 2:
            print(f"error: {NO_TRITON}", file=sys.stderr)
        else:
            print_failure(printed := error)

    sys.stdout.flush()
    print(f"\n{launches_as_text(virtual.launches, printed=printed)}", file=sys.stderr)
    if is_module:  # pytest swallows what is printed during a test
        print(
            "".join(f"warpsight: {said}\n" for said in virtual.notices[1:]), end="", file=sys.stderr
        )
    _save(virtual.runs, output, report)
    raise typer.Exit(status or int(any(run.failed for run in virtual.runs)))


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def _status_of(stop: SystemExit) -> int:
    """As Python has it: anything but a number is a message, and a failure."""
    if stop.code is None or isinstance(stop.code, int):
        return int(stop.code or 0)
    print(stop.code, file=sys.stderr)
    return 1


def _save(runs: list[Run], folder: Path | None, report: Path | None) -> None:
    for number, run in enumerate(runs):
        if folder:
            name = re.sub(r"\W", "_", run.kernel)
            run.save(folder / f"{number}-{name}.run")
    if report:
        with replacing(report) as file:
            file.write(json.dumps({"launches": [run.summary() for run in runs]}, indent=2).encode())
