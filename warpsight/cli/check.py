"""`warpsight check`."""

import json
import textwrap

import msgspec
import typer

from warpsight.cli import options
from warpsight.jobs.prepare import prepare
from warpsight.progress import showing_progress
from warpsight.sim.analysis.reports.text import WIDTH, finding_lines, printable
from warpsight.sim.analysis.wording import counted
from warpsight.sim.run import Run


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
    report = {field: getattr(run, field) for field in ("kernel", "params", "findings", "notes")}
    print(json.dumps(msgspec.to_builtins(report), indent=2) if as_json else _as_text(run))
    if run.failed:
        raise typer.Exit(1)


def _as_text(run: Run) -> str:
    errors = sum(finding.severity == "error" for finding in run.findings)
    verdict = f"{counted(errors, 'error')}, {counted(len(run.findings) - errors, 'warning')}"
    sections = [
        [f"{run.title}  [{run.origin}]"],
        *map(finding_lines, run.findings),
        [line for note in run.notes for line in textwrap.wrap(note, WIDTH)],
        [f"{verdict}." if run.findings else "No fault found."],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))
