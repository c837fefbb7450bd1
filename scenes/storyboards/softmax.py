"""Online softmax on one small row, conditional rescaling, and what that saves a real kernel."""

from functools import partial

import numpy as np

from warpsight.scenes.figures.cards import conclusion, question
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
    LEFT,
    PANEL,
    QUIET,
    RIGHT,
    RULE,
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
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.storyboards.softmax_kernel import kernel_chapter
from warpsight.scenes.subject import Subject, attention_length
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Table
from warpsight.sim.teaching.softmax import CLASSIC, FA4, State, advance

# One row in four blocks: a start, a small rise, no rise, and a leap past FA4's threshold.
SCORES = np.array([[1, 2], [4, 3], [2, 0], [12, 11]], np.float32)
VALUES = np.array([[4, 8], [2, 6], [8, 4], [3, 6]], np.float32)
EXAMPLE = Source(
    "simulated · in NumPy",
    "One example row of scores, in four blocks",
    "In base 2, with one number for V and O",
)
PLOT, TABLE = Area(230, 104, RIGHT - 230, 226), Area(230, 336, RIGHT - 230, 278)
ROWS, GIVEN = ("scores", "values", "r", "rescale by", "weights", "sum", "O"), 2
ROOM = mix(PANEL, TMEM, 0.2)
TALLEST = float(SCORES.max()) + 2


def fits(run: Run) -> bool:
    return attention_length(run) is not None


def storyboard(subject: Subject) -> Storyboard:
    source = Source.of(subject.run)
    asked = "Softmax needs a whole row. How can attention take it one block at a time?"
    points = [
        "Each row keeps only a reference, a sum and O, however many keys there are.",
        "Any reference gives the same result. It only has to keep the weights in range.",
    ]
    chapters = [_classic(), _conditional(), kernel_chapter(subject)]
    if saving := _saving(subject):
        points.append(saving)
    opening = question("Online softmax", asked, source)
    return Storyboard([opening, *chapters, conclusion(points, source)])


def _states(threshold: float) -> list[State]:
    states: list[State] = []
    for scores, values in zip(SCORES, VALUES, strict=True):
        before = states[-1] if states else None
        states.append(advance(before, scores[None], values[:, None], threshold, alpha=1))
    return states


def _number(value: Table | float) -> str:
    return f"{np.asarray(value).item():.4g}"


def _factor(state: State) -> str:
    return f"1/{1 / state.factor.item():,.0f}"


def _row(threshold: float, first: int, taken: int, progress: float) -> list[Shape]:
    """Blocks `first` up to `taken` are worked through, and those before them are done."""
    states, position = _states(threshold), between(first, taken, progress)
    meanings = {"reference r": TMEM} | ({f"up to r + {threshold:g}": ROOM} if threshold else {})
    shapes: list[Shape] = []
    for (meaning, colour), y in zip(meanings.items(), (190, 224), strict=False):
        shapes += [Box(Area(LEFT, y - 8, 16, 16), colour, radius=2), Label(meaning, LEFT + 24, y)]
    for name, row in zip(ROWS, TABLE.cells(len(ROWS), 1), strict=True):
        shapes.append(Label(name, TABLE.x - 20, row.centre[1], colour=QUIET, anchor="right"))
    columns = zip(PLOT.cells(1, len(states), 12), TABLE.cells(1, len(states), 12), strict=True)
    for number, (plot, column) in enumerate(columns):
        done, state = during(position, number, number + 1), states[number]
        whole = plot._replace(height=TABLE.bottom - PLOT.y)
        was, now = states[max(number - 1, 0)].reference.item(), state.reference.item()
        reference = between(was, now, eased(during(done, 0, 0.4))) if done else None
        shapes += [
            Box(whole, PANEL, QUIET if first <= number < taken else None),
            *_scores(SCORES[number], reference, threshold, plot),
            *_workings(SCORES[number], VALUES[number], state, done, column),
        ]
    return shapes


