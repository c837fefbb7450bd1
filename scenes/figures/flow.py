"""The way of a tile: out of its matrix, into a stage of shared memory, through the tensor core."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from warpsight.scenes.figures.stages import Copy, Fill
from warpsight.scenes.lettering import inside
from warpsight.scenes.motion import along, faded, part
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    COMPUTE,
    LEFT,
    NORMAL,
    PANEL,
    PAPER,
    QUIET,
    RULE,
    SHARED,
    SMALL,
    TENSOR,
    TMA,
    TMEM,
    TOP,
    WAITING,
    Area,
    Bars,
    Box,
    Line,
    Shape,
    arrow,
    dot,
    during,
    mix,
)

HEIGHT, TITLE = 280, 44
MEMORY, ROAD = Area(LEFT, TOP, 250, HEIGHT), Area(298, TOP, 262, HEIGHT)
SLOTS, CORE = Area(560, TOP, 300, HEIGHT), Area(930, TOP + 92, 130, 130)
SUMS = Area(1112, TOP + 92, 120, 130)
MAX_MATRICES, MAX_TILES = 3, 4  # in memory, and in one stage
ROWS, COLUMNS = 4, 8  # of the tiles that are drawn of a matrix
TALLEST = 76  # of a stage
DIM = 0.55  # of a colour that text stands on


def tensor_core(say: Script, area: Area, busy: float) -> list[Shape]:
    """It fills with green as it works, so that a short gap between MMAs does not flash."""
    level = [Box(area.part(0, 1 - busy, 1, 1), mix(PAPER, TENSOR, 0.75))] if busy > 0.02 else []
    word = say("busy") if busy >= 0.5 else say("idle")
    return [Box(area, WAITING), *level, *inside(word, area, 26, style="bold")]


@dataclass(frozen=True)
class Flow:
    say: Script
    examples: tuple[Fill, ...]  # they give the matrices, and the tiles in a stage
    stages: float  # not whole while the ring grows
    has_tmem: bool
    numbered: bool = True  # whether the stages have their names

    @cached_property
    def matrices(self) -> dict[str, tuple[Area, int, int]]:
        """The place of each, and its rows and columns."""
        shapes = {copy.tensor: copy.shape for fill in self.examples for copy in fill.copies}
        names = sorted(shapes)[:MAX_MATRICES]
        whole = Area(MEMORY.x + 54, TOP + TITLE, MEMORY.width - 68, HEIGHT - TITLE - 14)
        return {
            name: (area, min(shapes[name][0], ROWS), min(shapes[name][1], COLUMNS))
            for name, area in zip(names, whole.cells(len(names), 1, 14), strict=True)
        }

    @cached_property
    def rows(self) -> list[Area]:
        room = HEIGHT - TITLE - 10
        pitch = min(room / max(self.stages, 1), TALLEST)
        top = TOP + TITLE + (room - pitch * max(self.stages, 1)) / 2
        left = 104 if self.numbered else 30
        return [
            Area(SLOTS.x + left, top + number * pitch, SLOTS.width - left - 14, pitch * 0.84)
            for number in range(math.ceil(self.stages))
        ]

    def cells(self, stage: int) -> list[Area]:
        return self.rows[stage].cells(1, min(len(self.examples[0].copies), MAX_TILES), 6)

    @cached_property
    def _furniture(self) -> list[Shape]:
        say = self.say
        sums = (say("tmem"), TMEM) if self.has_tmem else (say("registers"), COMPUTE)
        titles = {
            MEMORY: (say("memory"), QUIET),
            ROAD: (say("tma"), TMA),
            SLOTS: (say("shared_memory"), SHARED),
            Area(CORE.x - 24, CORE.y - TITLE, CORE.width + 48, 0): (say("tensor_core"), TENSOR),
            Area(SUMS.x - 10, SUMS.y - TITLE, SUMS.width + 20, 0): sums,
        }
        shapes: list[Shape] = [Box(MEMORY, PANEL), Box(SLOTS, PANEL)]
        for area, (title, colour) in titles.items():
            shapes += inside(title, area._replace(height=TITLE), NORMAL, colour, style="bold")
        for name, (area, rows, columns) in self.matrices.items():
            shapes.append(Bars(tuple(area.cells(rows, columns, 2)), mix(PANEL, TMA, 0.25)))
            shapes += inside(name[:2], Area(MEMORY.x + 4, area.y, 48, area.height), style="bold")
        for number, row in enumerate(self.rows):
            own: list[Shape] = [Box(cell, PAPER, RULE, 4) for cell in self.cells(number)]
            if self.numbered and row.height >= SMALL:
                beside = Area(SLOTS.x + 2, row.centre[1] - 15, 100, 30)
                own += inside(say("stage", n=number), beside, SMALL, QUIET)
            shapes += faded(own, during(self.stages - number, 0.6, 1))
        return shapes

    def shapes(
        self, fills: Sequence[Fill], now: float, busy: float | None = None, spoilt: float = 0
    ) -> list[Shape]:
        """`spoilt` is how much of the sums has come from the wrong data."""
        live = [
            f for f in fills if f.asked <= now < max(f.done, f.landed) and f.stage < self.stages
        ]
        reading = [fill for fill in live if fill.begun <= now < fill.done]
        busy = float(bool(reading)) if busy is None else busy
        shapes = list(self._furniture)
        for fill in live:
            shapes += self._stage(fill, now)
        for fill in reading:
            shapes += self._feed(fill, now)
        for fill in live:
            for copy, cell in zip(fill.copies, self.cells(fill.stage), strict=False):
                shapes += self._travelling(copy, cell, now) * (copy.asked <= now < copy.landed)
        y, colour = CORE.centre[1], TMEM if self.has_tmem else COMPUTE
        return [
            *shapes,
            *tensor_core(self.say, CORE, round(busy, 2)),
            arrow((CORE.right + 6, y), (SUMS.x - 6, y), mix(RULE, TENSOR, round(busy, 1))),
            Box(SUMS, mix(PAPER, colour, DIM)),
            *([Box(SUMS.part(0, 1 - spoilt, 1, 1), WAITING)] if spoilt else []),
            *inside(self.say("wrong_sums") if spoilt > 0.6 else self.say("sums"), SUMS.inset(6)),
        ]

    def _stage(self, fill: Fill, now: float) -> list[Shape]:
        """A tile that has landed is purple, and turns green as the tensor core reads it."""
        read, shapes = during(now, fill.begun, fill.done + 1e-9), list[Shape]()
        for copy, cell in zip(fill.copies, self.cells(fill.stage), strict=False):
            there = now >= copy.landed
            shapes.append(Box(cell, mix(PAPER, SHARED, DIM) if there else None, TMA, 4))
            if read:
                colour = mix(PAPER, TENSOR, DIM) if copy.landed <= fill.begun else WAITING
                shapes.append(Box(cell.part(0, 0, read, 1), colour, radius=4))
            if there and cell.height >= SMALL:
                shapes += inside(copy.tensor[:2], cell, SMALL, style="bold")
        return shapes

    def _feed(self, fill: Fill, now: float) -> list[Shape]:
        row, read = self.rows[fill.stage], during(now, fill.begun, fill.done)
        path = (row.right + 4, row.centre[1]), (CORE.x - 4, CORE.centre[1])
        colour = TENSOR if fill.landed <= fill.begun else mix(WAITING, PAPER, 0.01)
        beads = (dot(along(path, (3 * read + n / 3) % 1), 7, colour) for n in range(3))
        return [Line(path, colour, 3), *beads]

    def _travelling(self, copy: Copy, cell: Area, now: float) -> list[Shape]:
        area, rows, columns = self.matrices.get(copy.tensor) or next(iter(self.matrices.values()))
        home = area.cells(rows, columns, 2)[copy.row % rows * columns + copy.column % columns]
        gone = during(now, copy.asked, copy.landed)
        x, y = along((home.centre, cell.centre), gone)
        height = min(cell.height, 30)
        chip = Area(x - 22, y - height / 2, 44, height)
        tile = home.towards(chip, part(gone, 0, 0.15)).towards(cell, part(gone, 0.88, 1))
        trail = Line((home.centre, (x + 0.1, y)), mix(PAPER, TMA, 0.4), 1.5)
        return [Box(home, PAPER, TMA, 0), trail, Box(tile, TMA, PAPER, 4)]
