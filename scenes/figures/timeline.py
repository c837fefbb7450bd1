"""A timeline of a few lanes, which can grow under a playhead."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from warpsight.scenes.figures.charts import round_ticks
from warpsight.scenes.figures.playback import Window
from warpsight.scenes.lettering import inside, width_of
from warpsight.scenes.shapes import (
    COLOUR,
    COMPUTE,
    INK,
    PANEL,
    PAPER,
    QUIET,
    SMALL,
    TENSOR,
    WAITING,
    Area,
    Bars,
    Label,
    Line,
    Shape,
)
from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.analysis.timeline import Lane, Place, lanes
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Cause, Table
from warpsight.viz.palette import colour_of

NAMES, AXIS, GAP = 170, 26, 6  # pixels: left of the lanes, below them, and between them


class Bar(NamedTuple):
    start: float
    end: float
    colour: str
    text: str = ""


class Strip(NamedTuple):
    name: str
    bars: list[Bar]
    separate: bool = False  # each bar is one operation, with a hairline before the next


def roles_of(run: Run, sm: int) -> list[Lane]:
    """The roles of an SM."""
    found = lanes(run, Place((sm,)))
    return [lane for lane in found if lane.table == "spans" and lane.name != IDLE]


def span_colour(action: Action, cause: Cause) -> str:
    return COLOUR[colour_of(action)] if cause == Cause.BUSY else WAITING


def coarse_colour(action: Action, cause: Cause) -> str:
    """For a role that computes. Its trips to TMEM and the like are too short to show apart."""
    waits = action in (Action.MBARRIER_WAIT, Action.BARRIER_WAIT) or cause == Cause.TENSOR_CORE
    return WAITING if waits and cause != Cause.BUSY else COMPUTE


def spans_of(run: Run, lane: Lane) -> Table:
    """One warp stands for its role: the one that does most."""
    return run.spans[max(lane.tracks, key=lambda track: len(track.rows)).rows]


def arithmetic(spans: Table) -> Table:
    return spans[(spans["action"] == Action.COMPUTE) & (spans["cause"] == Cause.BUSY)]


def arithmetic_share(run: Run, lane: Lane) -> float:
    """Of a role's time."""
    spans = spans_of(run, lane)
    sums, whole = ((each["end"] - each["start"]).sum() for each in (arithmetic(spans), spans))
    return float(sums / max(whole, 1))


def role_strip(
    run: Run, lane: Lane, window: Window, colour: Callable[[Action, Cause], str] = span_colour
) -> Strip:
    return Strip(lane.name, span_bars(spans_of(run, lane), window, colour))


def span_bars(
    spans: Table, window: Window, colour: Callable[[Action, Cause], str] = span_colour
) -> list[Bar]:
    """Of one warp. Neighbours of one colour are joined."""
    shown = spans[(spans["end"] > window.start) & (spans["start"] < window.end)]
    bars: list[Bar] = []
    for start, end, action, cause in shown[["start", "end", "action", "cause"]].tolist():
        until = max(window.end, end) if cause == Cause.DEADLOCK else end
        bar = Bar(start, until, colour(Action(action), Cause(cause)))
        if bars and (bars[-1].end, bars[-1].colour) == (start, bar.colour):
            bar = bar._replace(start=bars.pop().start)
        bars.append(bar)
    return bars


def tensor_strip(run: Run, sm: int, window: Window, name: str) -> Strip:
    """Idle time is hatched, because this is the waiting that costs."""
    mmas = run.ops[(run.ops["action"] == Action.MMA) & (run.ops["sm"] == sm)]
    mmas = mmas[(mmas["free"] > window.start) & (mmas["start"] < window.end)]
    bars: list[Bar] = []
    reached = window.start
    for start, end in [*sorted(set(mmas[["start", "free"]].tolist())), (window.end, window.end)]:
        if start >= reached or not bars:  # of Hopper's four quarters, which overlap, one is drawn
            bars += [Bar(reached, start, WAITING), Bar(start, end, TENSOR)]
            reached = end
    return Strip(name, [bar for bar in bars if bar.end > bar.start], separate=True)


class Timeline(NamedTuple):
    strips: Sequence[Strip]
    window: Window
    area: Area
    zero: float = 0  # the cycle that the axis counts from
    unit: str = ""  # without one there is no axis

    def x(self, cycle: float) -> float:
        share = min(max((cycle - self.window.start) / self.window.length, 0), 1)
        return self.area.x + NAMES + share * (self.area.width - NAMES)

    def rows(self) -> list[Area]:
        x, y, width, height = self.area
        height -= AXIS * bool(self.unit)
        return Area(x + NAMES, y, width - NAMES, height).cells(len(self.strips), 1, GAP)

    def shapes(self, until: float | None = None, playhead: float | None = None) -> list[Shape]:
        rows = self.rows()
        shapes: list[Shape] = [Bars(tuple(rows), PANEL)]
        for strip, row in zip(self.strips, rows, strict=True):
            name = Area(self.area.x, row.y, NAMES - 12, row.height)
            shapes += inside(strip.name, name, SMALL, anchor="right")
            shapes += self._bars(strip, row, self.window.end if until is None else until)
        if playhead is not None:
            x = self.x(playhead)
            shapes.append(Line(((x, self.area.y - 6), (x, rows[-1].bottom + 4)), INK))
        shapes.sort(key=lambda shape: isinstance(shape, Label))  # the playhead passes behind text
        return shapes + (self._axis() if self.unit else [])

    def _bars(self, strip: Strip, row: Area, until: float) -> list[Shape]:
        by_colour: dict[str, list[Area]] = {WAITING: []}  # first, so that work shows over it
        texts: list[Shape] = []
        for bar in strip.bars:
            if bar.start < until:
                left, right = self.x(bar.start), self.x(min(bar.end, until))
                apart = strip.separate and bar.colour != WAITING
                area = row._replace(x=left, width=max(right - left - apart, 1))
                by_colour.setdefault(bar.colour, []).append(area)
                if bar.text and row.height >= SMALL and width_of(bar.text, SMALL) + 10 < area.width:
                    texts.append(Label(bar.text, left + 7, area.centre[1], SMALL, PAPER))
        return [*(Bars(tuple(areas), colour) for colour, areas in by_colour.items()), *texts]

    def _axis(self) -> list[Shape]:
        y, start, end = self.area.bottom - SMALL / 2, *self.window
        shapes: list[Shape] = [Label(self.unit, self.area.x + NAMES - 60, y, SMALL, QUIET, "right")]
        for tick in round_ticks(start - self.zero, end - self.zero, int(self.area.width / 170)):
            x = self.x(tick + self.zero)
            if x + width_of(f"{tick:,}", SMALL) / 2 < self.area.right + 24:
                shapes.append(Line(((x, y - 17), (x, y - 12)), QUIET, 1))
                shapes.append(Label(f"{tick:,}", x, y, SMALL, QUIET, "centre"))
        return shapes
