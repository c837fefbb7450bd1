"""The real fa4 at work on online softmax: its votes, its timeline, and its tiles in TMEM."""

from collections import defaultdict

import numpy as np

from warpsight.jobs.online_softmax import BLOCKS, prepare_fa4
from warpsight.scenes.figures.charts import key
from warpsight.scenes.figures.contrast import contrast
from warpsight.scenes.figures.playback import stage_time
from warpsight.scenes.figures.timeline import TENSOR_CORE
from warpsight.scenes.shapes import (
    COLOUR,
    LEFT,
    PANEL,
    QUIET,
    RIGHT,
    RULE,
    SMALL,
    TMEM,
    Area,
    Bars,
    Box,
    Label,
    Shape,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, still
from warpsight.scenes.subject import Subject, leading_sm
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.tables import Table
from warpsight.sim.teaching.fa4_values import ROWS, Computed
from warpsight.sim.teaching.heat_maps import HeatMap, heat_maps
from warpsight.sim.teaching.softmax import (
    BLOCK,
    CLASSIC,
    FA4,
    WARP_ROWS,
    exact_attention,
    make_inputs,
    relative_error,
)
from warpsight.viz.palette import TILE_COLOURS

ORIGIN = "simulated · computed from fa4's own instructions"
TASK = f"{ROWS} rows against {BLOCKS * BLOCK:,} keys"
CHANGED = "For the classic rule, fa4's threshold is set to 0"
MAPS = Area(230, 104, RIGHT - 230, 474)
CELL = 8, 32  # rows and columns of a tile in one cell of a map
SHADES = 12


def kernel_chapter(subject: Subject) -> Chapter:
    kernel = prepare_fa4(subject.progress)
    normal, rising = make_inputs("normal", BLOCKS), make_inputs("rising", BLOCKS)
    rules = {
        "At every new maximum": kernel.compute(normal, CLASSIC),
        f"Past a threshold of {FA4:g}": kernel.compute(normal, FA4),
    }
    beats = [*_votes(rules, exact_attention(normal)), _timelines(rules)]
    return Chapter("In the real kernel", [*beats, _tiles(kernel.compute(rising, FA4))])


def _by_warp(computed: Computed) -> Table:
    return computed.votes.reshape(BLOCKS, -1).T


def _votes(rules: dict[str, Computed], exact: Table) -> list[Beat]:
    halves = Area(LEFT, 150, RIGHT - LEFT, 400).cells(1, 2, 56)
    shapes = key({"the warp rescales": TMEM, "it does not": RULE}, RIGHT, 602)
    pictures, counts = [], []
    for (name, each), half in zip(rules.items(), halves, strict=True):
        votes, error = _by_warp(each), relative_error(each.result, exact)
        cells = half.part(0, 0, 1, 0.9).cells(len(votes), BLOCKS, 3)
        by_vote = [
            [c for c, v in zip(cells, votes.flat, strict=True) if v == vote] for vote in (0, 1)
        ]
        counts.append(f"{votes.sum()} of {votes[:, 1:].size}")
        shapes = [
            *shapes,
            Label(name, half.x, 122, 26, style="bold"),
            Bars(tuple(by_vote[0]), RULE),
            Bars(tuple(by_vote[1]), TMEM),
            Label(f"{len(votes)} warps down, {BLOCKS} blocks across", half.x, 528, SMALL, QUIET),
            Label(f"{counts[-1]} rescale. Error of O: {error:.3%}", half.x, 560),
        ]
        pictures.append(still(shapes))
    source = Source(ORIGIN, f"{TASK}, all unit normal", CHANGED)
    captions = (
        f"A warp rescales if any of its {WARP_ROWS} rows must. On random inputs, the classic rule "
        f"does so {counts[0]} times.",
        f"With the threshold it does so {counts[1]} times.",
    )
    return [Beat(*each, source, study=1.5) for each in zip(captions, pictures, strict=True)]


def _timelines(rules: dict[str, Computed]) -> Beat:
    runs = {name: each.run for name, each in rules.items()}
    classic, conditional = runs.values()
    cycles = 6 * stage_time(sm_state(conditional, leading_sm(conditional)))
    caption = (
        f"These votes steer each SM's correction warps. The kernel takes {classic.time_us:.1f} µs "
        f"under the classic rule, and {conditional.time_us:.1f} µs with the threshold."
    )
    picture = contrast(runs, ("correction", TENSOR_CORE), cycles)
    used = f"One head uses only {len(conditional.blocks)} SMs, so most tensor cores are idle"
    source = Source.of(conditional, used)
    return Beat(caption, picture, source, motion=4, study=2)


def _tiles(computed: Computed) -> Beat:
    """The blocks appear from left to right."""
    maps, votes = heat_maps(computed, *CELL), _by_warp(computed)
    fixed = key({"a warp rescales its rows": TMEM}, RIGHT, 602)
    fixed.append(Label(f"Rows run down, and {BLOCKS} blocks across", MAPS.x, 602, SMALL, QUIET))
    blocks: list[list[Shape]] = [[] for _ in range(BLOCKS)]
    for each, area in zip(maps, MAPS.cells(len(maps), 1, 10), strict=True):
        fixed += [Box(area, PANEL, radius=0), *_legend(each, area.centre[1])]
        shades = each.shades.reshape(len(each.shades), BLOCKS, -1)
        for block, column in enumerate(area.cells(1, BLOCKS)):
            blocks[block] += _shaded(shades[:, block], column, _paint(each))
            if each.name != "S":  # a rescale leaves the scores as they are
                warps = zip(column.cells(len(votes), 1), votes[:, block], strict=True)
                marks = (rows.inset(1)._replace(width=4) for rows, vote in warps if vote)
                blocks[block].append(Bars(tuple(marks), TMEM))

    def picture(progress: float) -> list[Shape]:
        return fixed + [shape for block in blocks[: round(progress * BLOCKS)] for shape in block]

    caption = (
        "Now the scores S rise from key to key. The weights P and the output O grow with them, "
        "until a rescale brings them back down."
    )
    source = Source(ORIGIN, f"The tiles in TMEM: {TASK}", "A cell shows the largest value in it")
    return Beat(caption, picture, source, motion=5, study=3)


def _paint(heat_map: HeatMap) -> str:
    return COLOUR[TILE_COLOURS[heat_map.name]]


def _legend(heat_map: HeatMap, y: float) -> list[Shape]:
    ramp = Area(LEFT, y + 12, MAPS.x - LEFT - 24, 12)
    return [
        Label(heat_map.name, LEFT, y - 40, 26, style="bold"),
        Label(heat_map.meaning, LEFT, y - 10, SMALL, QUIET),
        *_shaded(np.linspace(0, 1, SHADES + 1)[None], ramp, _paint(heat_map)),
        Label(heat_map.low, ramp.x, y + 42, SMALL, QUIET),
        Label(heat_map.high, ramp.right, y + 42, SMALL, QUIET, "right"),
    ]


def _shaded(shades: Table, area: Area, colour: str) -> list[Shape]:
    """One shape for each shade, since many shapes are slow to draw."""
    by_shade = defaultdict(list)
    for cell, shade in zip(area.cells(*shades.shape), shades.flat, strict=True):
        by_shade[round(shade * SHADES)].append(cell.inset(-0.5))  # so that no seams show
    return [
        Bars(tuple(cells), mix(PANEL, colour, shade / SHADES)) for shade, cells in by_shade.items()
    ]
