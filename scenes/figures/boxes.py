"""A tile on its way from its matrix into shared memory, and then through the banks."""

from dataclasses import dataclass

from warpsight.scenes.figures.reel import unit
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
from warpsight.sim.teaching.banks import CHUNK_BYTES, LAYOUTS, SIDE, bank_group

PLAIN, *_, SWIZZLED = LAYOUTS  # the widest swizzle
BANKS = CHUNK_BYTES // 4  # that one piece covers
ACROSS, DOWN = 3, 2  # the matrix, in tiles
MATRIX, ADDRESSES = Area(LEFT, 146, 456, 304), Area(LEFT, 530, RIGHT - LEFT, 44)
COPIER, MAP = Area(600, 146, 180, 110), Area(540, 290, 300, 160)
SMALL_SLOT, LARGE_SLOT = Area(896, 146, 336, 304), Area(190, 140, 560, 312)
BANK_ROW, READER = Area(190, 468, 560, 46), Area(190, 556, 560, 39)
PIECES = [(row, chunk) for row in range(SIDE) for chunk in range(SIDE)]


@dataclass(frozen=True)
class Dials:
    """Each goes from 0 to 1, unless it counts something."""

    across: float = -1  # the box's place in the matrix, counted in tiles
    unrolled: float = 0  # the matrix's rows are laid end to end
    by_threads: float = 0  # the first pieces are copied one by one
    tma: float = 0
    described: float = 0  # the tensor map is written
    copied: float = 0  # a tile is copied up to 1, and used up from 1 to 2; and so on
    zoom: float = 0  # into shared memory
    banks: float = 0
    row: float = 0  # a row is read up to 1, and put back from 1 to 2; and so on
    column: float = 0  # counts the column that is marked, from 1
    down: float = 0  # that column is read, and put back, like the row
    swizzle: float = 0


def passes(layout: str, pieces: list[tuple[int, int]]) -> list[int]:
    """In which cycle each piece has its turn at its banks, counted from 0."""
    groups = [bank_group(layout, *piece) for piece in pieces]
    return [groups[:number].count(group) for number, group in enumerate(groups)]


