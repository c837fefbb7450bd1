"""Data on its way through one SM, the stall, and the same kernel with another depth of ring."""

from contextlib import suppress

import numpy as np

from warpsight.jobs.knobs import DEPTH, KnobStep, knob_steps
from warpsight.scenes.figures.cards import conclusion, question
from warpsight.scenes.figures.contrast import contrast
from warpsight.scenes.figures.machine import SmFigure
from warpsight.scenes.figures.playback import (
    Moment,
    Window,
    busy_share,
    playing,
    stage_time,
    typical_window,
)
from warpsight.scenes.figures.timeline import (
    LOADS,
    STORES,
    TENSOR_CORE,
    Strip,
    Timeline,
    arithmetic_share,
    coarse_colour,
    lanes_of,
    role_strip,
    spans_of,
    strip_of,
    unit_strip,
)
from warpsight.scenes.lettering import byte_size, percent
from warpsight.scenes.shapes import INK, LEFT, RIGHT, WAITING, Area, Box, Shape
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.subject import Subject, is_finished_simulation, leading_sm
from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.rings import Ring, main_ring
from warpsight.sim.analysis.state.captions import captions
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.wording import counted
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import Action

STAGES_SHOWN = 6  # in one timeline
EPILOGUE = 1500  # the fewest cycles that are shown on each side of a store
NOTICEABLE = 0.03  # of the time: a stall, or a change of speed, that is worth pointing at
HEAVY = 0.2  # of a role's time
BELOW = Area(LEFT, 398, RIGHT - LEFT, 218)


def fits(run: Run) -> bool:
    units = lanes_of(run, leading_sm(run)) if is_finished_simulation(run) else {}
    return LOADS in units and TENSOR_CORE in units


class Stage:
    """The machine above a timeline."""

    def __init__(self, run: Run) -> None:
        self.run, self.source = run, Source.of(run, "One SM, not to scale")
        self.state = sm_state(run, leading_sm(run))
        self.machine, self.lanes = SmFigure(self.state), lanes_of(run, self.state.sm)
        self.roles = [lane for lane in self.lanes.values() if lane.table == "spans"]
        self.ops = run.ops[run.ops["sm"] == self.state.sm]

    def timeline(self, window: Window, *more: Strip) -> Timeline:
        tiles = {
            access.op: held.name
            for part in self.state.parts
            for access, held in zip(part.accesses, self.state.held[part], strict=True)
            if access.action == Action.TMA_LOAD
        }
        units = [unit_strip(self.run, self.lanes[n], window, tiles) for n in (LOADS, TENSOR_CORE)]
        return Timeline([*units, *more], window, BELOW)

    def writing_out(self, window: Window) -> list[Strip]:
        """The role that fills the slots which TMA stores, and the stores."""
        stored = (p.accesses for p in self.state.parts)
        stored = (each for each in stored if any(a.action == Action.TMA_STORE for a in each))
        sites = [a.site for each in stored for a in each if a.action == Action.SHARED_STORE]
        roles = [r for r in self.roles if np.isin(spans_of(self.run, r)["site"], sites).any()]
        return [strip_of(self.run, lane, window) for lane in (*roles[:1], self.lanes[STORES])]

    def computing(self, window: Window) -> list[Strip]:
        """Roles with so much arithmetic that the tensor core may have to wait for it."""
        heavy = [role for role in self.roles if arithmetic_share(self.run, role) > HEAVY]
        return [role_strip(self.run, role, window, coarse_colour) for role in heavy[:2]]

    def play(
        self, caption: str, timeline: Timeline, cycles: Window, seconds: float, poster: bool = False
    ) -> Beat:
        def draw(moment: Moment) -> list[Shape]:
            return self.machine.shapes(moment) + timeline.shapes(moment.cycle, moment.cycle)

        return playing(caption, draw, cycles, seconds, self.source, poster)

    def load_time(self, window: Window) -> float:
        """The mean of the loads that are in flight at some time in `window`, or else of all."""
        loads = self.ops[self.ops["action"] == Action.TMA_LOAD]
        seen = loads[(loads["end"] > window.start) & (loads["issue"] < window.end)]
        loads = seen if len(seen) else loads
        return float(np.mean(loads["end"] - loads["issue"]))


