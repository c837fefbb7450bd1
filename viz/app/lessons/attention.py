"""What attention computes, and how its work grows."""

import numpy as np

from warpsight.sim.run import Run
from warpsight.sim.teaching.attention import BLOCK_FLOPS, WORDS, attend, needed_blocks
from warpsight.sim.teaching.softmax import BLOCK
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    numbers,
    time_of,
)

LENGTHS = (1024, 2048, 4096)
MASKS = {False: "every word", True: "no later word"}
BLOCKS, WORK = "Blocks of scores for a head", "Work for a head"
SQUARE_LEFT, SQUARE = 720, 192


def picture(word: str, causal: bool, length: int) -> Picture:
    drawing = Drawing("One word's scores, weights and output, and the scores of a long text")
    _draw_row(drawing, word, causal)
    needed = needed_blocks(length, causal)
    drawing.text(SQUARE_LEFT, 18, f"S for {length:,} words", "strong")
    side = SQUARE / len(needed)
    for (row, column), is_needed in np.ndenumerate(needed):
        x, y = SQUARE_LEFT + side * column, 36 + side * row
        drawing.box(x, y, side - 1, side - 1, "tensor" if is_needed else "faint")
    drawing.key(SQUARE_LEFT, 250, "tensor", f"a block of {BLOCK} × {BLOCK} scores")
    return Picture(drawing, _figures(int(needed.sum()) * BLOCK_FLOPS))


def _figures(flops: float) -> Figures:
    return {BLOCKS: f"{flops / BLOCK_FLOPS:,.0f}", WORK: f"{flops / 1e9:.2f} billion FLOPs"}


def _draw_row(drawing: Drawing, word: str, causal: bool) -> None:
    def pair(values: tuple[float, ...]) -> str:
        return "({:.2g}, {:.2g})".format(*(round(value, 1) for value in values))

    row = list(WORDS).index(word)
    scores, weights, output = (table[row] for table in attend(causal))
    drawing.text(18, 18, f"“{word}” asks with the query {pair(WORDS[word][0])}", "strong")
    heads = {18: "word", 100: "its key", 180: "score: query · key / √2", 340: "weight, by softmax"}
    for x, name in (heads | {570: "its value"}).items():
        drawing.text(x, 44, name, "quiet")
    for number, (other, (_, key, value)) in enumerate(WORDS.items()):
        y = 70 + 27 * number
        drawing.text(18, y, other, "strong" if other == word else "")
        drawing.text(100, y, pair(key))
        drawing.text(180, y, f"{scores[number]:.2f}" if np.isfinite(scores[number]) else "hidden")
        drawing.box(340, y - 10, 170, 20, "faint")
        drawing.box(340, y - 10, 170 * weights[number], 20, "compute")
        drawing.text(552, y, f"{weights[number]:.0%}", "", "end")
        drawing.text(570, y, pair(value))
    drawing.line(18, 226, 640, 226)
    drawing.text(552, 246, "Its output is the values, averaged with these weights:", "", "end")
    drawing.text(570, 246, pair(tuple(output)), "strong")


def ending(word: str, causal: bool, length: int) -> Ending:
    def example(masked: bool) -> Example:
        label = f"{length:,} words, {'causal' if masked else 'not causal'}"
        return Example(label, "fa4", {"seq_len": length, "causal": masked})

    return Ending(
        example(causal),
        example(not causal),
        "This is a real kernel for attention, with 32 heads and vectors of 128 numbers. Its tensor "
        "cores compute just the blocks in the picture. It skips keys for 256 queries at a time, so "
        "the causal kernel does a little more than half of the work. It saves less time than that, "
        "because every CTA still has to start and to write its output.",
        _evidence,
        picture(word, causal, length).figures,
    )


def _evidence(run: Run) -> Figures:
    assert run.flops
    return {**_figures(run.flops / int(str(run.params["heads"]))), **time_of(run)}


LESSON = Lesson(
    name="Attention",
    title="Attention lets each word look at the others",
    text=(
        "A language model gives each word three vectors: a query for what it seeks, a key for what "
        "it offers, and a value. In *attention*, a word scores every key by its dot product with "
        "its own query. *Softmax* takes the exponential of each score and divides by their sum. "
        "These weights then average the values.",
        "Stack the queries, keys and values of all words as the rows of Q, K and V. Attention is "
        "then two GEMMs with a softmax between: S = Q·Kᵀ, P = softmax(S) and O = P·V. A model runs "
        "many of these side by side, called *heads*. One that writes text hides all later words "
        "from each query, which is called *causal* attention.",
    ),
    exercise="Whom does “it” look at? Choose “cat”, and hide the later words. Then double the "
    "length of the text, and see how the work grows: S has a score for every pair of words.",
    answer="“it” gives 85% of its weight to “cat”, so its output is close to the value of “cat”. "
    "“cat” looks at “slept” and “purred”, but with later words hidden, it has only “The” and "
    "itself. Twice the words make four times the scores, and four times the work.",
    simplified="the sentence's vectors are made up, and have 2 numbers. Those on the right have "
    "128. Scores are divided by the square root of that count, to keep them small.",
    watch="The green bars are the two GEMMs, and the teal ones are the softmax. Two warpgroups "
    "take turns, so that one does its softmax while the tensor core works for the other.",
    controls=(
        Control("word", "The word that asks", {word: word for word in WORDS}, "it"),
        Control("causal", "It may look at", MASKS, False),
        Control("length", "Words in a real text", numbers(LENGTHS), 2048),
    ),
    picture=picture,
    ending=ending,
)
