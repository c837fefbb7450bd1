"""`warpsight check`."""

import json
from typing import Annotated

import typer

from warpsight.cli import options
from warpsight.cli.output import check_destinations
from warpsight.jobs.prepare import prepare
from warpsight.progress import showing_progress
from warpsight.sim.analysis.reports.findings import findings_summary, findings_text


def command(
    kernel: options.Kernel,
    pairs: options.Pairs = None,
    gpu: options.Gpu = None,
    as_json: options.Json = False,
    full: Annotated[bool, typer.Option("--full", help="Check every CTA, to its end.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Let a warning fail too.")] = False,
    output: options.Output = None,
) -> None:
    """Find hangs, races, and misuse of barriers and memory."""
    check_destinations(output)
    params = options.parse_params(pairs)
    with showing_progress() as progress:
        run = prepare(kernel, params, gpu, None, progress).check(full)
    print(json.dumps(findings_summary(run), indent=2) if as_json else findings_text(run))
    if output:
        run.save(output)
    if run.failed or (strict and run.findings):
        raise typer.Exit(1)
