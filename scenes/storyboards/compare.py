"""A recording, its simulation laid against it, how they drift apart, and the totals."""

from collections.abc import Callable
from functools import partial

import numpy as np

from warpsight.jobs.replay import replay
from warpsight.scenes.figures.cards import summing_up
from warpsight.scenes.figures.charts import Axes, Row, Scale, key, racing
from warpsight.scenes.figures.playback import Window
from warpsight.scenes.figures.timeline import NAMES, Bar, Strip, Timeline, span_bars
from warpsight.scenes.lettering import inside, percent
from warpsight.scenes.motion import drawn, faded, moved, part, staggered
from warpsight.scenes.script import Script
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
    Bars,
    Line,
    Shape,
    between,
    dot,
    during,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard
from warpsight.scenes.subject import Subject
from warpsight.sim.analysis.compare.comparison import compare_runs, on_one_clock
from warpsight.sim.analysis.compare.matching import Match, match
from warpsight.sim.analysis.compare.pace import since_entry
from warpsight.sim.analysis.compare.result import Comparison
from warpsight.sim.analysis.timeline import role_name
from warpsight.sim.analysis.wording import three_digits
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Cause, Table

LANES = Area(LEFT, 140, RIGHT - LEFT, 188)
ITERATIONS_SHOWN, MAX_TWINS, MAX_POINTS = 10, 24, 300
MEASURED, SIMULATED = SYNC, COMPUTE  # the colours of bars
UPPER, LOWER = Area(LEFT, 140, RIGHT - LEFT, 52), Area(LEFT, 250, RIGHT - LEFT, 78)
BELOW, CHART = (
    Area(LEFT, 400, RIGHT - LEFT, 212),
    Area(LEFT + NAMES, 378, RIGHT - LEFT - NAMES - 20, 182),
)


def fits(run: Run) -> bool:
    return run.origin.kind == "measured" and len(run.spans) > 0 and not run.failed


def _as_probes_see(action: Action, cause: Cause) -> str:
    """Probes do not see arithmetic, so both sides leave it blank."""
    if action in (Action.MMA, Action.MMA_WAIT):
        return TENSOR
    if cause != Cause.BUSY:
        return WAITING
    return {Action.TMA_LOAD: TMA, Action.TMA_STORE: TMA, Action.RANGE: COMPUTE}.get(action, PANEL)


