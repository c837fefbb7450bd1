"""One SM at a moment: memory, tiles in flight, slots, the tensor core and its accumulators."""

from functools import cached_property

import numpy as np

from warpsight.scenes.figures.charts import key
from warpsight.scenes.figures.playback import Moment
from warpsight.scenes.lettering import inside, width_of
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
    TOP,
    WAITING,
    Area,
    Box,
    Label,
    Line,
    Shape,
    arrow,
    between,
    mix,
)
from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.analysis.state.storage import COPIES
from warpsight.sim.tables import Action, Space

HEIGHT = 280
MEMORY, SLOTS = Area(LEFT, TOP, 110, HEIGHT), Area(300, TOP, 560, HEIGHT)
CORE, SUMS = Area(908, TOP + 70, 140, 140), Area(1096, TOP, 136, HEIGHT)
MAX_BUFFERS, MAX_SUMS = 4, 6
CHIP = 16  # the side of a travelling tile
DIM = 0.6  # of a colour that white text stands on
STATES = {"filling": mix(PAPER, TMA, DIM), "full": mix(PAPER, SHARED, DIM)}


def slot(state: SmState, number: int, area: Area, moment: Moment) -> list[Shape]:
    """A part of shared memory or TMEM. Its edge lights up in the colour of whoever uses it."""
    part, contents = state.parts[number], state.contents[number]
    users = [(f.action, share) for f, share in moment.recent(state.transfers) if f.part == number]

    def use(*actions: Action) -> float:
        return min(sum(share for action, share in users if action in actions), 1)

    held = moment.share(contents, lambda content: content.state != "free")
    landed = _landed(state, number, moment.cycle)
    colour = SHARED if part.space == Space.SHARED else TMEM
    shapes: list[Shape] = []
    if landed is None:
        # A slot that has just filled goes from blue to purple without turning dark between.
        fill = mix(colour, TMA, round(use(Action.TMA_LOAD), 1))
        shapes.append(Box(area, mix(PAPER, fill, DIM * round(held, 1))))
    else:
        bar = area._replace(width=max(area.width * landed, 1))
        before = moment.share(contents, lambda content: content.state in ("full", "reading"))
        shapes += [
            Box(area, mix(PAPER, colour, DIM * round(before, 1))),
            Box(bar, STATES["filling"]),
        ]
    edge = mix(RULE, COMPUTE, round(use(Action.TMEM_LOAD, Action.TMEM_STORE), 1))
    shapes.append(Box(area, None, mix(edge, TENSOR, round(use(Action.MMA), 1))))
    latest = [
        "",
        *(content.held.name for content, _ in moment.recent(contents) if content.held.name),
    ][-1]
    names = latest, latest.partition(" ")[0], ""
    name = next(name for name in names if width_of(name, SMALL) < max(area.width - 4, 1))
    return shapes + inside(name, area, SMALL)


def _copies(state: SmState, cycle: float) -> list[tuple[int, bool, float]]:
    """Each TMA copy in flight: its part, whether it is a load, and how far it has come."""
    transfers = state.transfers
    now = np.flatnonzero((transfers.start <= cycle) & (cycle < transfers.end)).tolist()
    done = ((cycle - transfers.start[now]) / (transfers.end[now] - transfers.start[now])).tolist()
    found = zip((transfers.values[i] for i in now), done, strict=True)
    return [(each.part, each.inward, share) for each, share in found if each.action in COPIES]


def _landed(state: SmState, number: int, cycle: float) -> float | None:
    loads = [share for part, inward, share in _copies(state, cycle) if inward and part == number]
    return min(loads, default=None)