@dataclass(frozen=True)
class Boxes:
    say: Script
    tensor: str
    described: list[str]  # the lines of the tensor map

    def draw(self, dials: Dials) -> list[Shape]:
        slot = SMALL_SLOT.towards(LARGE_SLOT, part(dials.zoom, 0.2, 1))
        shapes = [
            *faded(self._matrix(dials) + self._copier(dials), 1 - during(dials.zoom, 0, 0.3)),
            Label(self.say("shared_name"), slot.x, slot.y - 22, colour=SHARED, style="bold"),
            Bars(tuple(slot.cells(SIDE, SIDE, 3)), mix(PANEL, SHARED, 0.1)),
        ]
        return shapes + (self._banked(dials, slot) if dials.zoom else self._copies(dials))

    def _box(self, dials: Dials) -> Area:
        whole, share = divmod(dials.across + 1, 1)
        left = (whole + eased(share)) / ACROSS
        return MATRIX.part(left, 0, left + 1 / ACROSS, 1 / DOWN)

    def _matrix(self, dials: Dials) -> list[Shape]:
        box = self._box(dials)
        name = self.say("matrix_name", name=self.tensor)
        shapes: list[Shape] = [
            *inside(name, Area(LEFT, 108, MATRIX.width, 32), anchor="left", style="bold"),
            Bars(tuple(MATRIX.cells(DOWN * SIDE, 1, 3)), RULE),
            Bars(tuple(box.cells(SIDE, SIDE, 2)), TMA),
            Box(box.inset(-2), None, INK, 0),
        ]
        rows = MATRIX.cells(DOWN * SIDE, 1, 3)[:SIDE]
        left = (box.x - MATRIX.x) / MATRIX.width
        for number, (row, place) in enumerate(zip(rows, ADDRESSES.cells(1, SIDE, 2), strict=True)):
            if share := staggered(dials.unrolled, number, SIDE):
                area = row.towards(place, share)
                own = area.part(left, 0, left + 1 / ACROSS, 1)
                shapes += [Box(area, RULE, radius=0), Box(own, TMA, radius=0)]
        legend = Label(self.say("addresses_name"), LEFT, ADDRESSES.bottom + 22, colour=QUIET)
        return shapes + faded([legend], during(dials.unrolled, 0.2, 0.4))

    def _copier(self, dials: Dials) -> list[Shape]:
        threads = unit(COPIER, self.say("threads_name"), COMPUTE)
        count = Label(f"{int(dials.by_threads * 2 * SIDE)}", COPIER.centre[0], MAP.y + 60, 44)
        threads += [count._replace(anchor="centre", colour=COMPUTE, style="bold")]
        threads += inside(self.say("count_name"), MAP.part(0, 0, 1, 0.2), colour=QUIET)
        shown = during(dials.by_threads, 0, 0.05) - during(dials.tma, 0, 0.5)
        shapes = faded(threads, shown) + faded(unit(COPIER, "TMA", TMA), during(dials.tma, 0.5, 1))
        shapes += faded(unit(MAP, self.say("map_name"), TMA), during(dials.described, 0, 0.2))
        for number, text in enumerate(self.described):
            line = Area(MAP.x + 14, MAP.y + 46 + 36 * number, MAP.width - 28, 32)
            start = 0.2 + 0.25 * number
            written = inside(text, line, anchor="left")
            shapes += faded(written, during(dials.described, start, start + 0.25))
        return shapes

    def _copies(self, dials: Dials) -> list[Shape]:
        """Pieces on their way, through the threads or TMA."""
        sources, targets = self._box(dials).cells(SIDE, SIDE, 2), SMALL_SLOT.cells(SIDE, SIDE, 3)
        moving: list[Area] = []
        landed: list[Shape] = []
        for number, (row, chunk) in enumerate(PIECES):
            if dials.copied:
                share = staggered(min(dials.copied % 2, 1), row, SIDE, 0.5)
            else:
                share = during(dials.by_threads * 2 * SIDE - number, 0, 1)
            source = sources[number]
            target = targets[
                row * SIDE + bank_group(SWIZZLED, row, chunk) if dials.swizzle else number
            ]
            if share == 1:
                landed.append(Box(target, _shade(chunk), radius=2))
            elif share:
                gate = COPIER.centre[0] + 20 * (chunk - SIDE / 2) * bool(dials.copied), 215
                x, y = along([source[:2], gate, target[:2]], share)
                moving.append(source.towards(target, share)._replace(x=x, y=y))
        kept = 1 - (during(dials.copied % 2, 1, 2) if dials.copied else during(dials.tma, 0, 0.5))
        return [*faded(landed, kept), Bars(tuple(moving), TMA)]

    def _banked(self, dials: Dials, slot: Area) -> list[Shape]:
        banks, cells = BANK_ROW.cells(1, SIDE, 3), slot.cells(SIDE, SIDE, 3)
        column = round(dials.column) - 1
        by_row = dials.row % 2 > 0
        wanted = [
            piece for piece in PIECES if (piece[0] == SIDE - 3 if by_row else piece[1] == column)
        ]
        turns = passes(SWIZZLED if dials.swizzle == 1 else PLAIN, wanted)
        reading, cycles = dials.row % 2 if by_row else dials.down % 2, max(turns, default=0) + 1
        clock, back = min(reading, 1) * cycles, max(reading - 1, 0)

        shapes: list[Shape] = []
        used = {bank_group(SWIZZLED if dials.swizzle == 1 else PLAIN, *each) for each in wanted}
        for number, bank in enumerate(banks):
            fill = RULE if not 0 < reading <= 1 else TENSOR if number in used else WAITING
            box = Box(bank, fill if fill == WAITING else mix(PAPER, fill, 0.55), radius=3)
            name = f"{number * BANKS}–{(number + 1) * BANKS - 1}"
            shapes += faded([box, *inside(name, bank, SMALL)], staggered(dials.banks, number, SIDE))
        names = [
            Label(self.say(key), area.x - 14, area.centre[1], colour=QUIET, anchor="right")
            for key, area in (("banks_name", BANK_ROW), ("reader_name", READER))
        ]
        shapes += faded([*names, Box(READER.inset(-4), None, RULE)], during(dials.banks, 0, 0.2))

        numbers: list[Shape] = []
        for row, chunk in sorted(PIECES, key=wanted.__contains__):
            turned = staggered(dials.swizzle, row, SIDE, 0.2)
            places = (
                cells[row * SIDE + bank_group(each, row, chunk)] for each in (PLAIN, SWIZZLED)
            )
            area = next(places).towards(next(places), turned)
            share = 0.0
            if (row, chunk) in wanted:
                number = wanted.index((row, chunk))
                share = during(clock - turns[number], 0, 1) * (1 - eased(back))
                seat = READER.cells(1, SIDE, 3)[number]
                x, y = along([area[:2], (area.x, BANK_ROW.y), seat[:2]], share)
                area = area._replace(x=x, y=y)
            marked = (row, chunk) in wanted
            shapes.append(Box(area, mix(PAPER, TMA, 0.75) if marked else _shade(chunk), radius=2))
            if turned in (0, 1) and share in (0, 1):  # numbers would run into each other
                numbers.append(Label(f"{chunk}", *area.centre, anchor="centre"))
        shapes += faded(numbers, during(dials.zoom, 0.7, 1))
        return shapes + faded(self._clock(clock, cycles), (1 - back) * bool(reading))

    def _clock(self, clock: float, cycles: int) -> list[Shape]:
        """A bar of as many cells as the read has taken cycles."""
        scale = Area(840, 300, RIGHT - 840, 44)
        done = min(int(clock) + 1, cycles)
        colour = TENSOR if cycles == 1 else WAITING
        end = between(scale.x, scale.right, clock / SIDE)
        return [
            Label(self.say("n_cycles", cycles=done), scale.x, 260, LARGE + 8, style="bold"),
            Bars(tuple(scale.cells(1, SIDE, 4)), PANEL),
            Bars(tuple(scale.cells(1, SIDE, 4)[:done]), colour),
            Line(((end, scale.y - 6), (end, scale.bottom + 6)), INK),
        ]


def _shade(chunk: int) -> str:
    """Each column of the tile has its own, so that a swizzle shows."""
    return mix(PAPER, SHARED, 0.22 + 0.06 * chunk)