class Twins:
    """One warp of a recording over the same warp of its simulation, from its CTA's entry on."""

    def __init__(self, say: Script, runs: tuple[Run, Run], pace: float | None) -> None:
        self.say, matched = say, match(*runs)
        self.ends: Table = np.zeros((2, 0), int)  # of the operations that both have
        warps = [int(np.bincount(run.spans["warp"]).argmax()) for run in runs]
        if isinstance(matched, Match) and len(matched.occurrence) > 1:
            owners = runs[0].spans["warp"][matched.spans[0]]
            spans = matched.spans[:, owners == np.bincount(owners).argmax()]
            warps = [int(run.spans["warp"][own[0]]) for run, own in zip(runs, spans, strict=True)]
            self.ends = np.stack([since_entry(*each) for each in zip(runs, spans, strict=True)])
        self.role = role_name(runs[0], runs[0].warps["role"][warps[0]])
        self.life = int((runs[0].ctas["end"] - runs[0].ctas["start"]).max())
        self.window = Window(0, min(ITERATIONS_SHOWN * (pace or self.life), self.life))
        measured, simulated = (self._bars(*each) for each in zip(runs, warps, strict=True))
        self.upper = Timeline([Strip(say("measured"), measured)], self.window, UPPER)
        self.lower = Timeline(
            [Strip(say("simulated"), simulated)], self.window, LOWER, 0, say("cycles")
        )

    def _bars(self, run: Run, warp: int) -> list[Bar]:
        entry = int(run.ctas["start"][run.warps["cta"][warp]])
        spans = run.spans[run.spans["warp"] == warp]
        bars = span_bars(spans, Window(entry, entry + self.window.end), _as_probes_see)
        return [
            b._replace(start=b.start - entry, end=b.end - entry) for b in bars if b.colour != PANEL
        ]

    def _headed(self, lanes: list[Shape], tall: float = 1) -> list[Shape]:
        """The lanes fill the frame until a chart needs room beneath them."""
        say = self.say
        meanings = {say("in_mmas"): TENSOR, say("copying"): TMA, say("waiting"): WAITING}
        title = Area(LEFT + NAMES, 100, 440, 32)
        lanes = moved(lanes, LANES, LANES.part(0, 0, 1, 1 + 1.4 * tall))
        return (
            lanes
            + key(meanings, RIGHT, 116)
            + inside(say("one_warp", role=self.role), title, anchor="left", style="bold")
        )

    def recording(self, progress: float) -> list[Shape]:
        now = between(*self.window, progress)
        return self._headed(self.upper.shapes(now, now) + self.lower.shapes(0))

    def probing(self, progress: float) -> list[Shape]:
        """A mark drops on each end of a wait, where a probe read the clock."""
        waits = [bar for bar in self.upper.strips[0].bars if bar.colour == WAITING][:MAX_TWINS]
        shapes = self.upper.shapes() + self.lower.shapes(0)
        for number, bar in enumerate(waits):
            come = staggered(progress, number, len(waits), 0.2)
            for x in (self.upper.x(bar.start), self.upper.x(bar.end)):
                y = UPPER.bottom + between(50, 16, come)
                shapes += faded(
                    [Line(((x, UPPER.y), (x, y)), INK), Bars((Area(x - 7, y, 14, 6),), INK)], come
                )
        return self._headed(shapes)

    def simulating(self, progress: float) -> list[Shape]:
        now = between(*self.window, progress)
        return self._headed(self.upper.shapes() + self.lower.shapes(now, now))

    def matching(self, progress: float, tall: float = 1) -> list[Shape]:
        seen = self.ends[:, self.ends.max(axis=0) < self.window.end]
        pairs = seen[:, :: seen.shape[1] // MAX_TWINS + 1].T.tolist()
        shapes = self.upper.shapes() + self.lower.shapes()
        for number, (ours, theirs) in enumerate(pairs):
            line = Line(
                ((self.upper.x(ours), UPPER.bottom), (self.upper.x(theirs), LOWER.y)), INK, 3
            )
            shapes += drawn(line, staggered(progress, number, len(pairs), 0.15))
        return self._headed(shapes, tall)

    def drifting(self, progress: float) -> list[Shape]:
        times, gaps = self.ends[0], self.ends[1] - self.ends[0]
        room = 0.1 * max(int(np.abs(gaps).max()), 10)
        up = Scale(self.say("lateness"), min(gaps.min(), 0) - room, max(gaps.max(), 0) + room)
        axes = Axes(CHART, Scale(self.say("since_entry"), 0, max(int(times.max()), 1)), up)
        chosen = np.unique(np.linspace(0, len(times) - 1, MAX_POINTS).astype(int))
        points = tuple(axes.at(x, y) for x, y in np.stack([times, gaps], 1)[chosen].tolist())
        shown = CHART.part(0, 0, min(self.window.end / axes.across.high, 1), 1)
        stretch = Area(LEFT + NAMES, UPPER.y, RIGHT - LEFT - NAMES, 162).towards(
            shown, part(progress, 0.16, 0.3)
        )
        line = points[: max(round(len(points) * during(progress, 0.3, 1)), 2)]
        chart = [
            *axes.shapes(),
            Line((axes.at(0, 0), axes.at(axes.across.high, 0)), QUIET),
            Bars((stretch,), SYNC, 0.3),
            Line(line, INK, 3),
            dot(line[-1], 9, SIMULATED),
        ]
        lanes = self.matching(1, tall=1 - part(progress, 0, 0.12))
        return lanes + faded(chart, during(progress, 0.12, 0.16))

    def totalling(self, title: str, rows: list[Row], progress: float) -> list[Shape]:
        heading = inside(
            title, Area(LEFT, BELOW.y - 44, BELOW.width, 36), anchor="left", style="bold"
        )
        return self.matching(1, tall=0) + heading + racing(rows, BELOW, progress)


def storyboard(subject: Subject) -> Storyboard:
    recording, say = subject.run, subject.say
    if subject.kernel is None:
        raise InputError(
            "The catalogue lacks this run's kernel, and a file cannot name code to run. Give it "
            "after the run: warpsight render compare RUN file.py:name"
        )
    simulation = replay(recording, subject.kernel, progress=subject.progress)
    comparison = compare_runs(recording, simulation)
    pace = comparison.iteration_cycles
    twins = Twins(say, on_one_clock(recording, simulation), pace.first)
    real, both = Source.of(recording), Source(f"{recording.origin} + simulated", recording.title)
    timelines = [Beat(say("model"), twins.simulating, both, 8)]
    if twins.ends.size:
        gap = int(twins.ends[1, -1] - twins.ends[0, -1])
        caption = say("twins")
        if pace.first and pace.second:
            caption = say("paces", measured=round(pace.first), simulated=round(pace.second))
        drift = say(
            "late" if gap >= 0 else "early", operations=twins.ends.shape[1], cycles=abs(gap)
        )
        timelines += [
            Beat(caption, twins.matching, both, 6),
            Beat(drift, twins.drifting, both, 10, poster=True),
        ]
    chapters = {
        say("title"): [
            Beat(say("question"), twins.recording, real, 8),
            Beat(say("probes"), twins.probing, real, 7),
        ],
        say("timelines"): timelines,
        say("totals"): _totals(twins, recording, comparison, both),
    }
    points = [say("point_probes")]
    if (error := comparison.time_us.error) is not None:
        points.append(say("point_error", off=_off(say, error)))
    ending = summing_up(say, [*points, say("point_use")], twins.simulating, both)
    return Storyboard([*(Chapter(*each) for each in chapters.items() if each[1]), ending])


def _off(say: Script, error: float) -> str:
    return say("longer" if error >= 0 else "shorter", share=f"{abs(error):.1%}")


def _totals(twins: Twins, recording: Run, comparison: Comparison, both: Source) -> list[Beat]:
    say, beats, time = twins.say, list[Beat](), comparison.time_us

    def add(
        caption: str, title: str, first: float, second: float, form: Callable[[float], str]
    ) -> None:
        sides = (say("measured"), first, MEASURED), (say("simulated"), second, SIMULATED)
        rows = [Row(name, value, form(value), colour) for name, value, colour in sides]
        beats.append(Beat(caption, partial(twins.totalling, title, rows), both, 4))

    if recording.cycles and recording.measurement and recording.measurement.probe_cost is not None:
        probed = int(recording.ctas["end"].max())
        lengths = {say("with_probes"): probed, say("without_probes"): recording.cycles}
        rows = [Row(name, cycles, f"{cycles:,}", MEASURED) for name, cycles in lengths.items()]
        caption = say("probe_cost", probed=probed, plain=recording.cycles)
        beats.append(
            Beat(
                caption,
                partial(twins.totalling, say("measured_cycles"), rows),
                Source.of(recording),
                4,
            )
        )
    if time.first and time.second and time.error is not None:
        caption = say(
            "time",
            measured=three_digits(time.first),
            simulated=three_digits(time.second),
            off=_off(say, time.error),
        )
        add(caption, say("whole_time"), time.first, time.second, three_digits)
    for row in comparison.waits[:1]:
        first, second = row.share.first or 0, row.share.second or 0
        caption = say("worst_wait", measured=percent(first), simulated=percent(second))
        add(
            caption,
            say("wait_at", role=row.role, name=row.name, line=str(row.line)),
            first,
            second,
            "{:.0%}".format,
        )
    return beats
