"""The table of commands: one module a command."""

from importlib.metadata import version
from typing import Annotated

import typer

from warpsight.cli import (
    app,
    calibrate,
    catalogue,
    check,
    compare,
    measure,
    render,
    run,
    show,
    simulate,
    sweep,
    verify,
)
from warpsight.sim.analysis.reports.text import WIDTH

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": WIDTH},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"warpsight {version('warpsight')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Run a TIRx or Triton kernel on a simulated B200 or H100.

    Is its result right (verify)? Can it hang or race (check)? Why is it no faster (simulate)?
    """


cli.command("list")(catalogue.command)
cli.command("simulate")(simulate.command)
cli.command("check")(check.command)
cli.command("verify")(verify.command)
cli.command("run", context_settings=run.SETTINGS)(run.command)
cli.command("sweep")(sweep.command)
cli.command("measure")(measure.command)
cli.command("show")(show.command)
cli.command("compare")(compare.command)
cli.command("calibrate")(calibrate.command)
cli.command("render")(render.command)
cli.command("app")(app.command)
