"""The nine GEMM steps: where each one's cycles go, and which loss it removed."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

from warpsight.kernels.blackwell import ENTRIES
from warpsight.kernels.entry import Entry
from warpsight.scenes.figures.cards import conclusion, question
from warpsight.scenes.figures.charts import key
from warpsight.scenes.figures.playback import typical_window
from warpsight.scenes.figures.timeline import (
    LOADS,
    TENSOR_CORE,
    Strip,
    Timeline,
    lanes_of,
    strip_of,
)
from warpsight.scenes.lettering import inside, percent
from warpsight.scenes.shapes import (
    COLOUR,
    INK,
    LEFT,
    PANEL,
    QUIET,
    RIGHT,
    SMALL,
    Area,
    Bars,
    Box,
    Label,
    Shape,
    between,
    during,
    eased,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.subject import Subject, is_finished_simulation, leading_sm
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.wording import listed
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.teaching.ladder import Rung, removed, rung_of
from warpsight.viz.palette import BREAKDOWN_KEY, by_colour

WHOLE_PROBLEM = [entry for entry in ENTRIES if "tile_n" in entry.defaults]  # the others do one tile
CHAPTERS = {"One tile, then the grid": 3, "Loading ahead": 3, "Sharing the work": 3}  # their steps
CYCLES_SHOWN = 8000
TABLE, BELOW = Area(LEFT, 134, RIGHT - LEFT, 342), Area(LEFT, 492, RIGHT - LEFT, 124)
BARS_LEFT, BARS_WIDTH = 470, 560


class Step(NamedTuple):
    entry: Entry
    rung: Rung
    timeline: Timeline
    source: Source


def fits(run: Run) -> bool:
    return is_finished_simulation(run) and run.kernel in (entry.name for entry in WHOLE_PROBLEM)


def storyboard(subject: Subject) -> Storyboard:
    """The subject gives the problem's size and the GPU. Each step keeps its own tile and ring."""
    shape = {name: subject.run.params.get(name) for name in "MNK"}
    sizes = [shape if entry in WHOLE_PROBLEM else {} for entry in ENTRIES]
    for entry, size in zip(ENTRIES, sizes, strict=True):
        try:
            entry.complete(size)  # before any is built
        except InputError as error:
            raise InputError(
                f"ladder runs every step, and {entry.name} refuses: {error}"
            ) from error
    steps = [
        _step(entry, subject.other(entry.name, **size).simulate())
        for entry, size in zip(ENTRIES, sizes, strict=True)
    ]
    beats = [
        Beat(
            _caption(steps, n),
            partial(_picture, steps, n),
            step.source,
            3,
            poster=step == steps[-1],
        )
        for n, step in enumerate(steps)
    ]
    whole = [(n, step.rung) for n, step in enumerate(steps, start=1) if step.entry in WHOLE_PROBLEM]
    (first, slow), (last, fast) = whole[0], whole[-1]
    gains = {n: a.time_us / b.time_us for (_, a), (n, b) in pairwise(whole)}
    best = max(gains, key=lambda n: gains[n])
    uses = [percent(rung.shares[Reason.TENSOR_CORE]) for rung in (slow, fast)]
    points = [
        f"From step {first} to step {last}, the same sums go from {slow.time_us:,.1f} µs to "
        f"{fast.time_us:,.1f} µs.",
        f"The tensor cores are the same. They work {uses[1]} of the time instead of {uses[0]}.",
        f"Step {best} gains most, {gains[best]:.2f}×. Find the largest loss, and remove it first.",
    ]
    source = Source(str(subject.run.origin), f"{ENTRIES[0].name} to {ENTRIES[-1].name}")
    asked = "Nine kernels for one GEMM, each with one new idea. Which wait does each idea remove?"
    chapters = [question("The GEMM ladder", asked, source)]
    for title, count in CHAPTERS.items():
        chapters.append(Chapter(title, beats[:count]))
        del beats[:count]
    bars = "From here on the problem stays the same. Green is its work, and the rest is lost."
    chapters[1].beats.append(
        Beat(bars, still(_picture(steps, first - 1, 1)), steps[first - 1].source)
    )
    return Storyboard([*chapters, conclusion(points, source)])


