"""`warpsight verify`."""

import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from warpsight.cli import options
from warpsight.cli.output import check_destinations
from warpsight.progress import showing_progress
from warpsight.sim.analysis.reports.findings import findings_summary, findings_text


def command(
    kernel: options.Kernel,
    pairs: options.Pairs = None,
    gpu: options.Gpu = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Which random inputs to draw.")] = 0,
    output: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """Compute a kernel's result, and say whether it is right."""
    from warpsight.jobs.verify import verify  # not every command should pay for loading it

    check_destinations(output)
    params = options.parse_params(pairs)
    # A kernel's own code runs in this process, and what it prints is not part of the report.
    with showing_progress() as progress, redirect_stdout(sys.stderr):
        run = verify(kernel, params, gpu, seed, progress)
    print(json.dumps(findings_summary(run), indent=2) if as_json else findings_text(run))
    if output:
        run.save(output)
    if run.failed:
        raise typer.Exit(1)
