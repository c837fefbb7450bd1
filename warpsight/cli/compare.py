"""`warpsight compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from warpsight.cli import options
from warpsight.jobs.replay import replay
from warpsight.kernels.catalogue import find_entry
from warpsight.kernels.recordings import open_run, shipped_names, shipped_run
from warpsight.progress import showing_progress
from warpsight.sim.analysis.compare.comparison import compare_runs
from warpsight.sim.analysis.compare.text import as_text
from warpsight.sim.errors import InputError


def command(
    run: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN", help="A run file, a trace or a shipped run. With none, list the last."
        ),
    ] = None,
    other: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN | KERNEL]", help="A second run, or the kernel that the first is of."
        ),
    ] = None,
    pairs: options.Pairs = None,
    gpu: options.Gpu = None,
    launch: options.LaunchNumber = None,
    as_json: options.Json = False,
) -> None:
    """Compare two runs, or a measured run with its simulation."""
    if run is None:
        _list_shipped(as_json)
        return
    first = open_run(run, launch)
    if other and "=" in other and not Path(other).exists():
        pairs = [other, *(pairs or [])]
        other = None
    if other and not _names_kernel(other):
        if pairs or gpu:
            raise InputError(f"{other} is a finished run, so it takes no parameters or --gpu.")
        second = open_run(other, launch)
    else:
        with showing_progress() as progress:
            second = replay(first, other, options.parse_params(pairs), gpu, progress)
    comparison = compare_runs(first, second)
    print(json.dumps(comparison.summary(), indent=2) if as_json else as_text(comparison))


def _names_kernel(text: str) -> bool:
    is_code = bool(find_entry(text)) or text.endswith(".py")
    return is_code or (":" in text and not Path(text).exists())


def _list_shipped(as_json: bool) -> None:
    names = shipped_names()
    if as_json:
        print(json.dumps({"runs": names}, indent=2))
        return
    print("Name a run file, a trace, or one of the runs that come with Warpsight:")
    for name in names:
        print(f"  {name:<{max(map(len, names))}}  {shipped_run(name).origin}")
