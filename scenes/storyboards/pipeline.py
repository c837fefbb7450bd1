"""A tile's way through one SM, the stall, and the same kernel with another depth of ring."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from warpsight.jobs.knobs import other_depths
from warpsight.scenes.figures.cards import summing_up
from warpsight.scenes.figures.charts import Row, racing
from warpsight.scenes.figures.flow import Flow
from warpsight.scenes.figures.losses import losses
from warpsight.scenes.figures.playback import Window, busy_share, typical_window
from warpsight.scenes.figures.stages import Fill, fills_of, round_trip
from warpsight.scenes.figures.timeline import (
    Bar,
    Strip,
    Timeline,
    arithmetic_share,
    coarse_colour,
    role_strip,
    roles_of,
    tensor_strip,
)
from warpsight.scenes.lettering import byte_size, percent
from warpsight.scenes.motion import drawn, faded, part, staggered
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    INK,
    LEFT,
    PAPER,
    RIGHT,
    SHARED,
    SMALL,
    TENSOR,
    TMA,
    WAITING,
    Area,
    Bars,
    Box,
    Label,
    Line,
    Shape,
    between,
    during,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Picture, Source, Storyboard
from warpsight.scenes.subject import Subject, is_finished_simulation, leading_sm
from warpsight.sim.analysis.stalls.rings import main_ring
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.wording import three_digits
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Space

TRIPS_SHOWN = 2.6  # round trips of a stage, in one timeline
MAX_STAGES, MAX_GHOSTS = 8, 24  # that are drawn on it
NOTICEABLE = 0.03  # a change of speed that is worth pointing at
STARVED = 0.1  # of the time, lost to loads or to anything else: from here on it is the story
HEAVY = 0.2  # of a role's time
BELOW = Area(LEFT, 416, RIGHT - LEFT, 202)


def fits(run: Run) -> bool:
    if not (is_finished_simulation(run) and Action.MMA in run.ops["action"]):
        return False
    return bool(fills_of(run, sm_state(run, leading_sm(run))))


class Stretch:
    """A typical stretch of one SM's work: the flow of tiles, above a timeline of the stages."""

    def __init__(self, say: Script, run: Run, cycles: float | None = None) -> None:
        self.say, self.run, self.source = say, run, Source.of(run, say("one_sm"))
        self.state = state = sm_state(run, leading_sm(run))
        every = fills_of(run, state)
        self.stages = 1 + max(fill.stage for fill in every)
        trip = np.median([round_trip(every, fill) for fill in every[:: len(every) // 50 + 1]])
        typical = typical_window(state, cycles or TRIPS_SHOWN * float(trip))
        later = (fill for fill in every if fill.stage == 0 and fill.asked >= typical.start)
        self.followed = next(later, every[0])
        asked = self.followed.asked
        self.trip = Window(asked, asked + round_trip(every, self.followed))
        start = asked - 0.03 * typical.length
        end = max(start + typical.length, 0 if cycles else self.trip.end)
        self.window = Window(start, end)
        self.fills = [fill for fill in every if fill.done > start and fill.asked < end]
        has_tmem = any(part.space == Space.TMEM for part in state.parts)
        self.flow = Flow(say, tuple(self.fills), self.stages, has_tmem)
        self.core = tensor_strip(run, state.sm, self.window, say("tensor_core"))
        roles = roles_of(run, state.sm)
        heavy = [role for role in roles if arithmetic_share(run, role) > HEAVY][:1]
        self.roles = [role_strip(run, role, self.window, coarse_colour) for role in heavy]
        self.timeline = self._timeline(self.fills, self.core, self.roles)

    def _timeline(self, fills: list[Fill], core: Strip, roles: list[Strip]) -> Timeline:
        strips = [Strip(self.say("stage", n=n), []) for n in range(min(self.stages, MAX_STAGES))]
        for fill in (fill for fill in fills if fill.stage < MAX_STAGES):
            strips[fill.stage].bars.extend(
                [
                    Bar(fill.asked, fill.landed, TMA, text=self.say("loading")),
                    Bar(fill.landed, fill.begun, SHARED, text=self.say("ready")),
                    Bar(fill.begun, fill.done, TENSOR, text=self.say("in_use")),
                ]
            )
        return Timeline(
            [*strips, *roles, core], self.window, BELOW, self.trip.start, self.say("cycles")
        )

    def at(self, cycle: float) -> list[Shape]:
        recent = Window(cycle - self.window.length / 80, cycle)
        return self.flow.shapes(self.fills, cycle, busy_share(self.state, recent))

    def playing(self, first: float = 0, last: float = 1) -> Picture:
        """From one share of the stretch to another."""

        def picture(progress: float) -> list[Shape]:
            cycle = between(*self.window, between(first, last, progress))
            return self.at(cycle) + self.timeline.shapes(cycle, cycle)

        return picture

    def following(self, first: float, last: float) -> Picture:
        """Only one use of one stage, from one cycle to another."""
        fill, core = self.followed, self.core._replace(bars=[])
        timeline = self._timeline([fill], core, [role._replace(bars=[]) for role in self.roles])

        def picture(progress: float) -> list[Shape]:
            cycle = between(first, last, progress)
            return self.flow.shapes([fill], cycle) + timeline.shapes(cycle, cycle)

        return picture

    def growing(self, stages: int, progress: float) -> list[Shape]:
        """The empty ring, as it gets from that many stages to its own."""
        flow = replace(self.flow, stages=between(stages, self.stages, during(progress, 0, 0.8)))
        strips = self.timeline.shapes(self.window.start)
        return flow.shapes([], 0) + faded(strips, progress)

    @property
    def work(self) -> float:
        """The tensor core's cycles in the round trip."""
        return busy_share(self.state, self.trip) * self.trip.length

    def gathering(self, progress: float, ghosts: int = 0, filled: float = 0) -> list[Shape]:
        """One round trip plays again, and then its work slides together at the start."""
        timeline, trip = self.timeline, self.trip
        row, left, right = timeline.rows()[-1], timeline.x(trip.start), timeline.x(trip.end)
        cycle, top = between(*trip, during(progress, 0, 0.55)), BELOW.y - 8
        blocks, reached = [], left
        for bar in self.core.bars:
            start, end = timeline.x(max(bar.start, trip.start)), timeline.x(min(bar.end, trip.end))
            if bar.colour == TENSOR and end > start:
                x = between(start, reached, part(progress, 0.55, 1))
                blocks.append(Area(x, row.y, max(end - start - 1, 1), row.height))
                reached += end - start
        shapes = [
            *self.at(cycle),
            *timeline.shapes(playhead=cycle),
            Box(Area(left, row.y, right - left, row.height), WAITING, radius=0),
            Bars(tuple(blocks), TENSOR),
            *drawn(Line(((left, top), (right, top)), INK, 3), during(progress, 0, 0.55)),
            Line(((left, top), (left, row.bottom)), INK),
            Label(self.say("round_trip", cycles=round(trip.length)), left, top - 14, SMALL),
            *faded([Line(((right, top), (right, row.bottom)), INK)], during(progress, 0.5, 0.55)),
        ]
        room = Area(reached, row.y, max(right - reached, 1), row.height)
        for number, place in enumerate(room.cells(1, ghosts) if ghosts else ()):
            come = staggered(filled, number, ghosts, 0.4)
            block = self.flow.rows[-1].towards(place, come)
            shapes += faded([Box(block, mix(PAPER, TENSOR, 0.35), TENSOR, 2)], min(5 * come, 1))
        return shapes


def storyboard(subject: Subject) -> Storyboard:
    run, say = subject.run, subject.say
    own, lost = Stretch(say, run), losses(run)
    use = percent(run.tensor_utilization or 0)
    idles = busy_share(own.state, own.window) < 1 - STARVED
    starved = idles and lost["tma"] >= STARVED
    asked = say("why_idle", use=use) if idles else say("how_fed")
    chapters = [
        Chapter(say("title"), [Beat(asked, own.playing(), own.source, 8)]),
        _journey(own),
        _rhythm(own, starved, lost),
    ]
    load = round(own.followed.landed - own.followed.asked)
    points = [say("point_early", load=load)]
    if starved:
        points.append(say("point_starved", stages=own.stages, share=percent(lost["tma"])))
    else:
        points.append(say("point_fed", stages=own.stages, share=percent(lost["tma"])))
    last = own
    if other := _other_depth(subject, own.stages):
        last = Stretch(say, other, own.window.length)
        chapter, point = _depths(own, last)
        chapters.append(chapter)
        points.append(point)
    return Storyboard([*chapters, summing_up(say, points, last.playing(), last.source)])


def _journey(own: Stretch) -> Chapter:
    say, fill, source = own.say, own.followed, own.source
    sums = say("tmem") if own.flow.has_tmem else say("in_registers")
    beats = [
        Beat(
            say("stages", stages=own.stages), partial(own.growing, 0), source, 3, defines=("stage",)
        ),
        Beat(
            say("load", cycles=round(fill.landed - fill.asked)),
            own.following(own.window.start, fill.landed),
            source,
            7,
        ),
        Beat(
            say("multiply", cycles=round(fill.done - fill.begun), sums=sums),
            own.following(fill.landed, fill.done),
            source,
            3,
        ),
    ]
    return Chapter(say("journey"), beats)


def _rhythm(own: Stretch, starved: bool, lost: dict[str, float]) -> Chapter:
    say, source, trip = own.say, own.source, round(own.trip.length)
    early = round(float(np.mean([fill.begun - fill.landed for fill in own.fills])))
    overlap = say("overlap") if own.stages > 1 else say("no_overlap")
    outcome = say("stall") if starved else say("fed", cycles=early)
    counted = say(
        "count",
        trip=trip,
        stages=own.stages,
        work=round(own.work),
        busy=percent(own.work / own.trip.length),
    )
    beats = [
        Beat(overlap, own.playing(0, 0.5), source, 7, defines=("pipeline",)),
        Beat(outcome, own.playing(0.5, 1), source, 7, poster=True, defines=("stall",) * starved),
        Beat(counted, own.gathering, source, 9),
    ]
    needed = math.ceil(own.stages * own.trip.length / max(own.work, 1))
    if starved and needed > own.stages:
        ghosts = min(needed - own.stages, MAX_GHOSTS)
        beats.append(
            Beat(say("needed", stages=needed), partial(own.gathering, 1, ghosts), source, 5)
        )
    colour, share = next(iter(lost.items()))
    if colour != "tma" and share >= NOTICEABLE:
        caption = say("other_loss", loss=say(f"lost_{colour}"), share=percent(share))
        beats.append(Beat(caption, own.playing(), source, 8))
    return Chapter(say("the_stall") if starved else say("in_flow"), beats)


def _other_depth(subject: Subject, stages: int) -> Run | None:
    """With the deepest ring that works, or else a shallow one."""
    for depth in other_depths(subject.kernel, subject.run) if subject.kernel else ():
        with suppress(InputError):  # the kernel refuses that depth
            run = subject.variant(**depth).simulate()
            found = fills_of(run, sm_state(run, leading_sm(run))) if fits(run) else []
            if found and 1 + max(fill.stage for fill in found) != stages:
                return run
    return None


def _depths(own: Stretch, other: Stretch) -> tuple[Chapter, str]:
    """The chapter, and the point that its two runs make."""
    say, deeper, ring = own.say, other.stages > own.stages, main_ring(own.run)
    few, many = (own, other) if deeper else (other, own)
    assert few.run.time_us and many.run.time_us
    gain, size = few.run.time_us / many.run.time_us, byte_size(ring.stage_bytes if ring else 0)
    rows = [
        Row(
            say("n_stages", stages=each.stages),
            each.run.time_us or 0,
            say(
                "total",
                time=three_digits(each.run.time_us or 0),
                use=percent(each.run.tensor_utilization or 0),
            ),
            SHARED,
        )
        for each in (own, other)
    ]

    def totals(progress: float) -> list[Shape]:
        return other.at(between(*other.window, progress)) + racing(rows, BELOW, progress)

    busy = [percent(busy_share(each.state, each.window)) for each in (own, other)]
    change = say("deeper" if deeper else "shallower", stages=other.stages, size=size)
    whole = say(
        "totals",
        few=few.stages,
        many=many.stages,
        shallow=three_digits(few.run.time_us or 0),
        deep=three_digits(many.run.time_us or 0),
    )
    both = Source(str(own.run.origin), own.run.kernel, say("one_sm"))
    beats = [
        Beat(change, partial(other.growing, own.stages), other.source, 3),
        Beat(say("replay", before=busy[0], after=busy[1]), other.playing(), other.source, 11),
        Beat(whole, totals, both, 6),
    ]
    if gain >= 1 + NOTICEABLE:
        point = say("point_deeper", few=few.stages, many=many.stages, gain=f"{gain:.2f}")
    else:
        loss = say(f"lost_{next(iter(losses(many.run)))}")
        point = say("point_no_gain", few=few.stages, many=many.stages, loss=loss)
    return Chapter(say("deeper_ring") if deeper else say("shallower_ring"), beats), point