def storyboard(subject: Subject) -> Storyboard:
    run, stage = subject.run, Stage(subject.run)
    ring = main_ring(run)
    window = typical_window(stage.state, STAGES_SHOWN * stage_time(stage.state))
    use = run.tensor_utilization or 0
    asked = f"Why do this kernel's tensor cores work only {percent(use)} of the time?"
    if busy_share(stage.state, window) >= 1 - NOTICEABLE:
        asked = "Every load takes a long time. How does this kernel keep its tensor core fed?"
    chapters = [
        question("The pipeline", asked, Source.of(run)),
        _journey(stage, ring),
        _rhythm(stage, ring, window),
    ]
    points = [
        "Loads take long, so they must start well before the tensor core needs them.",
        "A ring hides that wait if its other stages hold as much work as a load takes.",
    ]
    if ring and (other := _other_depth(subject, ring)):
        chapter, point = _depths(run, ring, *other, window)
        chapters.append(chapter)
        points.append(point)
    return Storyboard([*chapters, conclusion(points, Source.of(run))])


def _journey(stage: Stage, ring: Ring | None) -> Chapter:
    run, transfers, products = stage.run, stage.state.transfers, stage.state.products
    assert run.gpu
    load = next(
        i for i, transfer in enumerate(transfers.values) if transfer.action == Action.TMA_LOAD
    )
    asked, landed = int(transfers.start[load]), int(transfers.end[load])
    begins, ends, product = int(products.start[0]), int(products.end[0]), products.values[0]
    pace = stage_time(stage.state)
    last = min(ends + 4 * pace, products.end.max() + 200)
    timeline = stage.timeline(Window(max(asked - 200, 0), last))
    start, middle = timeline.window.start, (begins + ends) / 2
    operands = " by ".join(f"tile {name}" for name in product.operands) or "them"
    sums = "TMEM" if stage.machine.sums else "registers"
    slots = "A slot that has been read is free, and TMA can fill it again."
    if ring and ring.stages > 1:
        slots += f" The slots form a ring of {ring.stages} stages of {byte_size(ring.stage_bytes)}."
    beats = [
        stage.play(
            f"On one of the {run.gpu.whole('sm_count')} SMs, a warp asks TMA to copy the first "
            "tiles into shared memory. "
            f"Tile {transfers.values[load].name} takes {landed - asked:,} cycles to arrive.",
            timeline,
            Window(start, begins - 1),
            6,
        ),
        stage.play(
            f"The tensor core multiplies {operands} in just {ends - begins:,} cycles, and keeps "
            f"the sums in {sums}.",
            timeline,
            Window(begins - 1, middle),
            2,
        ),
        stage.play(slots, timeline, Window(middle, last), 8),
    ]
    if len(stores := stage.ops[stage.ops["action"] == Action.TMA_STORE]):
        stored, around = int(stores["issue"][0]), max(2 * pace, EPILOGUE)
        window = Window(max(stored - around, 0), stored + around)
        caption = (
            f"When an output tile is complete, warps move it from {sums} to shared memory, and TMA "
            "stores it."
        )
        beats.append(
            stage.play(caption, stage.timeline(window, *stage.writing_out(window)), window, 8)
        )
    return Chapter("A tile's journey", beats)


