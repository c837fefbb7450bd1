"""Tiles that a tensor core multiplies, where their sums are kept, and two SMs that share them."""

import math
from dataclasses import dataclass

from warpsight.scenes.figures.reel import square, unit
from warpsight.scenes.lettering import inside
from warpsight.scenes.motion import along, drawn, faded, part, staggered
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    RULE,
    SHARED,
    SMALL,
    TENSOR,
    TMA,
    TMEM,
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

PANELS = Area(LEFT, 104, 560, 430), Area(672, 104, 560, 430)  # of two SMs
ROWS, COLUMNS = 8, 12  # the results that are drawn
THICK, QUEUE = 56, 2  # of a tile along K, and the tiles that are drawn behind it
WARPS = 4  # each of which reaches a quarter of TMEM's rows
KEPT, REGISTERS, HBM = (
    Area(760, y, 440, height) for y, height in ((142, 128), (330, 128), (518, 84))
)
TILE = mix(PAPER, SHARED, 0.6)


@dataclass(frozen=True)
class Dials:
    """Each goes from 0 to 1, unless it counts something."""

    marked: float = 0  # counts the result whose row and column are marked
    by_cores: float = 0  # the results are computed in turn
    by_mma: float = 0  # and then all at once
    queue: float = 0  # the rest of K appears
    steps: float = 0  # counts the steps along K, of STEPS
    in_registers: float = 0
    in_tmem: float = 0
    issuer: float = 0
    read: float = 0  # from TMEM into registers
    stored: float = 0
    second: float = 0  # the next SM appears
    loaded: float = 0  # both load their tiles
    paired: float = 0
    halved: float = 0  # each gives up half of B
    shared: float = 0  # counts the MMAs that read both halves
    counted: float = 0


STEPS = 8  # that are drawn


def _places(panel: Area) -> tuple[Area, Area, Area]:
    """Of the tiles of A and B, and of their product."""
    d = Area(panel.x + 250, panel.y + 232, 288, 160)
    return (
        Area(d.x - THICK - 14, d.y, THICK, d.height),
        Area(d.x, d.y - THICK - 14, d.width, THICK),
        d,
    )


