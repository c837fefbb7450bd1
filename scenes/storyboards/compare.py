"""A recording, its simulation laid against it, how they drift apart, and the totals."""

from dataclasses import replace
from functools import partial

import numpy as np

from warpsight.jobs.replay import replay
from warpsight.scenes.figures.cards import conclusion, question
from warpsight.scenes.figures.charts import Axes, Row, Scale, bar_rows, key
from warpsight.scenes.figures.playback import Window
from warpsight.scenes.figures.timeline import AXIS, NAMES, Strip, Timeline, lanes_of, role_strip
from warpsight.scenes.lettering import inside, percent
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
    LEFT,
    PANEL,
    QUIET,
    RIGHT,
    SYNC,
    TENSOR,
    TMA,
    WAITING,
    Area,
    Line,
    Shape,
    between,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.subject import Subject
from warpsight.sim.analysis.compare.comparison import compare_runs, on_one_clock
from warpsight.sim.analysis.compare.matching import Match, match
from warpsight.sim.analysis.compare.pace import since_entry
from warpsight.sim.analysis.compare.result import Comparison, Figure, Fraction
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Cause

ITERATIONS_SHOWN, MAX_ROLES, MAX_POINTS = 10, 3, 300
MEASURED, SIMULATED = SYNC, COMPUTE  # the colours of bars
MEANINGS = {"in MMAs": TENSOR, "issuing a copy": TMA, "waiting for anything else": WAITING}


def fits(run: Run) -> bool:
    return run.origin.kind == "measured" and len(run.spans) > 0 and not run.failed


def storyboard(subject: Subject) -> Storyboard:
    recording = subject.run
    if subject.kernel is None:
        raise InputError(
            "The catalogue lacks this run's kernel, and a file cannot name code to run. Give it "
            "after the run: warpsight render compare RUN file.py:name"
        )
    simulation = replay(recording, subject.kernel, progress=subject.progress)
    comparison = compare_runs(recording, simulation)
    runs = on_one_clock(recording, simulation)
    both = Source(f"{recording.origin}, and simulated", recording.title)
    asked = "How near does a simulation come to the same kernel on a real GPU?"
    chapters = [question("Model and hardware", asked, both), _timelines(*runs, comparison, both)]
    if isinstance(matched := match(*runs), Match) and len(matched.occurrence) > 1:
        chapters.append(_drift(*runs, matched, both))
    if beats := _totals(comparison, both):
        chapters.append(Chapter("The totals", beats))
    points = ["Probes record what real warps wait for, and the model runs the same launch."]
    if (error := comparison.time_us.error) is not None:
        points.append(f"Here the simulated time is {_off(error)} than the measured one.")
    points.append("Use the model to find the wait that matters, and the GPU to confirm the gain.")
    return Storyboard([*chapters, conclusion(points, both)])


def _off(error: float) -> str:
    return f"{abs(error):.1%} {'longer' if error >= 0 else 'shorter'}"


def _as_probes_see(action: Action, cause: Cause) -> str:
    """Probes do not see arithmetic, so both sides leave it blank."""
    if action in (Action.MMA, Action.MMA_WAIT):
        return TENSOR
    if cause != Cause.BUSY:
        return WAITING
    return {Action.TMA_LOAD: TMA, Action.TMA_STORE: TMA, Action.RANGE: COMPUTE}.get(action, PANEL)


def _strips(run: Run, block: int, length: float) -> dict[str, Strip]:
    """One CTA's roles, in cycles since its entry."""
    cta = (run.ctas["block"] == block).argmax()
    entry, its = int(run.ctas["start"][cta]), run.warps["cta"][run.spans["warp"]] == cta
    window, strips = Window(entry, entry + length), {}
    for name, lane in lanes_of(run, int(run.ctas["sm"][cta])).items():
        if lane.table == "spans" and (tracks := [t for t in lane.tracks if its[t.rows].any()]):
            bars = role_strip(run, replace(lane, tracks=tracks), window, _as_probes_see).bars
            own = (bar._replace(start=bar.start - entry, end=bar.end - entry) for bar in bars)
            strips[name] = Strip(name, [bar for bar in own if bar.colour != PANEL])
    return strips


