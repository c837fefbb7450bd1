"""`warpsight check`."""

import json

import typer

from warpsight.cli import options
from warpsight.jobs.prepare import prepare
from warpsight.progress import showing_progress
from warpsight.sim.analysis.reports.findings import findings_summary, findings_text


def command(
    kernel: options.Kernel,
    pairs: options.Pairs = None,
    gpu: options.Gpu = None,
    as_json: options.Json = False,
) -> None:
    """Find hangs, races, and wrong use of barriers, fences and memory."""
    params = options.parse_params(pairs)
    with showing_progress() as progress:
        run = prepare(kernel, params, gpu, None, progress).check()
    print(json.dumps(findings_summary(run), indent=2) if as_json else findings_text(run))
    if run.failed:
        raise typer.Exit(1)