def _rhythm(stage: Stage, ring: Ring | None, window: Window) -> Chapter:
    run, timeline = stage.run, stage.timeline(window, *stage.computing(window))
    busy = busy_share(stage.state, window)
    caption = (
        f"Here is a typical stretch of {window.length:,.0f} cycles. The tensor core works for "
        f"{percent(busy)} of it."
    )
    stalls = busy < 1 - NOTICEABLE
    beats = [stage.play(caption + " Red is idle time." * stalls, timeline, window, 11)]
    cycle, marks = window.start + window.length / 2, list[Shape]()
    if stalls:
        idle = [bar for bar in timeline.strips[1].bars if bar.colour == WAITING]
        gap = max(idle, key=lambda bar: (bar.end < window.end, bar.end - bar.start))  # a whole one
        told = Moment(gap.end - 1, gap.end - gap.start).recent(captions(run, stage.state))
        cycle, row = (gap.start + gap.end) / 2, timeline.rows()[1]
        left, right = timeline.x(gap.start), timeline.x(gap.end)
        marks.append(Box(Area(left, row.y, right - left, row.height), None, INK, 2))
        caption = max(told, key=lambda each: each[1])[0].text
        caption = f"{caption} This gap lasts {gap.end - gap.start:,.0f} cycles."
    paused = still(stage.machine.shapes(Moment(cycle)) + timeline.shapes(playhead=cycle) + marks)
    if stalls:
        beats.append(Beat(caption, paused, stage.source, poster=True))
    if ring:
        beats.append(Beat(_cover(ring, stage.load_time(window)), paused, stage.source, poster=True))
    overall = verdict(run, diagnose(run))[0].replace("The", "Over all SMs and all its time, the", 1)
    beats.append(Beat(overall, paused, stage.source))
    return Chapter("The stall" if stalls else "In full flow", beats)


def _cover(ring: Ring, load_time: float) -> str:
    others = ring.stages - 1
    text = f"The average load takes {load_time:,.0f} cycles here"
    if not others:
        return f"{text}, and there is no other stage to work on meanwhile."
    work = others * ring.stage_work
    held = "the one other stage holds" if others == 1 else f"the {others} other stages hold"
    if work < load_time:
        return f"{text}, but {held} only {work:,.0f} cycles of work."
    return f"{text}, and {held} {work:,.0f} cycles of work: enough to hide it."


def _other_depth(subject: Subject, ring: Ring) -> tuple[Run, int, str] | None:
    """The deepest ring that works, or else a shallow one; its stages; and why none is deeper."""
    offered = knob_steps(subject.kernel, subject.run) if subject.kernel else ()
    depths = sorted((t for t in offered if DEPTH.search(t.name)), key=lambda step: -step.value)
    obstacle = next((step.obstacle for step in depths if step.obstacle), "")
    possible = [step for step in depths if not step.obstacle]
    if possible and 2 < possible[0].value < ring.stages:  # one stage fewer would rarely show
        possible.insert(0, KnobStep(possible[0].name, 2))
    for step in possible:
        with suppress(InputError):  # the kernel refuses that depth
            run = subject.variant(**{step.name: step.value}).simulate()
            if fits(run) and (found := main_ring(run)) and found.stages != ring.stages:
                return run, found.stages, obstacle
    return None


def _depths(
    run: Run, ring: Ring, other: Run, stages: int, obstacle: str, window: Window
) -> tuple[Chapter, str]:
    """The chapter, and the point that it makes."""
    stage, deeper = Stage(other), stages > ring.stages
    own = typical_window(stage.state, window.length)
    caption = f"Now the same kernel with {stages} stages, so that more loads are in flight at once."
    if not deeper:
        why = f"does not fit. {obstacle}" if obstacle else "does not work here."
        caption = f"A deeper ring {why} So try {counted(stages, 'stage')} instead."
    (few, shallow), (many, deep) = sorted([(ring.stages, run), (stages, other)], key=lambda e: e[0])
    assert shallow.time_us and deep.time_us
    gain = shallow.time_us / deep.time_us
    times = f"{shallow.time_us:,.1f} µs with {counted(few, 'stage')}, and {deep.time_us:,.1f} µs"
    point = f"Here {many} stages are {gain:.2f}× as fast as {few}. The price is shared memory."
    if gain < 1 + NOTICEABLE:
        point = f"Here {many} stages are {gain:.2f}× as fast as {few}: depth is not the limit."
    runs = {counted(few, "stage"): shallow, counted(many, "stage"): deep}
    both = contrast(runs, (LOADS, TENSOR_CORE), window.length)
    source = Source(str(run.origin), run.kernel, "A typical stretch of one SM in each")
    beats = [
        stage.play(caption, stage.timeline(own, *stage.computing(own)), own, 11),
        Beat(f"The whole kernel takes {times} with {many}.", both, source, 4, study=2),
    ]
    return Chapter("A deeper ring" if deeper else "A shallower ring", beats), point
