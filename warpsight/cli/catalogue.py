"""`warpsight list`."""

import json
import textwrap
from typing import Annotated

import typer

from warpsight.cli import options
from warpsight.kernels.catalogue import CATALOGUE, find_entry, unknown_kernel
from warpsight.kernels.entry import Entry
from warpsight.kernels.upstream.registry import labels, registry
from warpsight.sim.analysis.reports.text import WIDTH

Name = Annotated[
    str | None, typer.Argument(metavar="[KERNEL]", help="Show only this one, with its configs.")
]


def command(name: Name = None, as_json: options.Json = False) -> None:
    """List the kernels that can be named, with their parameters."""
    entries, more = list(CATALOGUE.values()), {"tirx_kernels": list(registry())}
    if name is not None:
        if not (entry := find_entry(name)):
            raise unknown_kernel(name)
        entries, more = [entry], {"configs": labels(name)}
    if as_json:
        kernels = [
            {"name": e.name, "summary": e.summary, "gpu": e.gpu, "params": dict(e.defaults)}
            for e in entries
        ]
        print(json.dumps({"kernels": kernels, **more}, indent=2))
        return
    _print_entries(entries)
    if name is None:
        print("\nFrom tirx-kernels, with config=LABEL. `warpsight list KERNEL` gives the labels.")
        print(textwrap.fill("  ".join(registry()), WIDTH))
    elif others := more["configs"][1:]:
        print("\nIts other configs:", *others, sep="\n  ")


def _print_entries(entries: list[Entry]) -> None:
    indent = " " * (min(max(len(entry.name) for entry in entries), WIDTH // 3) + 2)
    for entry in entries:
        spelt = (
            "auto" if value is None else str(value).lower() for value in entry.defaults.values()
        )
        defaults = " ".join(map("{}={}".format, entry.defaults, spelt))
        first = f"{entry.name}  ".ljust(len(indent))
        for text, start in ((f"{entry.summary} ({entry.gpu})", first), (defaults, indent)):
            print(textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=indent))