def _step(entry: Entry, run: Run) -> Step:
    if not is_finished_simulation(run):
        raise InputError(f"ladder runs every step, and {entry.name} fails on this GPU.")
    sm = leading_sm(run)
    window, lanes = typical_window(sm_state(run, sm), CYCLES_SHOWN), lanes_of(run, sm)
    window = window._replace(end=min(window.start + CYCLES_SHOWN, run.cycles or 0))
    loads = lanes.get(LOADS) or lanes["Global memory"]
    strips = [strip_of(run, lane, window) for lane in (loads, lanes[TENSOR_CORE])]
    strips[0] = Strip("Loads and stores" if loads.name != LOADS else LOADS, *strips[0][1:])
    timeline = Timeline(strips, window, BELOW, window.start, "cycles")
    return Step(entry, rung_of(run), timeline, Source.of(run, "Below: a typical stretch of one SM"))


def _caption(steps: list[Step], number: int) -> str:
    entry, rung, *_ = steps[number]
    if not number:
        return f"Step 1. {entry.summary}. All SMs but one are idle."
    before = steps[number - 1]
    also = [
        f"{name}={value}"
        for name, value in entry.defaults.items()
        if entry in WHOLE_PROBLEM
        and name not in "MNK"
        and before.entry.defaults.get(name, value) != value
    ]
    opening = f"Step {number + 1}. {entry.summary}" + f", with {listed(also)}" * bool(also)
    same_problem = before.entry in WHOLE_PROBLEM
    opening += f": {before.rung.time_us / rung.time_us:.2f}× as fast." if same_problem else "."
    if (change := removed(before.rung, rung)) is None:
        return f"{opening} In this model, that removes nothing."
    was, now = (f"{lost:,.{2 * (0.005 < lost < 10)}f}" for lost in change[1:])
    falls = f"falls from {was} to {now} cycles for each cycle of MMAs"
    return f"{opening} The loss to {change.loss} {falls}."


def _picture(steps: list[Step], current: int, progress: float) -> list[Shape]:
    """The new step's bar starts as the one above it, and shrinks to its own."""
    longest = max(step.rung.cycles for step in steps if step.entry in WHOLE_PROBLEM)
    meanings = {meaning: COLOUR[colour] for colour, meaning in BREAKDOWN_KEY.items()}
    shapes = key(meanings, RIGHT, 112)
    for number, row in enumerate(TABLE.cells(len(steps), 1, 2)):
        entry, rung, *_ = steps[number]
        y, ink = row.centre[1], INK if number == current else QUIET
        if number == current:
            shapes.append(Box(row, PANEL))
        shapes += [
            Label(str(number + 1), row.x + 12, y, SMALL, ink, style="bold"),
            *inside(entry.summary, Area(row.x + 36, row.y, 380, row.height), SMALL, ink, "left"),
        ]
        if number > current:
            continue
        shapes.append(Label(f"{rung.time_us:,.1f} µs", RIGHT - 12, y, SMALL, ink, "right", "bold"))
        if entry not in WHOLE_PROBLEM:
            size = "only {M} × {N} × {K}, on one SM".format_map(entry.defaults)
            shapes.append(Label(size, BARS_LEFT, y, SMALL, QUIET))
            continue
        moved = eased(during(progress, 0.1, 0.7)) if number == current else 1
        above, x = steps[number - 1], float(BARS_LEFT)
        was = above.rung.cycles if above.entry in WHOLE_PROBLEM else 0
        for colour, share in by_colour(rung.shares).items():
            cycles = between(by_colour(above.rung.shares)[colour] * was, share * rung.cycles, moved)
            width = BARS_WIDTH * cycles / longest
            shapes.append(Bars((Area(x, y - 12, width, 24),), COLOUR[colour]))
            x += width
    timeline = steps[current].timeline
    return shapes + timeline.shapes(between(*timeline.window, progress))
