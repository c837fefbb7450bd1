"""Output tiles that are dealt to SMs: a small example under five schedules, then a real grid."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpsight.scenes.lettering import percent
from warpsight.scenes.motion import faded, part
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    INK,
    LARGE,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    RIGHT,
    RULE,
    SMALL,
    TENSOR,
    TMA,
    WAITING,
    Area,
    Bars,
    Box,
    Label,
    Line,
    Shape,
    between,
    during,
    eased,
    mix,
)
from warpsight.sim.sampling.schedule import Schedule
from warpsight.sim.tables import Table
from warpsight.sim.teaching.waves import clc_schedule, static_schedule

SMS, TILES, SET_UP = 4, 13, 0.3  # of the example. Times are in tiles of average length
UNEVEN = np.array([1.7, 0.7, 0.8, 0.6, 1.8, 0.8, 0.7, 0.9, 1.5, 0.7, 1.0, 0.9, 0.9])
QUEUE, CHART = Area(LEFT, 170, 280, 380), Area(450, 170, RIGHT - 450, 380)
SPAN = 6.4  # the time that the chart has room for
SHADES = mix(PAPER, TENSOR, 0.42), mix(PAPER, TENSOR, 0.62)  # of waves, in turn


def _after_one_set_up(plan: Schedule) -> Schedule:
    return Schedule(plan.group, plan.start + SET_UP, plan.end + SET_UP)


def _one_cta_each() -> Schedule:
    plan = static_schedule(np.full(TILES, 1 + SET_UP), SMS)
    return Schedule(plan.group, plan.start + SET_UP, plan.end)


ONE_EACH, PERSISTENT, FIXED, CLC = range(4)
PLANS = [
    _one_cta_each(),
    _after_one_set_up(static_schedule(np.ones(TILES), SMS)),
    _after_one_set_up(static_schedule(UNEVEN, SMS)),
    _after_one_set_up(clc_schedule(UNEVEN, SMS)),
]


@dataclass(frozen=True)
class Dials:
    tiles: float = 4  # that have appeared
    now: float = 0
    plan: float = ONE_EACH  # between two, the bars slide from one to the next
    set_ups: float = 0  # from 0 to 1, they are pointed out in turn
    real: float = 0  # from 0 to 1, the real grid takes the example's place
    played: float = 0  # the share of its time


class RealGrid(NamedTuple):
    sms: int
    sm: Table  # of each tile, in order of start
    start: Table
    end: Table
    wave: int  # the most tiles that are at work at once

    @property
    def finished(self) -> Table:
        """When each SM ends its last tile."""
        ends = np.zeros(self.sms)
        np.maximum.at(ends, self.sm % self.sms, self.end)
        return ends


@dataclass(frozen=True)
class Schedules:
    say: Script
    grid: RealGrid

    def draw(self, dials: Dials) -> list[Shape]:
        legend: list[Shape] = []
        meanings = {"work_name": SHADES[1], "set_up_name": QUIET, "idle_name": WAITING}
        for number, (key, colour) in enumerate(meanings.items()):
            swatch = Area(CHART.x + 200 * number, 580, 28, 22)
            legend += [Box(swatch, colour, radius=2), Label(self.say(key), swatch.right + 10, 591)]
        return [
            Label(self.say("queue_name"), QUEUE.x, 136, style="bold"),
            Label(self.say("time_name"), CHART.x, 136, style="bold"),
            Box(CHART, PANEL, radius=0),
            *legend,
            *faded(self._example(dials), 1 - during(dials.real, 0, 0.5)),
            *(faded(self._real(dials), during(dials.real, 0.5, 1)) if dials.real else ()),
        ]

    def _example(self, dials: Dials) -> list[Shape]:
        before = min(int(dials.plan), FIXED)
        share = eased(dials.plan - before)
        old, new = (np.array([p.group, p.start, p.end]) for p in PLANS[before : before + 2])
        row, start, end = old + (new - old) * share
        count = math.ceil(dials.tiles)
        last = float(end[:count].max())
        now = min(dials.now, last)

        def bar(sm: float, left: float, right: float) -> Area:
            return CHART.part(left / SPAN, (sm + 0.15) / SMS, right / SPAN, (sm + 0.85) / SMS)

        shapes: list[Shape] = []
        for sm, lane in enumerate(CHART.cells(SMS, 1)):
            shapes.append(Label(f"SM {sm}", CHART.x - 12, lane.centre[1], anchor="right"))
            done = float(end[:count][np.round(row[:count]) == sm].max(initial=0))
            if done < now and dials.tiles == count:
                shapes.append(Box(bar(sm, done, now), WAITING, radius=0))
        numbers: list[Shape] = []
        for tile, home in enumerate(QUEUE.cells(5, 3, 10)[:count]):
            set_up = SET_UP if tile < SMS else SET_UP * (1 - eased(min(dials.plan, 1)))
            if set_up and now > start[tile] - set_up:
                pointed = 0 < dials.set_ups * TILES - tile < 3 and dials.set_ups < 1
                gap = bar(row[tile], start[tile] - set_up, min(start[tile], now))
                shapes.append(Box(gap.inset(-5 * pointed), INK if pointed else QUIET, radius=0))
            # A tile flies to its SM just before its turn, and is filled in as it is worked on.
            flown = part(now, start[tile] - SET_UP, start[tile])
            area = home.towards(bar(row[tile], start[tile], end[tile]), flown)
            area = area.part(0, 0, 1, eased(min(dials.tiles - tile, 1)))
            shapes.append(Box(area, RULE, TMA if 0 < flown < 1 else PAPER, 3))
            if worked := during(now, start[tile], end[tile]):
                shapes.append(Box(area.part(0, 0, worked, 1), SHADES[tile // SMS % 2], PAPER, 3))
            at_rest = not flown or (flown == 1 and not FIXED < dials.plan < CLC)
            if at_rest and dials.tiles >= tile + 1:
                numbers.append(Label(f"{tile + 1}", *area.centre, LARGE, anchor="centre"))
        x = CHART.x + CHART.width * now / SPAN
        shapes.append(Line(((x, CHART.y - 8), (x, CHART.bottom + 8)), INK))
        if dials.plan > FIXED:
            x = CHART.x + CHART.width * float(PLANS[FIXED].end.max()) / SPAN
            mark = Label(self.say("fixed_name"), x, CHART.y - 20, SMALL, QUIET, "right")
            shapes += faded([Line(((x, CHART.y - 8), (x, CHART.bottom)), QUIET), mark], share)
        return shapes + numbers

    def _real(self, dials: Dials) -> list[Shape]:
        sms, sm, start, end, wave = self.grid
        total = float(end.max())
        now, count = between(0, total, dials.played), len(start)

        def bar(sm: int, left: float, right: float) -> Area:
            return CHART.part(left / total, sm / sms, right / total, (sm + 1) / sms)

        finished = self.grid.finished
        areas: dict[str, list[Area]] = {colour: [] for colour in SHADES}
        areas[WAITING] = [bar(n, done, now) for n, done in enumerate(finished) if done < now]
        for number in np.flatnonzero(start < now).tolist():
            shade = SHADES[number // wave % 2]
            areas[shade].append(bar(sm[number] % sms, start[number], min(end[number], now)))
        waiting = int((start >= now).sum())
        pile = QUEUE.part(0, 1 - waiting / count, 1, 1)
        busy = float(np.minimum(finished, now).sum() / (sms * now)) if now else 1
        x = CHART.x + CHART.width * dials.played
        return [
            Box(pile, RULE, radius=0),
            Label(f"{waiting:,}", QUEUE.centre[0], QUEUE.bottom - 40, 44, anchor="centre"),
            *(Bars(tuple(each), colour) for colour, each in areas.items()),
            Line(((x, CHART.y - 8), (x, CHART.bottom + 8)), INK),
            Label("SM 0", CHART.x - 12, CHART.y + 11, anchor="right"),
            Label(f"SM {sms - 1}", CHART.x - 12, CHART.bottom - 11, anchor="right"),
            Label(
                self.say("use_name", cycles=round(now), use=percent(busy)),
                RIGHT,
                136,
                anchor="right",
            ),
        ]
