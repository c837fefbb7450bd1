"""The square of scores: as three kernels move it and one avoids it; the mask; packed heads."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from warpsight.scenes.figures.charts import figure
from warpsight.scenes.lettering import byte_size, inside
from warpsight.scenes.motion import faded, part, staggered
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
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
    Polygon,
    Shape,
    between,
    during,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source
from warpsight.scenes.subject import attention_length
from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.analysis.state.tiling import tiling
from warpsight.sim.run import Run
from warpsight.sim.tables import Action
from warpsight.sim.teaching.traffic import HEAD_DIM, Q_ROWS, fused_attention, standard_attention

DTYPE, MAX_BLOCKS = "fp16", 16
SCORES = Area(140, 196, 400, 400)
KEYS, QUERIES, OUTPUT = Area(140, 148, 400, 32), Area(92, 196, 32, 400), Area(556, 196, 32, 400)
SM, HBM = Area(680, 148, 220, 300), Area(940, 148, 292, 300)
STORED = Area(954, 250, 126, 126), Area(1092, 250, 126, 126)  # S and P, in HBM
STREAMED = Area(966, 280, 240, 24)  # K and V, in HBM
HELD = Area(740, 250, 100, 100)  # one block, on the SM
EXAMPLE_HEADS, MAX_HEADS, TILE_ROWS = 4, 8, 16  # that are drawn for GQA
SLOWLY = 3  # the first blocks, which are shown one by one
MASKED = mix(PAPER, RULE, 0.9)


class Problem(NamedTuple):
    length: int
    causal: bool
    rows: int  # of a tile of queries
    packed: int  # the heads that share such a tile

    @classmethod
    def of(cls, run: Run, state: SmState) -> "Problem":
        sheet = next(sheet for sheet in tiling(run, [state]).sheets if sheet.ruled)
        loaded = {
            held.tile.tensor: np.subtract(held.tile.high, held.tile.low)[:-1]
            for own in state.parts
            for access, held in zip(own.accesses, state.held[own], strict=True)
            if held.tile and access.action == Action.TMA_LOAD
        }
        q, k, *_ = (loaded[name] for name in run.tensors if name in loaded)
        causal = any(patch.state == "skipped" for patch in sheet.patches.values)
        return cls(
            attention_length(run) or 0, causal, int(q.prod()), int(q.prod() // q[k.argmax()])
        )

    @property
    def blocks(self) -> int:
        """That are drawn along a side. One is what the queries on an SM meet of as many keys."""
        return min(max(math.ceil(self.length / Q_ROWS), 2), MAX_BLOCKS)


def score_chapters(say: Script, run: Run, problem: Problem) -> list[Chapter]:
    length, causal, square = problem.length, problem.causal, Square(say, problem)
    source = Source("simulated", say("problem", length=length, dimension=HEAD_DIM), say("a_count"))
    size, apart = byte_size(square.size), byte_size(square.apart)
    opening = [
        Beat(say("question"), square.scoring, source, 8, defines=("attention",)),
        Beat(say("weights"), square.weighing, source, 7),
    ]
    three = [
        Beat(
            say("first_kernel", length=length, size=size),
            partial(square.three, 0, 1),
            source,
            6,
            defines=("head",),
        ),
        Beat(say("other_kernels", size=apart), partial(square.three, 1, 4), source, 9),
    ]
    total = say("fused_total", fused=byte_size(square.fused(causal)), apart=apart)
    one = [
        Beat(say("fused"), partial(square.one, causal, 0, SLOWLY), source, 10, defines=("fusion",)),
        Beat(total, partial(square.one, causal, SLOWLY, None), source, 10),
    ]
    masking = Beat(
        say("mask") if causal else say("mask_aside"), square.masking, source, 6, defines=("causal",)
    )
    side = math.ceil(length / Q_ROWS)
    skipping = say("skip", needed=side * (side + 1) // 2, blocks=side**2)
    skips = Beat(skipping, partial(square.one, True, 0, None), source, 10)
    chapters = [
        Chapter(say("title"), opening),
        Chapter(say("three_kernels"), three),
        Chapter(say("one_kernel"), one),
    ]
    if causal:  # the mask belongs to the problem, so it comes before any kernel
        chapters.insert(1, Chapter(say("the_mask"), [masking]))
        one.append(skips)
    else:
        chapters.append(Chapter(say("the_mask"), [masking, skips]))
    return [*chapters, _packing(say, run, problem)]


class Square:
    """One head's scores, beside an SM and HBM."""

    def __init__(self, say: Script, problem: Problem) -> None:
        self.say, self.problem, self.side = say, problem, problem.blocks
        standard = standard_attention(problem.length, DTYPE)
        self.size = next(each.size for each in standard if each.tensor == "S")
        self.apart = sum(each.size for each in standard)

    def fused(self, causal: bool) -> float:
        queries, streamed, output = fused_attention(self.problem.length, DTYPE)
        side = math.ceil(self.problem.length / Q_ROWS)
        return queries.size + output.size + streamed.size * ((side + 1) / 2 / side if causal else 1)

    def _sheet(self, over: list[Shape], masked: float) -> list[Shape]:
        """`over` lies on the scores, and under their mask."""
        x, y, reach = SCORES.right, SCORES.y, SCORES.width * masked
        mask: list[Shape] = [
            Polygon(((x - reach, y), (x, y), (x, y + reach)), MASKED),
            Line(((x - reach, y), (x, y + reach)), INK),
        ]
        word = inside(self.say("masked"), SCORES.part(0.5, 0.1, 1, 0.4), style="bold")
        return [
            Bars((KEYS, QUERIES), mix(PAPER, TMA, 0.35)),
            Bars((OUTPUT, *SCORES.cells(self.side, self.side, 2)), PANEL),
            *over,
            *mask * (masked > 0),
            *faded(word, during(masked, 0.8, 1)),
            *inside(self.say("keys"), KEYS._replace(y=KEYS.y - 38), style="bold"),
            Label("Q", QUERIES.x - 12, QUERIES.centre[1], anchor="right", style="bold"),
            Label("O", OUTPUT.right + 12, OUTPUT.centre[1], style="bold"),
        ]

    def _places(self, moved: float) -> list[Shape]:
        return [
            Box(SM, PANEL, RULE),
            Box(HBM, PANEL, RULE),
            *inside(self.say("sms"), SM._replace(height=48), style="bold"),
            *inside(self.say("hbm"), HBM._replace(height=48), style="bold"),
            *figure(self.say("moved"), byte_size(round(moved, -3)), Area(SM.x, 480, 500, 120), TMA),
        ]

    def _formulas(self, count: int) -> list[Shape]:
        formulas = {"S = Q · Kᵀ": TENSOR, "P = softmax(S)": COMPUTE, "O = P · V": TMEM}
        rows = zip(list(formulas.items())[:count], (250, 350, 450), strict=False)
        return [Label(text, 740, y, 44, colour, style="bold") for (text, colour), y in rows]

    def scoring(self, progress: float) -> list[Shape]:
        top = 0.98 * progress
        done = Box(SCORES.part(0, 0, 1, top + 0.02), TENSOR, None, 0, 0.5)
        row = Bars(tuple(each.part(0, top, 1, top + 0.02) for each in (QUERIES, SCORES)), TENSOR)
        return self._sheet([done, row], 0) + self._formulas(1)

    def weighing(self, progress: float) -> list[Shape]:
        over: list[Shape] = [Box(SCORES, TENSOR, None, 0, 0.5)]
        for number, (row, result) in enumerate(
            zip(SCORES.cells(4, 1), OUTPUT.cells(4, 1), strict=True)
        ):
            now = during(4 * progress, number, number + 1)
            over.append(
                Box(row.part(0, 0, during(now, 0, 0.5), 1), mix(PAPER, COMPUTE, 0.6), radius=0)
            )
            over += [Box(row.towards(result, part(now, 0.5, 1)), TMEM, radius=0)] * (now > 0.5)
        return self._sheet(over, 0) + self._formulas(3)

    def masking(self, progress: float) -> list[Shape]:
        return self._sheet([Box(SCORES, TENSOR, None, 0, 0.5)], progress) + self._formulas(3)

    def three(self, first: int, last: int, progress: float) -> list[Shape]:
        """S goes out to HBM and comes back, and then P does."""
        position = between(first, last, progress)
        trip = min(int(position), last - 1)
        gone, (name, colour) = (
            part(position, trip, trip + 1),
            (("S", TENSOR), ("P", COMPUTE))[trip // 2],
        )
        stored: list[Shape] = []
        for place, (text, paint) in zip(
            STORED[: (trip + 1) // 2], (("S", TENSOR), ("P", COMPUTE)), strict=False
        ):
            stored += [
                Box(place, paint, None, 0, 0.5),
                *inside(text, place._replace(y=place.bottom, height=40), style="bold"),
            ]
        flying = SCORES.towards(STORED[trip // 2], 1 - gone if trip % 2 else gone)
        return [
            *self._sheet(
                [Box(OUTPUT.part(0, 0, 1, during(position, 3.7, 4)), TMEM, radius=0)],
                self.problem.causal,
            ),
            *self._places(between(position * self.size, self.apart, during(position, 3.7, 4))),
            *stored,
            Box(flying, colour, None, 0, 0.6),
            Label(name, *flying.centre, 40, anchor="centre", style="bold"),
        ]

    def one(self, causal: bool, first: int, last: int | None, progress: float) -> list[Shape]:
        """The blocks in turn. Only the one at hand exists, and only on the SM."""
        side, cells = self.side, SCORES.cells(self.side, self.side, 2)
        needed = [(r, c) for r in range(side) for c in range(r + 1 if causal else side)]
        position = between(first, last or len(needed), progress)
        number = min(int(position), len(needed) - 1)
        (row, column), now = needed[number], position - number
        done = tuple(cells[r * side + c] for r, c in needed[:number])
        keys, finished = KEYS.cells(1, side)[column], row + (position == len(needed))
        over: list[Shape] = [
            Bars(done, mix(PAPER, TENSOR, 0.22)),
            Bars((keys, QUERIES.cells(side, 1)[row]), SHARED),
            Box(OUTPUT.part(0, 0, 1, finished / side), TMEM, radius=0),
            Box(cells[row * side + column], TENSOR, radius=0),
        ]
        held: list[Shape] = [Box(HELD, mix(TENSOR, COMPUTE, 0.5), radius=0)]
        if last:  # slowly enough to see a block come, be scored and weighed, and go
            loading = STREAMED._replace(width=30).towards(
                HELD._replace(y=HELD.y - 28, height=20), part(now, 0, 0.35)
            )
            block = HELD.towards(Area(HELD.right + 8, HELD.y, 20, HELD.height), part(now, 0.8, 1))
            colour = TENSOR if now < 0.58 else COMPUTE if now < 0.8 else TMEM
            held = [
                Box(loading, TMA, radius=0),
                *faded([Box(block, colour, radius=0)], during(now, 0.35, 0.42)),
            ]
        return [
            *self._sheet(over, causal),
            *self._places(self.fused(causal) * position / len(needed)),
            Box(STREAMED, mix(PAPER, TMA, 0.35), radius=0),
            *inside(self.say("keys"), STREAMED._replace(y=STREAMED.bottom, height=44)),
            *held,
            *inside(
                self.say("one_block"), Area(SM.x, HELD.bottom + 20, SM.width, 60), SMALL, QUIET
            ),
        ]


def _packing(say: Script, run: Run, problem: Problem) -> Chapter:
    """With the run's own heads if it packs them, and else as an example."""
    heads = problem.packed if problem.packed > 1 else EXAMPLE_HEADS
    drawn = min(heads, MAX_HEADS)
    columns, each = Area(70, 190, 460, 380).cells(1, drawn, 16), TILE_ROWS // drawn
    tile, shared = Area(690, 190, 170, 380), Area(1040, 190, 150, 380)
    colours = [mix(TMA, TMEM, n / (drawn - 1)) for n in range(drawn)]

    def picture(linked: float, packed: float) -> list[Shape]:
        shapes: list[Shape] = [Box(shared, mix(PAPER, SHARED, 0.6), radius=0)]
        titles = {say("query_heads"): Area(70, 0, 460, 0), say("shared_head"): shared.inset(-40)}
        for title, area in titles.items():
            shapes += inside(title, area._replace(y=116, height=62), style="bold")
        packing = [
            Box(tile, PANEL, INK, 0),
            *inside(say("one_tile_of"), tile.inset(-50)._replace(y=116, height=62), style="bold"),
        ]
        shapes += faded(packing, min(8 * packed, 1))
        for head, (column, colour) in enumerate(zip(columns, colours, strict=True)):
            rows = column.cells(TILE_ROWS, 1, 3)
            shapes.append(Bars(tuple(rows), mix(PAPER, colour, 0.3)))
            copy = shared.towards(column.inset(12), staggered(linked, head, drawn, 0.4))
            shapes += faded(
                [Box(copy, None, SHARED, 0), Box(copy, SHARED, None, 0, 0.3)],
                1 - min(8 * packed, 1),
            )
            for row in range(each):  # the heads take turns down the tile, position by position
                place = row * drawn + head
                come = staggered(packed, place, each * drawn, 0.25)
                shapes.append(
                    Box(
                        rows[row].towards(tile.cells(each * drawn, 1, 3)[place], come),
                        colour,
                        radius=0,
                    )
                )
        return shapes

    source = Source.of(run) if problem.packed > 1 else Source("simulated", say("no_gqa"))
    packs = say("packs", heads=heads, positions=problem.rows // heads, rows=problem.rows)
    beats = [
        Beat(
            say("gqa", heads=heads),
            lambda progress: picture(progress, 0),
            source,
            6,
            defines=("GQA",),
        ),
        Beat(packs, partial(picture, 1), source, 8),
    ]
    return Chapter(say("sharing"), beats)
