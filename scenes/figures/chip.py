"""From one thread out to the whole chip, and then into one SM and its memories."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from warpsight.scenes.figures.reel import square, unit
from warpsight.scenes.lettering import inside
from warpsight.scenes.motion import along, faded, part, staggered
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
    LARGE,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    RIGHT,
    RULE,
    SHARED,
    TENSOR,
    TMA,
    WAITING,
    Area,
    Bars,
    Box,
    Label,
    Line,
    Point,
    Shape,
    between,
    during,
    eased,
    mix,
)

WARP = 32
MAX_CTAS = 600  # that are drawn
SUMS = [(7 * i % 5, 3 * i % 4 + 1) for i in range(WARP)]
ROW = Area(96, 340, RIGHT - 104, 30)  # of the first warp's threads
TEAM, GRID, CHIP = Area(300, 160, 680, 400), Area(LEFT, 170, 440, 420), Area(620, 170, 600, 420)
HBM, L2, SM = Area(LEFT, 104, 150, 440), Area(226, 104, 150, 440), Area(404, 104, 828, 440)
CTA, REGISTERS = Area(424, 184, 290, 126), Area(750, 150, 200, 160)
CORES, COPIER = Area(1010, 150, 200, 160), Area(424, 384, 130, 120)
SCRATCHPAD, TENSOR_CORE = Area(600, 364, 350, 164), Area(1010, 364, 200, 164)
LANES = CORES.part(0.06, 0.4, 0.94, 0.65)  # where a warp's threads compute
ROAD, TILE = 337, 40  # the height at which reads travel, and the side of a tile


class Memory(NamedTuple):
    area: Area
    colour: str
    road: tuple[Point, ...]  # from the CUDA cores


MEMORIES = {
    "registers": Memory(REGISTERS, COMPUTE, ((1030, 284), (790, 284))),
    "shared": Memory(SCRATCHPAD, SHARED, ((1110, 310), (1110, ROAD), (920, ROAD), (920, 400))),
    "l2": Memory(L2, QUIET, ((1110, 310), (1110, ROAD), (L2.centre[0], ROAD))),
    "hbm": Memory(HBM, QUIET, ((1110, 310), (1110, ROAD), (HBM.centre[0], ROAD))),
}


@dataclass(frozen=True)
class Dials:
    """Each goes from 0 to 1, unless it counts something."""

    listed: float = 0  # the sums to do appear
    alone: float = 0  # counts the sums of the one worker
    spread: float = 0  # it becomes 32 threads
    warp: float = 0
    together: float = 0  # they do their sums
    team: float = 0  # the warp becomes a CTA
    grid: float = 0
    chip: float = 0
    dealt: float = 0  # CTAs go to their SMs
    zoom: float = 0  # into one SM
    turns: float = 0  # counts the warps' turns at the CUDA cores
    registers: float = 0  # each memory appears up to 1, and is read once from 1 to 2
    shared: float = 0
    hbm: float = 0
    l2: float = 0
    contest: float = 0  # they are all read, for as long as HBM takes
    tensor: float = 0
    cut: float = 0  # the matrices are cut into tiles
    tma: float = 0
    load: float = 0
    multiply: float = 0
    rounds: float = 0  # counts further loads and products, to scale


@dataclass(frozen=True)
class Chip:
    say: Script
    warps: int  # of a CTA
    sms: int
    ctas: int
    first_wave: list[int]  # the SM of each CTA that starts at once
    latencies: dict[str, int]  # by the keys of MEMORIES
    load: int  # cycles
    multiply: int

    def draw(self, dials: Dials) -> list[Shape]:
        shapes: list[Shape] = []
        if dials.team < 0.3:
            shapes += faded(self._sums(dials), 1 - during(dials.team, 0, 0.3))
        if dials.grid and dials.zoom < 0.5:
            shapes += faded(self._grid_and_chip(dials), 1 - during(dials.zoom, 0, 0.5))
        if dials.zoom:
            shapes += self._inside(dials)
        return shapes + self._cta(dials) + self._tiles(dials)

    def _sums(self, dials: Dials) -> list[Shape]:
        cells = ROW.cells(1, WARP, 5)
        shapes: list[Shape] = [
            Label(name, LEFT + 10, y, LARGE, QUIET, style="code")
            for name, y in (("a", 205), ("b", 245), ("c", 470))
        ]
        falling = []
        for i, ((a, b), cell) in enumerate(zip(SUMS, cells, strict=True)):
            x = cell.centre[0]
            given = [Label(f"{n}", x, y, 26, anchor="centre") for n, y in ((a, 205), (b, 245))]
            shapes += faded(given, staggered(dials.listed, i, WARP) if i > 3 else 1)
            done = dials.together or during(dials.alone - i, 0, 1)
            if 0 < done < 0.5:
                falling.append(square((x, between(272, ROW.y, 2 * done)), 18))
            if done >= 0.5:
                y = between(ROW.bottom + 24, 470, part(done, 0.5, 1))
                result = Label(f"{a + b}", x, y, 26, COMPUTE, "centre", "bold")
                shapes += faded([result], 1 if dials.together else 1 - during(dials.spread, 0, 0.3))
        cycles = math.ceil(dials.together or dials.alone * (dials.spread < 0.3))
        code = Label("c[i] = a[i] + b[i]", 640, 135, LARGE, anchor="centre", style="code")
        count = self.say("n_cycles", cycles=cycles)
        return [
            *shapes,
            Bars(tuple(falling), TMA),
            *faded([code], during(dials.spread, 0, 0.3)),
            *faded([Label(count, 640, 560, 36, anchor="centre", style="bold")], bool(cycles)),
        ]

    def _places(self) -> tuple[list[Area], list[Area]]:
        """Of the grid's CTAs, and of the chip's SMs."""
        return _packed(GRID, min(self.ctas, MAX_CTAS)), _packed(CHIP, self.sms)

    def _cta_place(self, number: int, waiting: Area, sms: list[Area], dealt: float) -> Area:
        if number >= len(self.first_wave):
            return waiting
        seat = sms[self.first_wave[number] % self.sms]
        share = staggered(dealt, number, len(self.first_wave))
        return waiting.towards(seat.inset(seat.width / 6), share)

    def _grid_and_chip(self, dials: Dials) -> list[Shape]:
        waiting, sms = self._places()
        shown = waiting[: round(len(waiting) * during(dials.grid, 0.4, 1))]
        ctas = [self._cta_place(n, area, sms, dials.dealt) for n, area in enumerate(shown)]
        grid = Label(self.say("grid_name", ctas=self.ctas), GRID.x, 130, LARGE, style="bold")
        chip = Label(self.say("chip_name", sms=self.sms), CHIP.x, 130, LARGE, style="bold")
        return [
            *faded([Box(GRID.inset(-8), None, RULE), grid], during(dials.grid, 0.6, 1)),
            *faded([Box(CHIP.inset(-8), PANEL, RULE), chip], during(dials.chip, 0, 0.3)),
            Bars(tuple(sms[: round(len(sms) * dials.chip)]), RULE),
            Bars(tuple(ctas[1:]), COMPUTE),
        ]

    def _cta(self, dials: Dials) -> list[Shape]:
        """The first CTA, which the eye can follow from its first thread into its SM."""
        if not dials.team:
            cells = ROW.cells(1, WARP, 5)
            at = min(int(dials.alone) + part(dials.alone % 1, 0.7, 1), WARP - 1)
            worker = cells[0].towards(cells[-1], at / (WARP - 1))
            threads = tuple(worker.towards(cell, eased(dials.spread)) for cell in cells)
            outline = ROW.inset(-7).part(0, 0, eased(dials.warp), 1)
            return [*faded([Box(outline, None, INK)], bool(dials.warp)), Bars(threads, COMPUTE)]
        waiting, sms = self._places()
        area = TEAM.towards(waiting[0], part(dials.grid, 0, 0.5))
        area = self._cta_place(0, area, sms, dials.dealt).towards(CTA, eased(dials.zoom))
        if area.width < 100:
            return [Box(area, COMPUTE, radius=0)]
        rows = area.inset(area.width / 40).cells(self.warps, 1, area.height / self.warps / 4)
        first = ROW.towards(rows[0], part(dials.team, 0.1, 0.45))
        shapes = faded([Box(area, PANEL, COMPUTE)], during(dials.team, 0.7, 1))
        for number, row in enumerate(rows if dials.team > 0.45 else rows[:1]):
            row = first.towards(row, part(dials.team, 0.45, 1))
            row = row.part(0, 0, 1, min(row.width / WARP / row.height, 1))
            shapes.append(Bars(tuple(row.cells(1, WARP, row.width / 220)), COMPUTE))
            if dials.turns % 1 and int(dials.turns) % self.warps == number:
                busy = row.towards(LANES, eased(dials.turns % 1))
                shapes.append(Bars(tuple(busy.cells(1, WARP, 1)), INK))
        name = self.say("cta_name", warps=self.warps)
        shown = during(dials.team, 0.8, 1) - during(dials.grid, 0, 0.1) + during(dials.zoom, 0.9, 1)
        return shapes + faded([Label(name, area.x, area.y - 18, colour=COMPUTE)], shown)

    def _inside(self, dials: Dials) -> list[Shape]:
        seat = self._places()[1][self.first_wave[0] % self.sms]
        shapes: list[Shape] = [Box(seat.towards(SM, eased(dials.zoom)), PANEL, RULE)]
        title = Label(self.say("sm_name"), SM.x + 20, SM.y + 26, 26, style="bold")
        cores = unit(CORES, self.say("cores_name"), COMPUTE)
        cores.append(Bars(tuple(LANES.cells(1, WARP, 1)), RULE))
        shapes += faded([title, *cores], during(dials.zoom, 0.9, 1))
        tokens: list[Shape] = []
        for name, (area, colour, road) in MEMORIES.items():
            if not (dial := getattr(dials, name)):
                continue
            cycles, shown = self.latencies[name], min(dial, 1)
            box = unit(
                area.part(0, 0, 1, 0.3 + 0.7 * eased(shown)), self.say(f"{name}_name"), colour
            )
            shapes += faded(box, during(shown, 0, 0.4))
            tokens[:0] = faded([Line(road, RULE, 3)], shown * (1 - dials.tensor))
            trips = max(dial - 1, 0) + dials.contest * self.latencies["hbm"] / cycles
            notes = [self.say("n_cycles", cycles=round(cycles * min(trips, 1)))] * (trips > 0)
            if dials.contest:
                notes.append(self.say("n_reads", reads=int(round(trips - 1, 6))))
            for row, note in enumerate(notes):
                room = Area(area.x + 2, area.y + 44 + 30 * row, area.width - 4, 30)
                shapes += faded(inside(note, room), 1 - dials.tensor)
            # A register is read too often in the contest for the eye to follow.
            if trips % 1 and not dials.tensor and not (dials.contest and name == "registers"):
                place = square(along(road, 1 - abs(1 - 2 * (trips % 1))), 32)
                tokens.append(Box(place, colour if trips % 1 > 0.5 else PAPER, INK))
        return shapes + tokens

    def _tiles(self, dials: Dials) -> list[Shape]:
        if not dials.tensor:
            return []
        load, multiply = dials.load, dials.multiply
        if dials.rounds % 1:
            cycle = dials.rounds % 1 * (self.load + self.multiply)
            load, multiply = min(cycle / self.load, 1), during(cycle - self.load, 0, self.multiply)
        busy = 0 < multiply < 1
        state = Area(TENSOR_CORE.x + 14, TENSOR_CORE.y + 44, TENSOR_CORE.width - 28, 106)
        core = [
            *unit(TENSOR_CORE, self.say("tensor_name"), TENSOR),
            Box(state, mix(PAPER, TENSOR, 0.55) if busy else WAITING),
        ]
        shapes = faded(core, dials.tensor)
        shapes += faded(unit(COPIER, "TMA", TMA), dials.tma)
        for row, name in enumerate("AB"):
            matrix = Area(HBM.x + 15, 190 + 170 * row, 120, 120)
            cells = matrix.cells(3, 3, 4 * during(dials.cut, 0, 0.5))
            title = Label(name, matrix.x, matrix.y - 16, style="bold")
            shapes += faded([Bars(tuple(cells), RULE), title], dials.tensor)
            home = cells[math.ceil(dials.rounds) % len(cells)].centre
            height = 430 + (TILE + 6) * row
            road = home, (L2.centre[0], height), (SCRATCHPAD.centre[0], height)
            x, y = along(road, load)
            x = between(x, state.x + 26, part(multiply, 0, 0.4))
            side = TILE * during(dials.cut, 0.5, 1) * (1 - during(multiply, 0.6, 1))
            if side:
                shapes.append(Box(square((x, y), side), TMA if load < 1 else SHARED, PAPER, 3))
        word = self.say("busy_name" if busy else "idle_name")
        shapes += faded(inside(word, state.part(0.25, 0, 1, 1), style="bold"), dials.tensor)
        return shapes + self._times(dials)

    def _times(self, dials: Dials) -> list[Shape]:
        shapes: list[Shape] = []
        rows = [("load_name", self.load, dials.load, TMA)]
        rows += [("multiply_name", self.multiply, dials.multiply, TENSOR)]
        for row, (key, cycles, share, colour) in enumerate(rows):
            if share:
                width = 640 * share * cycles / max(self.load, self.multiply)
                bar = Area(SM.x, 556 + 31 * row, width, 24)
                count = self.say("n_cycles", cycles=round(cycles * share))
                shapes += [
                    Label(self.say(key), SM.x - 14, bar.centre[1], colour=colour, anchor="right"),
                    Box(bar, colour, radius=0),
                    Label(
                        count,
                        bar.right + 12,
                        bar.centre[1],
                    ),
                ]
        return shapes


def _packed(area: Area, count: int) -> list[Area]:
    """Squares that fill an area row by row."""
    across = max(math.ceil(math.sqrt(count * area.width / area.height)), 6)
    side = min(area.width / across, area.height / math.ceil(count / across))
    return [
        Area(area.x + n % across * side, area.y + n // across * side, side, side).inset(side / 12)
        for n in range(count)
    ]
