"""The whole grid at work: the output's tiles, beside what each SM does when."""

import math

import numpy as np

from warpsight.scenes.figures.charts import key, round_ticks
from warpsight.scenes.figures.playback import Moment
from warpsight.scenes.lettering import inside
from warpsight.scenes.shapes import (
    INK,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    RIGHT,
    SMALL,
    TENSOR,
    WAITING,
    Area,
    Bars,
    Box,
    Label,
    Line,
    Shape,
    mix,
)
from warpsight.sim.analysis.state.tiling import TilingState
from warpsight.sim.analysis.wording import counted

OUTPUT, SCHEDULE = Area(LEFT, 142, 444, 444), Area(600, 142, RIGHT - 600, 444)
SHADES = mix(PAPER, TENSOR, 0.38), mix(PAPER, TENSOR, 0.6)  # of waves, in turn
THINNEST = 0.25  # an output's shorter side, against its longer


class Grid:
    def __init__(self, tiling: TilingState, sms: int) -> None:
        self.sheet, self.turns, self.sms = tiling.sheets[-1], tiling.turns, sms
        start, end = self.turns.start, self.turns.end
        self.tiles, self.end = len(start), int(end.max())
        # As many as are ever at work at once, which is more than the SMs if CTAs share them.
        begun, done = (np.searchsorted(times, start, "right") for times in (start, np.sort(end)))
        self.wave = int((begun - done).max())
        self.waves = math.ceil(self.tiles / self.wave)
        self.on_sm = np.array([turn.sm for turn in self.turns.values])
        self.finished = np.zeros(sms)
        np.maximum.at(self.finished, self.on_sm, end)
        self.wave_of = {(t.sm, t.turn): n // self.wave for n, t in enumerate(self.turns.values)}

    def shapes(self, moment: Moment) -> list[Shape]:
        meanings = {"at work": TENSOR, "done": SHADES[1], "idle SM": WAITING}
        title = f"{self.sheet.name}: {counted(self.tiles, 'tile')}"
        return [
            *inside(title, Area(LEFT, 104, OUTPUT.width, 32), anchor="left", style="bold"),
            Label("Each SM over time", SCHEDULE.x, 120, style="bold"),
            *key(meanings, RIGHT, 120),
            *self._output(moment.cycle),
            *self._schedule(moment.cycle),
        ]

    def _output(self, cycle: float) -> list[Shape]:
        rows, columns = self.sheet.rows, self.sheet.columns
        longest = max(rows, columns)
        whole = OUTPUT.part(0, 0, max(columns / longest, THINNEST), max(rows / longest, THINNEST))
        areas: dict[str, list[Area]] = {colour: [] for colour in (*SHADES, TENSOR)}
        for (top, bottom, left, right), state, sm, turn in self.sheet.patches.at(cycle):
            area = whole.part(left / columns, top / rows, right / columns, bottom / rows)
            shade = SHADES[self.wave_of.get((sm, turn), 0) % 2]
            gap = 0.6 * (min(area.width, area.height) > 4)
            areas[TENSOR if state == "running" else shade].append(area.inset(gap))
        return [Box(whole, PANEL, radius=0), *(Bars(tuple(v), k) for k, v in areas.items())]

    def _schedule(self, cycle: float) -> list[Shape]:
        def bar(sm: int, start: float, end: float) -> Area:
            return SCHEDULE.part(
                start / self.end, sm / self.sms, end / self.end, (sm + 1) / self.sms
            )

        areas: dict[str, list[Area]] = {colour: [] for colour in (WAITING, *SHADES, TENSOR)}
        areas[WAITING] = [
            bar(sm, end, cycle) for sm, end in enumerate(self.finished) if end < cycle
        ]
        turns = np.stack([self.on_sm, self.turns.start, self.turns.end], 1)
        for number, (sm, start, end) in enumerate(turns[self.turns.start <= cycle].tolist()):
            colour = TENSOR if cycle < end else SHADES[number // self.wave % 2]
            areas[colour].append(bar(sm, start, min(end, cycle)))
        x, y = SCHEDULE.x + SCHEDULE.width * cycle / self.end, SCHEDULE.bottom + 18
        shapes: list[Shape] = [
            Box(SCHEDULE, PANEL, radius=0),
            *(Bars(tuple(each), colour) for colour, each in areas.items()),
            Line(((x, SCHEDULE.y - 4), (x, SCHEDULE.bottom + 4)), INK),
            Label("SM 0", SCHEDULE.x - 10, SCHEDULE.y + 9, SMALL, QUIET, "right"),
            Label(
                f"SM {self.sms - 1}", SCHEDULE.x - 10, SCHEDULE.bottom - 9, SMALL, QUIET, "right"
            ),
            Label("cycle", SCHEDULE.x - 24, y, SMALL, QUIET, "right"),
        ]
        for tick in round_ticks(0, 0.96 * self.end, 5):
            x = SCHEDULE.x + SCHEDULE.width * tick / self.end
            shapes.append(Label(f"{tick:,}", x, y, SMALL, QUIET, "centre"))
        return shapes
