"""Arguments that several commands take, and how their text becomes values."""

from pathlib import Path
from typing import Annotated

import typer

from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param
from warpsight.sim.params import parse_value

Kernel = Annotated[
    str,
    typer.Argument(
        metavar="KERNEL", help="A name from `list`, path/to/file.py[:name] or package.module:name."
    ),
]
Pairs = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="The kernel's parameters.")
]
Gpu = Annotated[
    str | None,
    typer.Option(
        "--gpu", help="b200, h100, h200 or FILE.toml. Default: the chip that the kernel needs."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PARAM=VALUE", help="Change a GPU parameter. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
LaunchNumber = Annotated[
    int | None, typer.Option("--launch", metavar="N", help="Which of a trace's launches, from 0.")
]
Output = Annotated[Path | None, typer.Option("-o", "--output", help="Save the run to this file.")]
Html = Annotated[
    Path | None, typer.Option(help="Save one page with the player, which works with no network.")
]
Perfetto = Annotated[Path | None, typer.Option(help="Write a trace for ui.perfetto.dev.")]


def _split_pairs(pairs: list[str] | None) -> dict[str, str]:
    """["M=4096", ...] as {"M": "4096", ...}."""
    texts: dict[str, str] = {}
    for pair in pairs or []:
        name, _, text = pair.partition("=")
        if not name or not text:
            raise InputError(f"Expected name=value with no spaces, not {pair!r}.")
        if name in texts:
            raise InputError(f"{name} is given twice.")
        texts[name] = text
    return texts


def parse_params(pairs: list[str] | None) -> dict[str, Param]:
    return {name: parse_value(text) for name, text in _split_pairs(pairs).items()}


def parse_lists(pairs: list[str] | None) -> dict[str, list[Param]]:
    """["stages=2,3", ...] as {"stages": [2, 3], ...}."""
    lists = {}
    for name, text in _split_pairs(pairs).items():
        if "" in (texts := text.split(",")):
            raise InputError(f"{name}={text} has an empty value. Write it as {name}=1,2,3.")
        lists[name] = [parse_value(each) for each in dict.fromkeys(texts)]
    return lists


def local_arch() -> str:
    """Of this machine's GPU, for the commands that take --bundle in its place."""
    from warpsight.kernels.hardware.runner import card  # it loads torch

    try:
        return card.local_arch()
    except Unfit as error:
        raise InputError(f"{error} Use --bundle DIR for a GPU on another machine.") from error
