"""Who waits for whom: barriers, the roles that wait on them, and those roles' timelines."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from warpsight.scenes.figures.handshake import barrier_card, ticket, warp_card
from warpsight.scenes.figures.playback import Window
from warpsight.scenes.figures.timeline import Strip, Timeline, span_bars
from warpsight.scenes.motion import along, drawn, faded, part
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    INK,
    LEFT,
    QUIET,
    RIGHT,
    TENSOR,
    WAITING,
    Area,
    Line,
    Point,
    Shape,
    between,
    dot,
    during,
    mix,
)
from warpsight.sim.analysis.deadlock import wait_graph
from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.analysis.timeline import role_name
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, BarrierKind, Cause, Table

MAX_BARRIERS, MAX_ROLES = 7, 5
BARRIERS, ROLES = Area(LEFT, 100, RIGHT - LEFT, 84), Area(LEFT, 312, RIGHT - LEFT, 90)
BELOW = Area(LEFT, 422, RIGHT - LEFT, 194)
AFTER = 0.35  # of the time until a hang, for which the picture goes on


def _row(area: Area, keys: list[int], widest: float) -> dict[int, Area]:
    width = min(widest * len(keys), area.width)
    cells = area._replace(x=area.centre[0] - width / 2, width=width).cells(1, len(keys) or 1, 14)
    return dict(zip(keys, cells, strict=False))


class Waits:
    """One CTA, with the waits of its cluster that are stuck. One warp stands for each role."""

    def __init__(self, say: Script, run: Run) -> None:
        self.say, self.run, self.graph = say, run, wait_graph(run)
        stuck = self.graph.waits[:MAX_ROLES]
        cta = run.warps["cta"][stuck[0].warps[0] if stuck else 0]
        work = np.bincount(run.spans["warp"], minlength=len(run.warps))
        warps = [wait.warps[0] for wait in stuck]
        for warp in sorted(
            np.flatnonzero(run.warps["cta"] == cta).tolist(), key=lambda w: -work[w]
        ):
            warps += [warp] * (self.role(warp) not in (IDLE, *map(self.role, warps)))
        self.roles = _row(ROLES, sorted(warps[:MAX_ROLES]), 330)
        self.spans = {warp: run.spans[run.spans["warp"] == warp] for warp in self.roles}
        own = np.flatnonzero(
            (run.barriers["cta"] == cta) & (run.barriers["kind"] == BarrierKind.MBARRIER)
        )
        rows = dict.fromkeys([*(w.barrier for w in stuck if w.barrier != NONE), *own.tolist()])
        self.barriers = _row(
            BARRIERS,
            sorted([*rows][:MAX_BARRIERS], key=self._order),
            200,
        )
        self.signals = {row: run.signals[run.signals["barrier"] == row] for row in self.barriers}

        self.stuck = max(
            (int(run.spans["start"][wait.span]) for wait in self.graph.waits), default=0
        )
        # Nothing happens while the caches warm up, so start near the end of that.
        warm = float(run.spans["end"][run.spans["action"] == Action.START_UP].max(initial=0))
        end = (
            self.stuck + AFTER * (self.stuck - warm) + 20
            if stuck
            else float(run.spans["end"].max())
        )
        self.window = Window(max(warm - 0.1 * (end - warm), 0), end)
        strips = [Strip(self.role(w), span_bars(own, self.window)) for w, own in self.spans.items()]
        self.timeline = Timeline(strips, self.window, BELOW, 0, say("cycles"))

    def _order(self, row: int) -> tuple[int, int]:
        """A barrier stands over the role that waits on its ring, so that few arrows cross."""
        name = partial(self.run.barrier_name, with_slot=False)
        waiters = (
            place
            for place, spans in enumerate(self.spans.values())
            for waited in set(spans["barrier"][spans["action"] == Action.MBARRIER_WAIT].tolist())
            if waited != NONE and name(waited) == name(row)
        )
        return next(waiters, MAX_ROLES), int(self.run.barriers["address"][row])

    def role(self, warp: int) -> str:
        return role_name(self.run, self.run.warps["role"][warp])

    def is_mbarrier(self, row: int) -> bool:
        return bool(self.run.barriers["kind"][row] == BarrierKind.MBARRIER)

    def sign(self, row: int, cycle: float) -> str:
        """What its card shows: an mbarrier's parity, once it is set up."""
        if row not in self.signals or not self.is_mbarrier(row):
            return ""
        phases = self.signals[row]["phase"][self.signals[row]["time"] <= cycle]
        return str(phases[-1] % 2) if len(phases) else "?"

    def _wait(self, warp: int, cycle: float) -> Table | None:
        """The span in which a warp waits on a barrier, or is stuck."""
        spans = self.spans[warp]
        span = spans[max(int(np.searchsorted(spans["start"], cycle, "right")) - 1, 0)]
        held = span["cause"] != Cause.BUSY and span["barrier"] != NONE and cycle < span["end"]
        return (
            span if span["start"] <= cycle and (held or span["cause"] == Cause.DEADLOCK) else None
        )

    def _cards(self, cycle: float, free: int = NONE) -> list[Shape]:
        shapes: list[Shape] = []
        for row, card in self.barriers.items():
            flips = self.signals[row]["time"][self.signals[row]["flips"] == 1]
            since = cycle - flips[flips <= cycle].max(initial=-(2**30))
            flash = max(1 - since * 30 / self.window.length, 0)
            shapes += barrier_card(self.run.barrier_name(row), self.sign(row, cycle), card, flash)
        for warp, card in self.roles.items():
            wait = None if warp == free else self._wait(warp, cycle)
            ended = cycle >= self.spans[warp]["end"][-1] and warp != free
            doing = self.say("ended") if ended else self.say("runs")
            if wait is not None:
                doing = self.say("waits_at", place=self.run.where(int(wait["site"])))
            shapes += warp_card(self.role(warp), doing, card, INK, wait is not None)
        return shapes

    def _up(self, warp: int, row: int) -> tuple[Point, Point]:
        (x, _), card = self.roles[warp].centre, self.barriers[row]
        return (x - 24, ROLES.y - 2), (card.centre[0] - 24, card.bottom + 4)

    def _down(self, row: int, warp: int) -> tuple[Point, Point]:
        (x, _), card = self.roles[warp].centre, self.barriers[row]
        return (card.centre[0] + 24, card.bottom + 2), (x + 24, ROLES.y - 4)

    def _arrows(self, cycle: float, only: Mapping[int, float] | None = None) -> list[Shape]:
        """From each waiting role to its barrier. `only` has those to draw, and how far."""
        lines, tickets = list[Shape](), list[Shape]()
        for warp in self.roles if only is None else only:
            wait = self._wait(warp, cycle) if warp in self.roles else None
            if wait is not None and (row := int(wait["barrier"])) in self.barriers:
                way, far = self._up(warp, row), only[warp] if only else 1
                lines += drawn(Line(way, WAITING, 4, True), far)
                if (sign := self.sign(row, cycle)).isdigit():
                    tickets += ticket(int(sign), along(way, 0.2 * min(2 * far, 1)), INK)
        return lines + tickets

    def playing(self, progress: float, first: float = 0, last: float = 1) -> list[Shape]:
        cycle = between(*self.window, between(first, last, progress))
        return self._cards(cycle) + self._arrows(cycle) + self.timeline.shapes(cycle, cycle)

    def _owed(self, number: int, progress: float, colour: str = QUIET) -> list[Shape]:
        """From a stuck wait's barrier to the roles that owe it a signal."""
        wait = self.graph.waits[number]
        holders = (self.graph.waits[holder].warps[0] for holder in wait.holders)
        ways = (
            self._down(wait.barrier, w)
            for w in holders
            if w in self.roles and wait.barrier in self.barriers
        )
        return [shape for way in ways for shape in drawn(Line(way, colour, 4, True), progress)]

    def _traced(self, count: float) -> list[Shape]:
        """The first `count` of the stuck waits."""
        numbers = range(min(math.ceil(count), len(self.graph.waits)))
        far = {self.graph.waits[n].warps[0]: during(count, n, n + 0.5) for n in numbers}
        owed = [shape for n in numbers for shape in self._owed(n, during(count, n + 0.5, n + 1))]
        return owed + self._arrows(self.window.end, far)

    def tracing(self, number: int, progress: float) -> list[Shape]:
        return (
            self._cards(self.window.end) + self._traced(number + progress) + self.timeline.shapes()
        )

    def circling(self, progress: float, timeline: bool = True) -> list[Shape]:
        """A search for someone who could go on, which only ever comes back to its start."""
        circle = [self.graph.waits[number] for number in self.graph.cycle or [0]]
        path: list[Point] = []
        for wait, after in zip(circle, [*circle[1:], circle[0]], strict=True):
            if wait.barrier in self.barriers and {wait.warps[0], after.warps[0]} <= {*self.roles}:
                path += [
                    *self._up(wait.warps[0], wait.barrier),
                    *self._down(wait.barrier, after.warps[0]),
                ]
        path = path if self.graph.cycle else path[:2]
        seeker = (
            [dot(along([*path, path[0]], 2 * progress % 1), 14, mix(WAITING, INK, 0.2))]
            if path
            else []
        )
        lower = self.timeline.shapes() if timeline else []
        return [*self._cards(self.window.end), *self._traced(len(circle)), *seeker, *lower]

    def releasing(self, progress: float) -> list[Shape]:
        """The first stuck wait names the other parity, passes, and sends its signal."""
        first, second = self.graph.waits[:2]
        warp, way = first.warps[0], self._up(first.warps[0], first.barrier)
        passed, sent = part(progress, 0.15, 0.55), during(progress, 0.6, 1)
        attempt: list[Shape] = [Line(way, TENSOR if progress > 0.15 else WAITING, 4, True)]
        attempt += ticket(
            int(progress > 0.15),
            along(way, 0.2 + 0.65 * passed),
            TENSOR if progress > 0.15 else INK,
        )
        signal = Line(self._down(second.barrier, warp)[::-1], TENSOR, 4, True)
        return [
            *self._cards(self.window.end, free=warp if progress > 0.55 else NONE),
            *self._arrows(self.window.end, {second.warps[0]: 1}),
            *faded(attempt, 1 - 0.6 * sent),
            *drawn(signal, sent),
        ]