class SmFigure:
    def __init__(self, state: SmState) -> None:
        self.state = state
        buffers: dict[str, list[int]] = {}
        for number, part in enumerate(state.parts):
            buffers.setdefault(part.buffer, []).append(number)
        self.sums = buffers.pop("TMEM", [])[:MAX_SUMS]
        self.buffers = list(buffers.values())[:MAX_BUFFERS]
        self.rows = Area(SLOTS.x + 70, TOP + 50, SLOTS.width - 84, HEIGHT - 64).cells(
            max(len(self.buffers), 1), 1, 10
        )
        self.areas: dict[int, Area] = {}
        self.roads: dict[int, float] = {}  # the height at which a slot's tiles travel
        for slots, row in zip(self.buffers, self.rows, strict=False):
            self.areas |= zip(slots, row.cells(1, len(slots), 5), strict=True)
            roads = row.inset(CHIP / 4).cells(len(slots), 1)
            self.roads |= zip(slots, (road.centre[1] for road in roads), strict=True)
        columns = Area(SUMS.x + 14, TOP + 50, SUMS.width - 28, HEIGHT - 64)
        self.areas |= zip(self.sums, columns.cells(len(self.sums) or 1, 1, 8), strict=False)

    @cached_property
    def _furniture(self) -> list[Shape]:
        y, sums = TOP + 25, ("TMEM", TMEM) if self.sums else ("Registers", COMPUTE)
        shapes: list[Shape] = [
            *(Box(area, PANEL) for area in (MEMORY, SLOTS, SUMS)),
            *inside("L2 and HBM", MEMORY.inset(12), style="bold"),
            Label(
                "TMA", (MEMORY.right + SLOTS.x) / 2, y, colour=TMA, anchor="centre", style="bold"
            ),
            Label("Shared memory", SLOTS.x + 14, y, colour=SHARED, style="bold"),
            *key(STATES, SLOTS.right - 14, y),
            Label("Tensor core", CORE.centre[0], CORE.y - 20, 22, TENSOR, "centre", "bold"),
            Label(sums[0], SUMS.centre[0], y, colour=sums[1], anchor="centre", style="bold"),
        ]
        if not self.sums:
            held = Area(SUMS.x + 14, CORE.y, SUMS.width - 28, CORE.height)
            shapes += [Box(held, mix(PAPER, COMPUTE, DIM)), *inside("acc", held, SMALL)]
        for slots, row in zip(self.buffers, self.rows, strict=False):
            parts = [self.state.parts[number] for number in slots]
            tensors = {held.tile.tensor for p in parts for held in self.state.held[p] if held.tile}
            name = ", ".join(sorted(tensors)) or parts[0].buffer
            shapes += inside(name, Area(SLOTS.x + 6, row.y, 58, row.height), colour=QUIET)
            road = (MEMORY.right + 4, row.centre[1]), (SLOTS.x - 4, row.centre[1])
            shapes.append(Line(road, mix(PAPER, TMA, 0.1), row.height))
        return shapes

    def shapes(self, moment: Moment) -> list[Shape]:
        shapes = list(self._furniture)
        for number, area in self.areas.items():
            shapes += slot(self.state, number, area, moment)
        for part, inward, done in _copies(self.state, moment.cycle):
            if part in self.roads:
                x = between(MEMORY.right + 4, SLOTS.x - CHIP - 4, done if inward else 1 - done)
                shapes.append(Box(Area(x, self.roads[part] - CHIP / 2, CHIP, CHIP), TMA, PAPER, 3))
        return shapes + self._tensor_core(round(moment.share(self.state.products), 1))

    def _tensor_core(self, busy: float) -> list[Shape]:
        """It fills with green as it works, so that a short gap between MMAs does not flash."""
        lit, y = mix(RULE, TENSOR, busy), CORE.centre[1]
        level = CORE.part(0, 1 - busy, 1, 1)
        return [
            Box(CORE, WAITING),
            *([Box(level, mix(PAPER, TENSOR, 0.75))] if busy else []),
            Label("busy" if busy >= 0.5 else "idle", *CORE.centre, 26, INK, "centre", "bold"),
            arrow((SLOTS.right + 6, y), (CORE.x - 6, y), lit),
            arrow((CORE.right + 6, y), (SUMS.x - 6, y), lit),
        ]
