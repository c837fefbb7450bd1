"""The GEMM ladder's tables as HTML: all nine steps, and the changes of one."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from warpsight.kernels.blackwell import ENTRIES
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.wording import three_digits
from warpsight.sim.teaching.ladder import Rung
from warpsight.sim.teaching.ladder_steps import Gain
from warpsight.viz.app import bars
from warpsight.viz.palette import BREAKDOWN_KEY, PALETTE, by_colour
from warpsight.viz.player.markup import tag

HEADINGS = ["", "What it adds", "Where the cycles go", ">µs", ">Tensor use", ">Speed-up"]
HEADINGS += ["Split by its changes"]
METHOD = (
    "All times are simulated, on a B200. A speed-up compares the work done in a given time, so the "
    "small problems of steps 1 and 2 count too."
)
FIRST = (
    "Every later step takes this path. Threads copy a tile of A and one of B into shared memory, "
    "the tensor core multiplies them into TMEM, and each thread stores one row of the result."
)
SPLIT = (
    "Each change is added to those above it, and their speed-ups multiply to the step's. What one "
    "gains can depend on the others, so it is also tried alone on step {before}, where a kernel "
    "for that exists."
)


class Row(NamedTuple):
    rung: Rung
    gains: list[Gain]

    @property
    def speed_up(self) -> float:
        return math.prod(gain.speed_up for gain in self.gains)


def ladder_html(rows: dict[int, Row], chosen: int) -> str:
    """`rows` are those that have been simulated so far, by step."""
    key = "".join(
        f"<span>{_paint(colour, '')}{name}</span>" for colour, name in BREAKDOWN_KEY.items()
    )
    table = bars.table("ws-ladder", HEADINGS, _rows(rows, chosen))
    return f'{table}<div class="ws-key">{key}</div>{tag("p", "ws-quiet", METHOD)}'


def changes_html(step: int, row: Row) -> str:
    title = f"Step {step}: {ENTRIES[step - 1].summary}"
    if not row.gains:
        return bars.heading(title, FIRST)
    is_split = len(row.gains) > 1
    words = f"It is {three_digits(row.speed_up)} times as fast as step {step - 1}. "
    headings = ["Change", "Why it helps", ">Added in turn" if is_split else ">Speed-up"]
    rows = (
        [
            _with_detail("", gain.change.name, str(gain.change.in_turn)),
            bars.text(gain.change.why),
            _gain(gain.speed_up, gain.before_us, gain.after_us),
            *[_gain(gain.alone_speed_up, row.gains[0].before_us, gain.alone_us)] * is_split,
        ]
        for gain in row.gains
    )
    table = bars.table("ws-changes", headings + [">Alone"] * is_split, rows)
    return bars.heading(title, words + SPLIT.format(before=step - 1) * is_split) + table


def _times(speed_up: float) -> str:
    return f"{speed_up:,.{2 if speed_up < 10 else 0}f}×"


def _gain(speed_up: float | None, before: float, after: float | None) -> str:
    if speed_up is None:
        return bars.text("no such kernel", "ws-number ws-faint")
    times = f"{three_digits(before)} → {three_digits(after or 0)} µs"
    return _with_detail("ws-number", _times(speed_up), times)


def _with_detail(style: str, words: str, detail: str) -> str:
    return f'<td class="{style}">{tag("b", "", words)}{tag("small", "", detail)}</td>'


def _rows(rows: dict[int, Row], chosen: int) -> Iterator[list[str]]:
    longest = max((row.rung.cycles for row in rows.values()), default=0)
    for step, entry in enumerate(ENTRIES, 1):
        cells = [bars.text(str(step), "ws-chosen" * (step == chosen)), bars.text(entry.summary)]
        if (row := rows.get(step)) is None:
            yield [*cells, bars.text("not simulated yet", "ws-faint", len(HEADINGS) - len(cells))]
            continue
        use = row.rung.shares[Reason.TENSOR_CORE]
        size = "only {M} × {N} × {K}, on one SM".format_map(entry.defaults)
        split = " · ".join(f"{gain.change.name} {_times(gain.speed_up)}" for gain in row.gains)
        yield [
            *cells,
            _stack(row.rung, longest) if row.rung.fills_gpu else bars.text(size, "ws-faint"),
            bars.number(three_digits(row.rung.time_us)),
            bars.number(f"{use:.0%}" if use >= 0.01 else f"{use:.2%}"),
            bars.number(_times(row.speed_up) if row.gains else ""),
            bars.text(split),
        ]


def _stack(rung: Rung, longest: int) -> str:
    parts = "".join(
        _paint(
            colour,
            f"width:{share * rung.cycles / longest:.2%}",
            f"{BREAKDOWN_KEY[colour]}: {share:.0%}",
        )
        for colour, share in by_colour(rung.shares).items()
    )
    return f'<td><div class="ws-stack">{parts}</div></td>'


def _paint(colour: str, size: str, title: str = "") -> str:
    paint = PALETTE[colour]
    look = "ws-bar ws-hatched" if paint.hatched else "ws-bar"
    style = f"--paint:light-dark({paint.light},{paint.dark});{size}"
    return f'<div class="{look}" style="{style}" title="{title}"></div>'
