"""From what other profilers record, named ranges of each warp's time, to a measured Run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from warpsight.sim.errors import InputError
from warpsight.sim.formats.integrity import LONGEST
from warpsight.sim.ir.program import Site
from warpsight.sim.run import Origin, Run
from warpsight.sim.tables import COLUMNS, NONE, Action, Cause, Table

Small = Annotated[int, Meta(ge=0, lt=2**16)]  # the number of an SM or of a warp
MAX_BLOCKS = 2**31
WAIT_WORDS = {"wait", "waits", "waiting", "acquire"}
NO_RANGES = "no ranges"  # the role of warps that the kernel does not annotate
LAUNCHES_LISTED = 8


class NamedRange(NamedTuple):
    start: int
    end: int
    name: str


@dataclass
class WarpTrace:
    sm: int
    ranges: list[NamedRange] = field(default_factory=list)
    life: tuple[int, ...] = ()  # its start and end, if the tool records them

    @property
    def extent(self) -> tuple[int, int]:
        times = [*self.life, *(time for each in self.ranges for time in each[:2])]
        return min(times), max(times)


Warps = dict[tuple[int, int], WarpTrace]  # by block, and number in the CTA


def choose_launch(kernels: Sequence[str], launch: int | None, name: str) -> int:
    """`kernels` has the name of each launch's kernel, and `name` is the file's."""
    if not kernels:
        raise InputError(f"{name} holds no launch. Was the kernel built with its ranges on?")
    if launch is None and len(kernels) == 1:
        return 0
    if launch is not None and 0 <= launch < len(kernels):
        return launch
    listed = [f"{number}: {kernel[:60]!r}" for number, kernel in enumerate(kernels)]
    if len(listed) > LAUNCHES_LISTED:
        listed[LAUNCHES_LISTED - 1 : -1] = ["…"]
    problem = f"holds {len(kernels):,} launches" if launch is None else f"has no launch {launch}"
    raise InputError(f"{name} {problem}. Choose with --launch N from {', '.join(listed)}.")


def run_of_ranges(kernel: str, method: str, warps: Warps, name: str) -> Run:
    """A Run with no totals. Its times are in the trace's own unit, from its first event."""
    every = [each for warp in warps.values() for each in warp.ranges]
    if not every:
        raise InputError(f"{name} has no ranges in this launch, so there is nothing to show.")
    if backwards := next((each for each in every if each.end < each.start), None):
        raise InputError(f"{name} is damaged: a range {backwards.name!r} ends before it starts.")
    if max(warps)[0] >= MAX_BLOCKS:
        raise InputError(f"{name} is damaged: it has a CTA numbered {max(warps)[0]:,}.")
    warps = dict(sorted(warps.items()))
    sites = {label: site for site, label in enumerate(sorted({each.name for each in every}))}
    role_names = _role_names(list(warps.values()))
    run = Run(
        kernel=kernel,
        origin=Origin("measured", "GPU not named", method),
        roles=list(dict.fromkeys(role_names)),
        sites={site: Site("", 0, label) for label, site in sites.items()},
        notes=[
            "Where ranges nest, the time belongs to the innermost. Roles are named after their "
            "ranges. Only a range with 'wait' or 'acquire' in its name counts as waiting."
        ],
    )
    extents = np.array([warp.extent for warp in warps.values()])
    zero = int(extents.min())
    if int(extents.max()) - zero > LONGEST:
        raise InputError(f"{name} is damaged: the events of this launch lie hours apart.")
    blocks, first_warps, ctas = np.unique([b for b, _ in warps], True, True)
    start, end = (extents - zero).T
    roles = [run.roles.index(role) for role in role_names]
    indices = [index for _, index in warps]
    run.warps = _table("warps", cta=ctas, index=indices, role=roles, start=start, end=end)
    places = {
        "block": blocks,
        "sm": np.array([warp.sm for warp in warps.values()])[first_warps],
        "start": np.minimum.reduceat(start, first_warps),
        "end": np.maximum.reduceat(end, first_warps),
    }
    run.ctas = _table("ctas", **places)
    run.blocks = _table("blocks", **places, cta=np.arange(len(blocks)))
    run.spans = _spans(list(warps.values()), sites, zero)
    return run


def _table(table: str, **columns: Table | list[int]) -> Table:
    rows = np.full(len(columns["start"]), NONE).astype(COLUMNS[table])
    for column, values in columns.items():
        rows[column] = values
    return rows


def _spans(warps: list[WarpTrace], sites: dict[str, int], zero: int) -> Table:
    """A range's first piece is a RANGE. Where it goes on after an inner one, that is COMPUTE."""
    pieces = [
        (number, sites[piece.name], piece.start - zero, piece.end - zero, resumed)
        for number, warp in enumerate(warps)
        for piece, resumed in _innermost(warp.ranges)
    ]
    warp, site, start, end, goes_on = np.array(pieces).T
    waits = np.array([bool(WAIT_WORDS & {w.lower() for w in _words(label)}) for label in sites])
    spans = _table("spans", warp=warp, site=site, start=start, end=end)
    spans["action"] = np.where(goes_on, Action.COMPUTE, Action.RANGE)
    spans["cause"] = np.where(waits[site], Cause.UNKNOWN, Cause.BUSY)
    return spans


def _innermost(ranges: list[NamedRange]) -> Iterator[tuple[NamedRange, bool]]:
    """Pieces that do not overlap: each moment goes to the open range that began last."""
    ordered = sorted(ranges, key=lambda each: (each.start, -each.end, each.name))
    opened: list[tuple[NamedRange, bool]] = []  # each with whether it has had a piece
    for each, following in zip(ordered, [*ordered[1:], None], strict=False):
        now, until = each.start, following.start if following else np.inf
        if each.end == now:  # too short for the tool's clock, but it did happen
            yield each, False
        opened.append((each, False))
        while opened and now < until:
            inner, resumed = opened.pop()
            if (end := int(min(inner.end, until))) > now:
                yield NamedRange(now, end, inner.name), resumed
                now = end
            if inner.end > now:
                opened.append((inner, True))


def _words(label: str) -> list[str]:
    return re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])", label) or [label]


def _role_names(warps: list[WarpTrace]) -> list[str]:
    """For each warp, the words that its ranges begin with: "epi" for epi_tile and epi_store."""
    names = [frozenset(each.name for each in warp.ranges) for warp in warps]
    common = frozenset.intersection(*filter(None, names))  # these tell no warp from another
    spent: dict[frozenset[str], Counter[str]] = {}
    for own, warp in zip(names, warps, strict=True):
        times = spent.setdefault(own, Counter())
        for each in warp.ranges:
            if each.name not in common:
                times[each.name] += each.end - each.start

    def role(times: Counter[str]) -> str:
        if not times:
            return "other warps" if len(spent) > 1 else "warps"
        longest = _words(max(sorted(times), key=times.__getitem__))
        family = [words for words in map(_words, times) if words[0] == longest[0]]
        shared = takewhile(lambda words: len(set(words)) == 1, zip(*family, strict=False))
        return " ".join(words[0] for words in shared)

    roles = {own: role(times) if own else NO_RANGES for own, times in spent.items()}
    return [roles[own] for own in names]
