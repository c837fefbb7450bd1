"""Online softmax on one row of the real fa4, conditional rescaling, and what that saves."""

from functools import partial

import numpy as np

from warpsight.jobs.online_softmax import BLOCKS
from warpsight.scenes.figures.cards import summing_up
from warpsight.scenes.script import Script
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard
from warpsight.scenes.storyboards.softmax_kernel import fa4_values, kernel_chapter
from warpsight.scenes.storyboards.softmax_row import FP16_MAX, KEYS_A_BAR, ROW, Row
from warpsight.scenes.subject import Subject, attention_length
from warpsight.sim.run import Run
from warpsight.sim.tables import Action
from warpsight.sim.teaching.softmax import BLOCK, CLASSIC, FA4, exact_attention, make_inputs


def fits(run: Run) -> bool:
    return attention_length(run) is not None


def storyboard(subject: Subject) -> Storyboard:
    say, computed = subject.say, fa4_values(subject.progress)
    exact = exact_attention(make_inputs("rising", BLOCKS))[ROW]
    column = int(exact.argmax())
    classic, lazy = (Row(say, computed["rising", t], column, t) for t in (CLASSIC, FA4))
    source = Source("simulated", say("one_row", keys=BLOCKS * BLOCK), say("a_bar", keys=KEYS_A_BAR))
    whole = [
        Beat(say("formula"), classic.weighing, source, 7),
        Beat(say("output"), classic.averaging, source, 7),
        Beat(say("overflow", most=FP16_MAX), classic.overflowing, source, 7, defines=("fp16",)),
        Beat(say("reference"), classic.subtracting, source, 9),
    ]
    points = [say("point_three"), say("point_any"), *_saving(subject)]
    return Storyboard(
        [
            Chapter(
                say("title"),
                [Beat(say("question"), classic.arriving, source, 7, defines=("softmax",))],
            ),
            Chapter(say("whole_row"), whole),
            _classic(say, classic, float(exact[column]), source._replace(caveat=say("changed"))),
            _conditional(say, classic, lazy, source),
            kernel_chapter(say, computed["normal", CLASSIC], computed["normal", FA4]),
            summing_up(say, points, partial(lazy.walking, 0, BLOCKS), Source.of(subject.run)),
        ]
    )


def _classic(say: Script, row: Row, exact: float, source: Source) -> Chapter:
    block, walk = row.rescales[0], row.walking
    factor = f"{2 ** (row.references[block - 1] - row.references[block]):.2f}"
    result = say("result", result=f"{row.result:.3f}", exact=f"{exact:.3f}")
    beats = [
        Beat(say("blocks", keys=BLOCK), row.forgetting, source, 5),
        Beat(say("first_block"), partial(walk, 0, block), source, 6),
        Beat(say("higher"), partial(walk, block, block + 0.35), source, 4),
        Beat(
            say("rescale", factor=factor),
            partial(walk, block + 0.35, block + 1),
            source,
            7,
            defines=("rescale",),
        ),
        Beat(
            say("onward"), partial(walk, block + 1, BLOCKS), source, 16, defines=("online softmax",)
        ),
        Beat(result, row.dividing, source, 5),
    ]
    return Chapter(say("block_by_block"), beats)


def _conditional(say: Script, classic: Row, row: Row, source: Source) -> Chapter:
    block, walk = row.rescales[0], row.walking
    allowed = say("threshold", threshold=round(FA4), most=round(2**FA4))
    fewer = say(
        "fewer", lazy=len(row.rescales), classic=len(classic.rescales), result=f"{row.result:.3f}"
    )
    beats = [
        Beat(say("costly", count=len(classic.rescales)), classic.counting, source, 6),
        Beat(
            allowed,
            partial(walk, 0, block + 0.35),
            source,
            9,
            poster=True,
            defines=("FlashAttention",),
        ),
        Beat(say("at_last"), partial(walk, block + 0.35, block + 1), source, 5),
        Beat(fewer, partial(walk, block + 1, BLOCKS), source, 11),
    ]
    return Chapter(say("rarely"), beats)


def _saving(subject: Subject) -> list[str]:
    """The most that the threshold can save the subject's own kernel, if that kernel votes."""
    votes = np.isin(subject.run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED))
    if not (votes.any() and subject.kernel):
        return []
    job = subject.variant()
    always, never = job.simulate(branches=lambda *where: True), job.simulate()
    if not (always.time_us and never.time_us):
        return []
    return [subject.say("point_saving", saving=f"{1 - never.time_us / always.time_us:.0%}")]
