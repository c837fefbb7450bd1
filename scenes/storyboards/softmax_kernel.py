"""The whole of the real fa4 on ordinary inputs: which warps rescale, and what that costs."""

from functools import lru_cache, partial

from warpsight.jobs.build import Progress
from warpsight.jobs.online_softmax import BLOCKS, prepare_fa4
from warpsight.scenes.figures.charts import Row, key, racing
from warpsight.scenes.lettering import inside
from warpsight.scenes.motion import staggered
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    LEFT,
    PANEL,
    QUIET,
    RIGHT,
    RULE,
    SMALL,
    TENSOR,
    TMEM,
    Area,
    Bars,
    Shape,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source
from warpsight.sim.teaching.fa4_values import ROWS, Computed
from warpsight.sim.teaching.softmax import BLOCK, CLASSIC, FA4, WARP_ROWS, make_inputs

VOTES, BELOW = Area(190, 140, RIGHT - 190, 290), Area(LEFT, 480, RIGHT - LEFT, 130)


@lru_cache(1)  # they are the same whatever the subject and the language
def fa4_values(progress: Progress | None) -> dict[tuple[str, float], Computed]:
    """By the kind of input, and the threshold."""
    kernel = prepare_fa4(progress)
    return {
        (kind, threshold): kernel.compute(make_inputs(kind, BLOCKS), threshold)
        for kind in ("rising", "normal")
        for threshold in (CLASSIC, FA4)
    }


def kernel_chapter(say: Script, classic: Computed, lazy: Computed) -> Chapter:
    before, after = (each.votes.reshape(BLOCKS, -1).T for each in (classic, lazy))
    cells = VOTES.cells(len(before), BLOCKS, 4)
    furniture = [
        Bars(tuple(cells), PANEL),
        *key({say("rescales"): TMEM, say("does_not"): RULE}, RIGHT, 114),
        *inside(say("warps"), Area(LEFT, VOTES.y, 130, VOTES.height), colour=QUIET, anchor="left"),
        *inside(
            say("blocks_across"), Area(VOTES.x, VOTES.bottom + 4, VOTES.width, 28), SMALL, QUIET
        ),
    ]

    def votes(come: float, gone: float) -> list[Shape]:
        """The classic rule's come block by block. Then those go that the threshold does without."""
        plain, marks = [], []
        for number, (cell, was, stays) in enumerate(
            zip(cells, before.flat, after.flat, strict=True)
        ):
            shown, left = (staggered(each, number % BLOCKS, BLOCKS, 0.15) for each in (come, gone))
            plain.append(cell.part(0, 0, shown, 1))
            marks.append(cell.part(0, 0, shown * (was + (int(stays) - was) * left), 1))
        return [
            *furniture,
            Bars(tuple(plain), RULE),
            Bars(tuple(m for m in marks if m.width), TMEM),
        ]

    times = {
        say("every_maximum"): classic.run.time_us or 0,
        say("with_threshold"): lazy.run.time_us or 0,
    }
    rows = [Row(name, time, f"{time:.1f} µs", TENSOR) for name, time in times.items()]

    def timed(progress: float) -> list[Shape]:
        return votes(1, 1) + racing(rows, BELOW, progress)

    source = Source("simulated", say("task", rows=ROWS, keys=BLOCKS * BLOCK), say("changed"))
    chances, (slow, fast) = before[:, 1:].size, (f"{time:.1f}" for time in times.values())
    beats = [
        Beat(
            say("votes", rows=WARP_ROWS, count=int(before.sum()), chances=chances),
            lambda progress: votes(progress, 0),
            source,
            6,
        ),
        Beat(say("votes_after", count=int(after.sum())), partial(votes, 1), source, 5),
        Beat(say("times", slow=slow, fast=fast), timed, source, 4),
    ]
    return Chapter(say("whole_kernel"), beats)
