"""The picture of `softmax`: one row's scores, their weights, and the sum and O that it keeps."""

import math

import numpy as np

from warpsight.scenes.lettering import inside, width_of
from warpsight.scenes.motion import faded, part, staggered
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    SMALL,
    TENSOR,
    TMEM,
    WAITING,
    Anchor,
    Area,
    Bars,
    Box,
    Label,
    Line,
    Shape,
    between,
    dot,
    during,
    mix,
)
from warpsight.sim.teaching.fa4_values import Computed
from warpsight.sim.teaching.softmax import ALPHA, BLOCK

ROW, KEYS_A_BAR = 100, 16
BARS = BLOCK // KEYS_A_BAR  # in a block
FP16_MAX = int(np.finfo(np.float16).max)
SCORES, WEIGHTS = Area(190, 172, 740, 200), Area(190, 388, 740, 190)
SUM, OUTPUT = Area(1020, 220, 70, 358), Area(1140, 220, 70, 358)
FORMULA, MARKS = 132, 598  # their heights in the frame
TOO_LARGE = mix(WAITING, PAPER, 0.05)  # plain red, since these bars are too thin to hatch
HEADROOM = 2.5  # the height of the weights' plot, against the weight that is marked on it


def _number(value: float) -> str:
    digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3
    return f"{value:,.{digits}f}".replace("-", "−")


def _formula(say: Script, subtracts: float, output: float) -> list[Shape]:
    """The terms "− r" open up a place for themselves in the exponents."""
    shapes, x = list[Shape](), float(LEFT)

    def write(text: str, colour: str = INK, raised: bool = False, shown: float = 1) -> None:
        nonlocal x
        size = 24 if raised else 32
        width = width_of(text, size, "bold")
        # A base ends where its exponent begins, however wide its letters turn out.
        at: tuple[float, Anchor] = (x, "left") if raised else (x + width, "right")
        label = Label(text, at[0], FORMULA - 15 * raised, size, colour, at[1], "bold")
        shapes.extend(faded([label], during(shown, 0.99, 1)))
        x += (width + 4) * shown

    write(say("weight"), COMPUTE)
    for before in ("= 2", "/ Σ 2"):
        x += 6
        write(before)
        write("s", TENSOR, raised=True)
        write("− r", TMEM, raised=True, shown=subtracts)
    x += 60
    write(say("average"), shown=output)
    return shapes