@dataclass(frozen=True)
class Products:
    say: Script
    m: int  # one SM's share of an MMA
    n: int
    k: int
    steps: int  # along K
    core_cycles: int
    mma_cycles: int
    register_share: float  # that the accumulator would take
    columns: int  # of TMEM

    def draw(self, dials: Dials) -> list[Shape]:
        shapes = self._panel(0, dials)
        if dials.queue < 0.5:
            shapes += faded(self._times(dials), 1 - 2 * dials.queue)
        if dials.second < 0.4:
            return shapes + faded(self._memories(dials), 1 - dials.second / 0.4)
        shapes += faded(self._panel(1, dials), during(dials.second, 0.4, 1))
        return shapes + self._pair(dials)

    def _panel(self, rank: int, dials: Dials) -> list[Shape]:
        panel = PANELS[rank]
        a, b, d = _places(panel)
        sums = mix(TENSOR, TMEM, round(dials.in_tmem, 1))
        shapes: list[Shape] = [
            Box(panel, PANEL, RULE),
            Label(f"SM {rank}", panel.x + 16, panel.y + 26, 26, style="bold"),
            Bars(tuple(d.cells(ROWS, COLUMNS, 2)), RULE),
        ]
        cells = d.cells(ROWS, COLUMNS, 2)
        if dials.by_cores and dials.by_mma < 0.3:
            done = Bars(tuple(cells[: int(dials.by_cores * len(cells))]), COMPUTE)
            shapes += faded([done], 1 - dials.by_mma / 0.3)
        summed = (during(dials.by_mma, 0.6, 1) + dials.steps) * (1 - dials.read) + dials.shared
        if level := summed / (STEPS + 1):  # each cell fills as its sum grows
            shapes.append(Bars(tuple(cell.part(0, 1 - level, 1, 1) for cell in cells), sums))
        if rank == 0:
            shapes += faded(self._own_tiles(dials), 1 - during(dials.second, 0, 0.4))
        if dials.loaded:
            shapes += self._pair_tiles(rank, dials)
        names = [("A", a.centre[0], a.bottom + 20), ("B", b.x - 20, b.centre[1])]
        shapes += [Label(text, x, y, 26, SHARED, "centre", "bold") for text, x, y in names]
        name = self.say("sums_name" if dials.steps > 2 else "product_name", m=self.m, n=self.n)
        return shapes + inside(name, Area(d.x - 8, d.bottom + 4, d.width + 28, 30), colour=sums)

    def _own_tiles(self, dials: Dials) -> list[Shape]:
        """Each step pushes the next tiles of A and B in, and the last ones through the product."""
        a, b, d = _places(PANELS[0])
        step, share = divmod(dials.steps, 1)
        shapes: list[Shape] = []
        for behind in range(QUEUE + 1):
            if behind and (not dials.queue or step + behind >= STEPS + 1):
                continue
            back = (THICK + 8) * max(behind - eased(share), 0) * eased(dials.queue or 1)
            tiles = [Box(a._replace(x=a.x - back), TILE), Box(b._replace(y=b.y - back), TILE)]
            shapes += faded(tiles, 1 - 0.3 * max(behind - share, 0))
        shapes += _sweep(
            [(a, d.part(0.8, 0, 1, 1)), (b, d.part(0, 0.7, 1, 1))], share or dials.by_mma
        )
        if not dials.by_mma:
            at = min(dials.by_cores * ROWS * COLUMNS, ROWS * COLUMNS - 1) or dials.marked
            row, column = divmod(int(at), COLUMNS)
            marks = a.cells(ROWS, 1, 2)[row], b.cells(1, COLUMNS, 2)[column]
            shapes.append(Bars((*marks, d.cells(ROWS, COLUMNS, 2)[int(at)]), INK))
        count = self.say(
            "step_name", step=round(between(1, self.steps, dials.steps / STEPS)), steps=self.steps
        )
        shapes += faded([Label(count, LEFT + 16, 172, colour=QUIET)], dials.queue)
        thread = square((LEFT + 34, 270), 30)
        name = Label(self.say("thread_name"), thread.x - 3, thread.y - 20, colour=COMPUTE)
        issuer: list[Shape] = [Box(thread, COMPUTE, radius=0), name]
        if share:
            order = along([thread.centre, (d.x - 10, d.y - 10)], min(2 * share, 1))
            issuer.append(Box(square(order, 18), COMPUTE, radius=9))
        return shapes + faded(issuer, dials.issuer)

    def _times(self, dials: Dials) -> list[Shape]:
        shapes: list[Shape] = []
        rows = [("cores_name", self.core_cycles, dials.by_cores, COMPUTE)]
        rows += [("tensor_name", self.mma_cycles, during(dials.by_mma, 0.3, 1), TENSOR)]
        for row, (key, cycles, share, colour) in enumerate(rows):
            width = 520 * share * cycles / max(self.core_cycles, self.mma_cycles)
            bar = Area(690, 230 + 150 * row, width, 48)
            text = self.say(key, cycles=round(cycles * share))
            named: list[Shape] = [
                Label(text, bar.x, bar.y - 26, 26, colour),
                Box(bar, colour, radius=0),
            ]
            shapes += named * bool(share)
        return shapes

    def _memories(self, dials: Dials) -> list[Shape]:
        """Where the sums could be kept, and their way out."""
        rooms = [
            (KEPT, self.say("tmem_name", rows=self.m, columns=self.columns), TMEM, dials.in_tmem),
            (REGISTERS, self.say("registers_name"), COMPUTE, dials.in_registers),
            (HBM, "HBM", QUIET, dials.read),
        ]
        shapes: list[Shape] = []
        for area, name, colour, dial in rooms:
            title = Label(name, area.x, area.y - 20, colour=colour, style="bold")
            shapes += faded([Box(area, PANEL, colour, 0), title], during(dial, 0, 0.25))
        if not dials.in_registers:
            return shapes
        held = REGISTERS.part(0, 0, min(self.register_share, 1), 1)
        area = _places(PANELS[0])[2].towards(held, part(dials.in_registers, 0.2, 0.9))
        area = area.towards(
            KEPT.part(0, 0, self.n / self.columns, 1), part(dials.in_tmem, 0.2, 0.9)
        )
        for warp, strip in enumerate(area.cells(WARPS, 1, 4 * bool(dials.read))):
            read, stored = (
                staggered(dial, warp, WARPS, 0.6) for dial in (dials.read, dials.stored)
            )
            strip = strip.towards(held.cells(WARPS, 1, 4)[warp], read)
            strip = strip.towards(HBM.part(0, 0, 0.25, 1).cells(WARPS, 1, 2)[warp], stored)
            colour = mix(mix(TENSOR, TMEM, round(dials.in_tmem, 1)), COMPUTE, round(read, 1))
            shapes.append(Box(strip, mix(PAPER, colour, 0.7), radius=0))
            if read == 1 and not stored:
                shapes += inside(self.say("warp_name", number=warp), strip, SMALL)
        return shapes

    def _pair_tiles(self, rank: int, dials: Dials) -> list[Shape]:
        a, b, d = _places(PANELS[rank])
        source = Area(600, 552, 80, 56)
        shapes: list[Shape] = [Box(source.towards(a, part(dials.loaded, 0, 0.5)), TILE)]
        arrived = source.towards(b, part(dials.loaded, 0.4, 1))
        for side, half in enumerate(arrived.cells(1, 2)):
            colour = mix(PAPER, TMA, 0.7) if side else TILE
            shapes += faded([Box(half, colour, radius=2)], 1 if side == rank else 1 - dials.halved)
            shapes += faded([Box(half, None, RULE, 2)], dials.halved * (side != rank))
        return shapes + _sweep([(a, d.part(0.8, 0, 1, 1))], dials.shared % 1)

    def _pair(self, dials: Dials) -> list[Shape]:
        both = Area(LEFT - 8, 96, PANELS[1].right - LEFT + 16, PANELS[0].height + 16)
        corners = [both[:2], (both.right, both.y), (both.right, both.bottom), (both.x, both.bottom)]
        shapes = drawn(Line((*corners, corners[0]), INK, 3), eased(dials.paired))
        if not dials.counted:
            shapes += faded(
                unit(Area(580, 552, 120, 56), "L2", QUIET), during(dials.second, 0.4, 1)
            )
        for owner, panel in enumerate(PANELS):
            half = _places(panel)[1].cells(1, 2)[owner]
            ends = (_places(each)[2].part(0, 0.7, 1, 1).cells(1, 2)[owner] for each in PANELS)
            colour = TMA if owner else SHARED
            shapes += _sweep([(half, end) for end in ends], dials.shared % 1, colour)
        rows = [
            ("alone_name", self.m + self.n, QUIET),
            ("paired_name", self.m + self.n // 2, TENSOR),
        ]
        for row, (key, loaded, colour) in enumerate(rows if dials.counted else ()):
            share = part(dials.counted, 0, 0.5)
            length = between(self.m + self.n, loaded, part(dials.counted, 0.5, 1)) * share
            bar = Area(400, 554 + 32 * row, 640 * length / (self.m + self.n), 26)
            shapes += [
                Label(self.say(key), bar.x - 14, bar.centre[1], colour=colour, anchor="right"),
                Box(bar, colour, radius=0),
                Label(self.say("n_rows", rows=math.ceil(length)), bar.right + 12, bar.centre[1]),
            ]
        return shapes


def _sweep(ways: list[tuple[Area, Area]], share: float, colour: str = SHARED) -> list[Shape]:
    """Copies of the operands, which pass over their product."""
    copies = [Box(start.towards(end, eased(share)), colour, radius=2) for start, end in ways]
    return faded(copies, 0.7 * min(4 * share, 4 - 4 * share, 1))
