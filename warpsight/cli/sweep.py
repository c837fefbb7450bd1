"""`warpsight sweep`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from msgspec.structs import replace

from warpsight.cli import options
from warpsight.cli.output import check_destinations
from warpsight.cli.tables import csv_text, table_text
from warpsight.jobs.sweep import Configuration, SweepOutcome, grid, sweep
from warpsight.progress import counting
from warpsight.sim.analysis.reports.text import printable
from warpsight.sim.errors import InputError
from warpsight.sim.formats.atomic import replacing
from warpsight.sim.launch import Param
from warpsight.sim.params import spell_value

Results = Sequence[tuple[Configuration, SweepOutcome]]


def command(
    kernel: options.Kernel,
    pairs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=V1,V2]...", help="The values of the kernel's parameters."),
    ] = None,
    gpu: options.Gpu = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="PARAM=V1,V2", help="A GPU parameter's values. Repeatable."),
    ] = None,
    csv: Annotated[Path | None, typer.Option("--csv", help="Write the table to this file.")] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Simulate on the workers of this Dask scheduler."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Simulate every combination of some values, in parallel."""
    check_destinations(csv)
    if cluster is not None and not cluster.strip():
        raise InputError("--cluster needs the scheduler's address, such as tcp://HOST:8786.")
    configurations = grid(options.parse_lists(pairs), options.parse_lists(settings))
    with counting("Simulating") as count:
        outcomes = sweep(kernel, configurations, gpu, False, count, cluster)
    origin = next((outcome.origin for outcome in outcomes if outcome.origin), None)
    if origin is None:  # nothing could even start, so the call itself is wrong
        errors = list(dict.fromkeys(outcome.error for outcome in outcomes))
        others = f" The other configurations fail too, in {len(errors) - 1} other ways."
        raise InputError(f"{errors[0]}{others * (len(errors) > 1)}")

    results = list(zip(configurations, outcomes, strict=True))
    if as_json:
        runs = [{"params": c.params, "settings": c.settings, **o.figures()} for c, o in results]
        report = {"kernel": kernel, "origin": msgspec.to_builtins(origin), "runs": runs}
        print(json.dumps(report, indent=2))
    else:
        labels = [[str(value) for value in _values(each)] for each in configurations]
        print(printable(f"{kernel}  [{replace(origin, settings={})}]"))  # the rows have those
        print(table_text(_names(configurations[0]), labels, outcomes))
    if csv:  # last, so that a full disk does not cost the table too
        with replacing(csv) as file:
            file.write(csv_text(_csv_rows(results)).encode(errors="replace"))
    if all(outcome.error for outcome in outcomes):
        raise typer.Exit(1)


def _names(configuration: Configuration) -> list[str]:
    return [*configuration.params, *configuration.settings]


def _values(configuration: Configuration) -> list[Param]:
    values = *configuration.params.values(), *configuration.settings.values()
    return [spell_value(value) if isinstance(value, bool) else value for value in values]


def _csv_rows(results: Results) -> list[list[object]]:
    first, outcome = results[0]
    rows: list[list[object]] = [[*_names(first), *outcome.figures(), "origin"]]
    for configuration, outcome in results:
        origin = outcome.origin and f"{outcome.origin.kind} {outcome.origin.device}"
        rows.append([*_values(configuration), *outcome.figures().values(), origin])
    return rows