class Row:
    """The scores, weights and O are those that the kernel put into TMEM. We add up the sum."""

    def __init__(self, say: Script, computed: Computed, column: int, threshold: float) -> None:
        self.say, self.threshold = say, threshold
        self.scores = computed.scores[:, ROW].astype(float) * ALPHA  # by block and key
        self.bars = self.scores.reshape(-1, KEYS_A_BAR).max(axis=1)
        weights = computed.weights[:, ROW].astype(float)
        # The kernel keeps r in a register, but its weights show what it was.
        self.references = self.scores.max(axis=1) - np.log2(weights.max(axis=1))
        self.rescales = (1 + np.flatnonzero(np.diff(self.references) > 0.01)).tolist()
        # Both are kept as they would be for r = 0, so that any r can be applied to them.
        self.sums = np.append(0, np.cumsum(weights.sum(axis=1) * 2**self.references))
        self.outputs = np.append(0, computed.outputs[:, ROW, column] * 2**self.references)
        self.tallest = [
            np.abs(each[1:] / 2**self.references).max() for each in (self.sums, self.outputs)
        ]
        self.result = float(computed.result[ROW, column])
        self.blocks, self.highest = len(self.scores), float(self.bars.max())

    def _height(self, score: float) -> float:
        return SCORES.bottom - SCORES.height * min(max(score, 0) / (self.highest + 3), 1)

    def _scores(self, seen: float, reference: float | None = None) -> list[Shape]:
        """`seen` counts blocks."""
        shapes: list[Shape] = [Bars(tuple(SCORES.cells(1, self.blocks, 2)), PANEL)]
        shapes += inside(
            self.say("scores"),
            Area(LEFT, SCORES.y, 130, SCORES.height),
            colour=TENSOR,
            anchor="left",
        )
        if reference is not None and self.threshold:
            top, bottom = self._height(reference + self.threshold), self._height(reference)
            shapes.append(Bars((Area(SCORES.x, top, SCORES.width, bottom - top),), TMEM, 0.25))
        bars = []
        for number, cell in enumerate(SCORES.cells(1, len(self.bars), 1)[: math.ceil(seen * BARS)]):
            top = self._height(self.bars[number] * min(seen * BARS - number, 1))
            bars.append(cell._replace(y=top, height=SCORES.bottom - top))
        shapes.append(Bars(tuple(bars), TENSOR))
        if reference is not None:
            y = self._height(reference)
            shapes.append(Line(((SCORES.x, y), (SCORES.right, y)), TMEM, 3))
            shapes.append(
                Label(f"r = {reference:.1f}", SCORES.right + 8, y, SMALL, TMEM, style="bold")
            )
        return shapes

    def _weights(
        self, seen: float, reference: float, mark: float, overflows: bool = False
    ) -> list[Shape]:
        """A line shows the height of the weight `mark`."""
        weights, y = 2 ** (self.bars - reference), WEIGHTS.bottom - WEIGHTS.height / HEADROOM
        bars: dict[str, list[Area]] = {COMPUTE: [], TOO_LARGE: []}
        for number, cell in enumerate(WEIGHTS.cells(1, len(weights), 1)[: math.ceil(seen * BARS)]):
            share = min(weights[number] / mark / HEADROOM, 1) * min(seen * BARS - number, 1)
            bars[TOO_LARGE if overflows and weights[number] > FP16_MAX else COMPUTE].append(
                cell.part(0, 1 - max(share, 0.006), 1, 1)
            )
        return [
            Bars(tuple(WEIGHTS.cells(1, self.blocks, 2)), PANEL),
            *inside(
                self.say("weights") if mark < 1 else self.say("powers"),
                Area(LEFT, WEIGHTS.y, 130, WEIGHTS.height),
                colour=COMPUTE,
                anchor="left",
            ),
            *(Bars(tuple(areas), colour) for colour, areas in bars.items()),
            Line(((WEIGHTS.x, y), (WEIGHTS.right, y)), QUIET, 1),
            Label(_number(mark), WEIGHTS.right + 8, y, SMALL, QUIET),
        ]

    def _kept(self, added: float, reference: float, tallest: list[float]) -> list[Shape]:
        """The sum and O after `added` blocks, as columns."""
        shapes: list[Shape] = []
        columns = (SUM, self.say("sum"), self.sums, COMPUTE), (OUTPUT, "O", self.outputs, TMEM)
        for (area, name, values, colour), most in zip(columns, tallest, strict=True):
            value = float(np.interp(added, range(len(values)), values)) / 2**reference
            shapes += [
                Box(area, PANEL, radius=0),
                Box(area.part(0, 1 - min(abs(value) / most, 1), 1, 1), colour, radius=0),
                Label(name, area.centre[0], MARKS, anchor="centre", style="bold"),
                Label(_number(value), area.centre[0], area.y - 20, anchor="centre"),
            ]
        return shapes

    def _marks(self, count: int, lit: float = 0) -> list[Shape]:
        shapes = inside(
            self.say("rescales"), Area(LEFT, MARKS - 14, 136, 28), SMALL, TMEM, "left"
        ) * bool(count)
        for number, block in enumerate(self.rescales[:count]):
            swell = math.sin(math.pi * staggered(lit, number, count, 0.25))
            shapes.append(
                dot(
                    (SCORES.x + SCORES.width * (block + 0.5) / self.blocks, MARKS),
                    8 + 9 * swell,
                    TMEM,
                )
            )
        return shapes

    def arriving(self, progress: float) -> list[Shape]:
        return self._scores(self.blocks * progress)

    def _normalised(self, seen: float, output: float) -> list[Shape]:
        reference = math.log2(self.sums[-1])
        mark = float(f"{2 ** (self.highest - reference) / 2:.1g}")
        return (
            _formula(self.say, 0, output)
            + self._scores(self.blocks)
            + self._weights(seen, reference, mark)
        )

    def _cursor(self, blocks: float) -> list[Shape]:
        x = SCORES.x + SCORES.width * blocks / self.blocks
        return [Line(((x, SCORES.y), (x, WEIGHTS.bottom)), INK, 3)] * (0 < blocks < self.blocks)

    def weighing(self, progress: float) -> list[Shape]:
        seen = self.blocks * progress**0.5  # the early weights are too small to see
        return self._normalised(seen, 0) + self._cursor(seen)

    def averaging(self, progress: float) -> list[Shape]:
        added, tallest = self.blocks * progress**0.5, [1, 1.4 * abs(self.result)]
        kept = self._kept(added, math.log2(self.sums[-1]), tallest)
        return self._normalised(self.blocks, 1) + kept + self._cursor(added)

    def overflowing(self, progress: float) -> list[Shape]:
        weights = self._weights(self.blocks * progress, 0, FP16_MAX, overflows=True)
        return (
            _formula(self.say, 0, 1)
            + self._scores(self.blocks)
            + weights
            + self._cursor(self.blocks * progress)
        )

    def subtracting(self, progress: float) -> list[Shape]:
        """r rises to the highest score and the weights sink. Then the plot zooms in on them."""
        reference = self.highest * during(progress, 0.1, 0.75)
        mark = FP16_MAX ** (1 - during(progress, 0.4, 1))
        weights = self._weights(self.blocks, reference, mark, overflows=True)
        return (
            _formula(self.say, part(progress, 0, 0.1), 1)
            + self._scores(self.blocks, reference)
            + weights
        )

    def forgetting(self, progress: float) -> list[Shape]:
        seen = self.blocks * (1 - progress)
        return (
            _formula(self.say, 1, 1)
            + self._scores(seen)
            + self._weights(seen, self.highest, 1)
            + self._cursor(seen)
        )

    def walking(self, first: float, last: float, progress: float) -> list[Shape]:
        """In each block the scores come, r moves if it must, and then the weights are added."""
        position = between(first, last, progress)
        block = min(int(position), self.blocks - 1)
        now = position - block
        seen, moved = block + during(now, 0, 0.35), part(now, 0.4, 0.8)
        reference = between(self.references[max(block - 1, 0)], self.references[block], moved)
        done = sum(each + 0.4 <= position for each in self.rescales)
        column = SCORES.cells(1, self.blocks, 2)[block]._replace(height=WEIGHTS.bottom - SCORES.y)
        return [
            *_formula(self.say, 1, 1),
            *self._scores(seen, reference),
            *self._weights(seen, reference, 2**self.threshold),
            *self._kept(
                block + during(now, 0.8 if block in self.rescales else 0.35, 1),
                reference,
                self.tallest,
            ),
            *self._marks(done),
            Box(column, None, mix(PAPER, INK, 0.6), 0),
        ]

    def dividing(self, progress: float) -> list[Shape]:
        """Dividing by the sum is one last change of scale, after which the sum is 1."""
        last = self.references[-1]
        reference = between(last, math.log2(self.sums[-1]), progress)
        return [
            *_formula(self.say, 1, 1),
            *self._scores(self.blocks, last),
            *self._weights(self.blocks, reference, 1),
            *self._kept(self.blocks, reference, self.tallest),
            *self._marks(len(self.rescales)),
        ]

    def counting(self, progress: float) -> list[Shape]:
        return self.dividing(1) + self._marks(len(self.rescales), progress)[1:]
