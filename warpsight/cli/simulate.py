"""`warpsight simulate`."""

from typing import Annotated

import typer

from warpsight.cli import options
from warpsight.cli.output import check_destinations, deliver, refuse_page_as_run
from warpsight.cli.tables import what_if_text
from warpsight.jobs.checked import checked_run
from warpsight.jobs.kept_runs import prepare
from warpsight.jobs.what_if import ask_what_if
from warpsight.progress import counting, showing_progress


def command(
    kernel: options.Kernel,
    pairs: options.Pairs = None,
    gpu: options.Gpu = None,
    settings: options.Settings = None,
    full: Annotated[bool, typer.Option("--full", help="Simulate every SM.")] = False,
    warm: Annotated[
        bool, typer.Option("--warm", help="Time launches in a row, with no flush of L2.")
    ] = False,
    what_if: Annotated[
        bool, typer.Option("--what-if", help="Try changes, and recommend the best.")
    ] = False,
    output: options.Output = None,
    perfetto: options.Perfetto = None,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Give a kernel's time, and say why it is no faster."""
    refuse_page_as_run(output)
    check_destinations(output, perfetto, html)
    params, changes = options.parse_params(pairs), options.parse_params(settings)
    if warm:
        changes["l2_warm"] = 1
    with showing_progress() as progress:
        job = prepare(kernel, params, gpu, changes, progress)
        if full:
            progress("Simulating every SM")
        # A page is read by people who did not run `check`, so it must not hide a fault.
        run = checked_run(job, full) if html else job.simulate(full)
    if not what_if or run.failed:
        hint = "" if run.failed else "--what-if simulates changes, and says what each would gain."
        return deliver(run, as_json, output, perfetto, None, hint, html)
    with counting("What if") as count:
        advice = ask_what_if(kernel, run, full, count)
    extra = advice.summary(run)
    return deliver(run, as_json, output, perfetto, extra, what_if_text(run, advice), html)