def _timelines(recording: Run, simulation: Run, comparison: Comparison, both: Source) -> Chapter:
    shared = np.intersect1d(recording.ctas["block"], simulation.ctas["block"])
    block = int(shared[0] if len(shared) else recording.ctas["block"][0])
    life = int((recording.ctas["end"] - recording.ctas["start"]).max())
    pace = comparison.iteration_cycles
    length = min(ITERATIONS_SHOWN * (pace.first or life), life)
    measured, simulated = (_strips(run, block, length) for run in (recording, simulation))
    names = list(measured)[:MAX_ROLES]
    whole = Area(LEFT, 134, RIGHT - LEFT, 478)
    bands = whole._replace(height=whole.height - AXIS).cells(len(names), 1, 14)

    def picture(with_model: bool, progress: float) -> list[Shape]:
        until, shapes = between(0, length, progress), key(MEANINGS, RIGHT, 112)
        for number, (name, band) in enumerate(zip(names, bands, strict=True)):
            model = simulated.get(name) or [*simulated.values()][min(number, len(simulated) - 1)]
            upper, lower = band.part(0, 0.22, 1, 0.59), band.part(0, 0.63, 1, 1)
            last = number == len(names) - 1
            lower = lower._replace(height=lower.height + AXIS * last)
            over = Strip("simulated", model.bars) if with_model else Strip("", [])
            under = Strip("measured", measured[name].bars)
            title = Area(LEFT + NAMES, band.y, 600, max(band.height * 0.2, 29))
            shapes += inside(name, title, anchor="left", style="bold")
            shapes += Timeline([over], Window(0, length), upper, unit="").shapes(until)
            timeline = Timeline([under], Window(0, length), lower, unit="cycle" * last)
            shapes += timeline.shapes(length if with_model else until)
        return shapes

    captions = [
        f"Probes recorded these warps on a real GPU. This is the start of CTA {block}.",
        "Over each lane goes the model's account of the same warp, from the same code.",
    ]
    beats = [
        Beat(captions[0], partial(picture, False), Source.of(recording), motion=7, study=1),
        Beat(captions[1], partial(picture, True), both, motion=7, study=1, poster=True),
    ]
    if pace.first and pace.second:
        caption = (
            f"A trip round the main loop takes {pace.first:,.0f} cycles on the GPU, and "
            f"{pace.second:,.0f} in the model."
        )
        beats.append(Beat(caption, still(picture(True, 1)), both, study=1))
    return Chapter("Two timelines", beats)


def _drift(recording: Run, simulation: Run, matched: Match, both: Source) -> Chapter:
    """Along the warp that has most operations in common."""
    warps = recording.spans["warp"][matched.spans[0]]
    ours, theirs = matched.spans[:, warps == np.bincount(warps).argmax()]
    times = since_entry(recording, ours)
    gaps = since_entry(simulation, theirs) - times
    chosen = np.unique(np.linspace(0, len(times) - 1, MAX_POINTS).astype(int))
    room = 0.1 * max(int(np.abs(gaps).max()), 10)
    axes = Axes(
        Area(140, 132, RIGHT - 180, 424),
        Scale("measured cycles since the CTA's entry", 0, max(int(times.max()), 1)),
        Scale(
            "Cycles by which the model is late",
            min(gaps.min(), 0) - room,
            max(gaps.max(), 0) + room,
        ),
    )
    points = tuple(axes.at(x, y) for x, y in np.stack([times, gaps], 1)[chosen].tolist())

    def picture(progress: float) -> list[Shape]:
        zero = Line((axes.at(0, 0), axes.at(axes.across.high, 0)), QUIET)
        return [*axes.shapes(), zero, Line(points[: max(round(len(points) * progress), 2)], INK, 3)]

    first = f"Each of one warp's {len(times):,} operations is matched with its twin in the model."
    second = (
        f"By the last, {times[-1]:,} cycles in, the model is {abs(gaps[-1]):,} cycles "
        f"{'late' if gaps[-1] >= 0 else 'early'}."
    )
    return Chapter(
        "Drift", [Beat(first, picture, both, motion=6), Beat(second, still(picture(1)), both)]
    )


def _pairs(figures: dict[str, tuple[float, float]], form: str) -> list[Shape]:
    """A measured and a simulated bar for each. Shares are out of 100%."""
    shapes: list[Shape] = []
    bands = Area(LEFT, 112, RIGHT - LEFT, min(240 * len(figures), 504)).cells(len(figures), 1, 16)
    for (name, values), band in zip(figures.items(), bands, strict=True):
        sides = zip(("measured", "simulated"), values, (MEASURED, SIMULATED), strict=True)
        rows = [Row(side, value, format(value, form), colour) for side, value, colour in sides]
        whole = [Row("", 1, format(1, form), PANEL)] if form.endswith("%") else []
        shapes += inside(name, band.part(0, 0, 1, 0.3), 26, anchor="left", style="bold")
        area = band.part(0, 0.3, 1, 0.3 + 0.3 * len(rows + whole))
        shapes += bar_rows(rows + whole, area, len(rows))
    return shapes


def _known(figures: dict[str, Figure | Fraction]) -> dict[str, tuple[float, float]]:
    return {
        name: (each.first, each.second)
        for name, each in figures.items()
        if each.first is not None and each.second is not None
    }


def _totals(comparison: Comparison, both: Source) -> list[Beat]:
    beats, time = [], comparison.time_us
    if time.error is not None:
        caption = (
            f"The whole kernel takes {time.first:,.1f} µs on the GPU. The model's "
            f"{time.second:,.1f} µs is {_off(time.error)}."
        )
        totals = _known({"Time, µs": time, "Cycles": comparison.cycles})
        beats.append(Beat(caption, still(_pairs(totals, ",.0f")), both, study=1))
    roles = comparison.roles[:MAX_ROLES]
    if waiting := _known({f"{row.role}: time spent waiting": row.waiting for row in roles}):
        caption = "Both also say how much of its time each role spends waiting."
        beats.append(Beat(caption, still(_pairs(waiting, ".0%")), both, study=2))
    if waits := comparison.waits[:MAX_ROLES]:
        shares = _known({f"{row.role}: {row.name}, line {row.line}": row.share for row in waits})
        row = waits[0]
        caption = (
            f"Line by line, they differ most in the {row.role}'s {row.name}: "
            f"{percent(row.share.first or 0)} of its time as measured, and "
            f"{percent(row.share.second or 0)} as simulated."
        )
        beats.append(Beat(caption, still(_pairs(shares, ".0%")), both, study=1))
    return beats
