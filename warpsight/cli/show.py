"""`warpsight show`."""

from typing import Annotated

import typer

import warpsight
from warpsight.cli import options
from warpsight.cli.output import check_destinations, deliver


def command(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN", help="A run file, an IKET or Proton trace, or a shipped run."
        ),
    ],
    launch: options.LaunchNumber = None,
    perfetto: options.Perfetto = None,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Report on a saved or imported run."""
    check_destinations(perfetto, html)
    deliver(warpsight.load(run, launch), as_json, None, perfetto, html=html)
