"""What the commands that end with a Run do with it."""

import json
from collections.abc import Mapping
from pathlib import Path

import typer

from warpsight.sim.analysis.reports.findings import findings_text
from warpsight.sim.analysis.reports.text import as_text
from warpsight.sim.errors import InputError
from warpsight.sim.formats.atomic import replacing
from warpsight.sim.run import Run


def check_destinations(*paths: Path | None) -> None:
    """Refuse a place that cannot be written before the work is done, not after."""
    for path in filter(None, paths):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
        if not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")


def refuse_page_as_run(output: Path | None) -> None:
    if output and output.suffix.lower() in (".html", ".htm"):
        raise InputError(
            f"-o writes a run file, which a browser cannot open. For a page, use --html {output}."
        )


def deliver(
    run: Run,
    as_json: bool,
    output: Path | None,
    perfetto: Path | None,
    more_keys: Mapping[str, object] | None = None,
    more_text: str = "",
    html: Path | None = None,
) -> None:
    """Write the files, print the report, and exit with 1 if the kernel has a fault."""
    try:
        if output:
            run.save(output)
        if perfetto:
            from warpsight.sim.formats.perfetto import write_perfetto  # protobuf is slow to load

            write_perfetto(run, perfetto)
        if html:
            from warpsight.viz.player.run_page import run_page

            with replacing(html) as file:
                file.write(run_page(run).html())
    finally:  # a full disk should not cost the report too
        if as_json:
            print(json.dumps({**run.summary(), **(more_keys or {})}, indent=2))
        else:
            report = findings_text(run) if run.verification else as_text(run)
            print(f"{report}\n\n{more_text}".rstrip())
    if run.failed:
        raise typer.Exit(1)