def _scores(scores: Table, reference: float | None, threshold: float, plot: Area) -> list[Shape]:
    def up_to(low: float, high: float, within: Area) -> Area:
        top, bottom = (1 - min(score / TALLEST, 0.98) for score in (high, low))
        return within.part(0, top, 1, bottom)

    cells = [cell.part(0.25, 0, 0.75, 1) for cell in plot.cells(1, len(scores))]
    bars = tuple(up_to(0, max(float(s), 0.1), cell) for s, cell in zip(scores, cells, strict=True))
    if reference is None:
        return [Bars(bars, RULE)]
    room = up_to(reference, reference + threshold, plot.part(0.01, 0, 0.99, 1))
    line = Line(((room.x, room.bottom), (room.right, room.bottom)), TMEM, 3)
    return [Bars((room,), ROOM), Bars(bars, COMPUTE), line]


def _workings(scores: Table, values: Table, state: State, done: float, column: Area) -> list[Shape]:
    """The lines come one after another."""
    rescales = state.factor.item() < 1
    lines = (
        (map(_number, scores), INK),
        (map(_number, values), INK),
        ([_number(state.reference)], TMEM),
        ([_factor(state)], TMEM) if rescales else (["–"], QUIET),
        (map(_number, np.exp2(scores - state.reference)), INK),
        ([_number(state.total)], INK),
        ([_number(state.output)], INK),
    )
    shapes: list[Shape] = []
    for number, row in enumerate(
        column.cells(len(ROWS), 1)[: GIVEN + int(done * (len(ROWS) - GIVEN))]
    ):
        texts, colour = list(lines[number][0]), lines[number][1]
        for text, cell in zip(texts, row.cells(1, len(texts)), strict=True):
            shapes.append(Label(text, *cell.centre, 24, colour, "centre"))
    return shapes


def _result(states: list[State]) -> str:
    output, total = states[-1].output, states[-1].total
    return f"{_number(output)} / {_number(total)} = {_number(output / total)}"


def _classic() -> Chapter:
    states, row = _states(CLASSIC), partial(_row, CLASSIC)
    first, second, _, last = states
    weights = np.exp2(SCORES - SCORES.max())
    at_once = (weights * VALUES).sum() / weights.sum()
    captions = (
        f"The first block's highest score, {_number(first.reference)}, becomes the reference. We "
        "sum the weights, and the weighted values in O.",
        f"The next block has a {_number(second.reference)}. The reference moves up, so the old sum "
        f"and O are rescaled by {_factor(second)} before we add to them.",
        f"The third block changes no maximum. The fourth does, and rescales by {_factor(last)}.",
        f"O over the sum is {_result(states)}. Softmax over the whole row at once gives "
        f"{_number(at_once)}.",
    )
    intro = (
        "A key's weight is 2^(score − r). The reference r cancels out in the end, and is there to "
        "keep the weights from overflowing."
    )
    beats = [
        Beat(intro, still(row(0, 0, 0)), EXAMPLE),
        Beat(captions[0], partial(row, 0, 1), EXAMPLE, 3, study=1),
        Beat(captions[1], partial(row, 1, 2), EXAMPLE, 3, study=1),
        Beat(captions[2], partial(row, 2, 4), EXAMPLE, 5),
        Beat(captions[3], still(row(4, 4, 1)), EXAMPLE),
    ]
    return Chapter("One block at a time", beats)


def _conditional() -> Chapter:
    states, row = _states(FA4), partial(_row, FA4)
    leap = SCORES[-1].max() - states[-2].reference.item()
    first = (
        f"FlashAttention-4 moves the reference only for a score more than {FA4:g} above it. "
        f"Weights may grow to {2**FA4:g}, which fp16 holds."
    )
    second = f"Only the leap of {leap:g} rescales. The result is the same: {_result(states)}."
    beats = [
        Beat(first, partial(row, 0, 3), EXAMPLE, 6, study=1),
        Beat(second, partial(row, 3, 4), EXAMPLE, 3, study=1, poster=True),
    ]
    return Chapter("Conditional rescaling", beats)


def _saving(subject: Subject) -> str | None:
    """The most that the threshold can save the subject's own kernel, if that kernel votes."""
    votes = np.isin(subject.run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED))
    if not (votes.any() and subject.kernel):
        return None
    job = subject.variant()
    always, never = job.simulate(branches=lambda *where: True), job.simulate()
    if not (always.time_us and never.time_us):
        return None
    saving = 1 - never.time_us / always.time_us
    return (
        f"So rescales can be rare. That saves the run named above up to {saving:.0%} of its time."
    )
