"""The race for a slot, the mbarrier that settles it, and a full and an empty one for each stage."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from warpsight.scenes.figures.cards import summing_up
from warpsight.scenes.figures.flow import Flow
from warpsight.scenes.figures.playback import Window, busy_share
from warpsight.scenes.figures.stages import Fill, fills_of
from warpsight.scenes.motion import part
from warpsight.scenes.shapes import Shape, between
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard
from warpsight.scenes.storyboards.mbarrier_slot import MAX_STAGES, OneSlot, ring_shapes
from warpsight.scenes.subject import Subject, is_finished_simulation, leading_sm
from warpsight.sim.analysis.state.barriers import MbarrierState
from warpsight.sim.analysis.state.sm import SmState, sm_state
from warpsight.sim.analysis.timeline import role_name
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Signal, Space, Table

MAX_DELIVERIES = 4  # that are shown one by one
LAPS = 3  # of the ring, that are played


@dataclass(frozen=True)
class Pair:
    """The barriers around a ring, by stage."""

    state: SmState
    fills: list[Fill]
    full: list[MbarrierState]
    empty: list[MbarrierState]
    first_phase: Table  # the signals of full[0], from its set-up to its first flip
    starts_on_1: bool  # whether the producer's first wait passes because its barrier is new


def _pair_of(run: Run) -> Pair | None:
    """Full is what most loads report to. Empty is what their warp waits on just before them."""
    state = sm_state(run, leading_sm(run))
    loads = run.ops[(run.ops["action"] == Action.TMA_LOAD) & (run.ops["sm"] == state.sm)]
    loads = loads[loads["barrier"] != NONE]
    if not len(loads):
        return None
    names = [run.barrier_name(row, with_slot=False) for row in loads["barrier"].tolist()]
    group = Counter(names).most_common(1)[0][0]
    loads = loads[np.array(names) == group]
    before = run.spans[: loads["span"][-1] + 1]
    warp = before["warp"][-1]
    waits = before[(before["warp"] == warp) & (before["action"] == Action.MBARRIER_WAIT)]
    guard = run.barrier_name(waits["barrier"][-1], with_slot=False) if len(waits) else group
    full, empty = ([b for b in state.barriers if b.group == each] for each in (group, guard))
    readers = [waiter.role for barrier in full for waiter in barrier.waiters.values]
    if guard == group or len(full) != len(empty) or not readers:
        return None
    rows = (row for row in loads["barrier"].tolist() if run.barrier_name(row) == full[0].name)
    signals = run.signals[run.signals["barrier"] == next(rows, NONE)]
    fills = [fill for fill in fills_of(run, state) if fill.stage < len(full)]
    if not (len(signals) and fills) or role_name(run, run.warps["role"][warp]) == readers[0]:
        return None
    first = next(w for w in waits if run.barrier_name(w["barrier"], with_slot=False) == guard)
    first_phase = signals[: int(signals["flips"].argmax()) + 1]
    return Pair(state, fills, full, empty, first_phase, bool(first["signal"] == NONE))


def fits(run: Run) -> bool:
    return is_finished_simulation(run) and Action.MMA in run.ops["action"] and bool(_pair_of(run))


def storyboard(subject: Subject) -> Storyboard:
    run, say, pair = subject.run, subject.say, _pair_of(subject.run)
    assert pair
    signals, stages = pair.first_phase, len(pair.full)
    delivered = signals["amount"][signals["kind"] == Signal.BYTES]
    parts = np.array_split(delivered, min(len(delivered), MAX_DELIVERIES))
    has_tmem = any(each.space == Space.TMEM for each in pair.state.parts)
    flow = Flow(say, tuple(pair.fills[: LAPS * stages]), stages, has_tmem)
    slot = OneSlot(
        replace(flow, stages=1, numbered=False),
        pair.full[0].name,
        int(signals["pending"][0]),
        [int(each.sum()) for each in parts],
    )
    told, imagined = Source.of(run, say("step_by_step")), Source.of(run, say("imagined"))
    real, playing = Source.of(run, say("one_sm")), partial(_playing, pair, flow)

    def growing(progress: float) -> list[Shape]:
        count = between(1, stages, part(progress, 0, 0.8))
        gates = [(0, 0.0)] * stages
        upper = replace(flow, stages=count).shapes([], 0)
        return upper + ring_shapes(say, count, gates, gates)

    start = say("start_on_1") if pair.starts_on_1 else say("start_otherwise")
    chapters = {
        say("title"): [
            Beat(say("question"), slot.loading, told, 6),
            Beat(say("slot"), slot.asking, told, 6, defines=("slot", "producer", "role")),
            Beat(say("too_early"), slot.too_early, imagined, 7, defines=("consumer",)),
            Beat(say("race"), slot.racing, imagined, 7, defines=("race",)),
        ],
        say("one_phase"): [
            Beat(say("cure"), slot.building, told, 4, defines=("barrier", "mbarrier")),
            Beat(say("due"), partial(slot.numbers, 0), told, 4, defines=("arrival",)),
            Beat(
                say("rounds", count=slot.count),
                partial(slot.numbers, 2),
                told,
                4,
                defines=("phase",),
            ),
            Beat(say("waits"), slot.waiting, told, 3),
            Beat(say("expects", bytes=slot.expected), slot.expecting, told, 4),
            Beat(say("arrives", count=slot.count), slot.arriving, told, 4),
            Beat(say("lands"), slot.landing, told, 9, poster=True),
            Beat(say("flips", count=slot.count), slot.flipping, told, 4),
            Beat(say("wakes"), slot.reading, told, 5),
        ],
        say("full_and_empty"): [
            Beat(say("overwrites"), slot.overwriting, imagined, 7),
            Beat(say("second"), slot.doubling, told, 5),
            Beat(say("parity"), slot.alternating, told, 10, defines=("parity",)),
        ],
        say("the_start"): [
            Beat(say("names"), partial(slot.starting, None), told, 5),
            Beat(say("both_on_0"), partial(slot.starting, 0), imagined, 5),
            Beat(start, partial(slot.starting, 1), told if pair.starts_on_1 else imagined, 7),
        ],
        say("the_ring"): [
            Beat(say("ring", stages=stages), growing, real, 3, defines=("stage", "ring")),
            Beat(say("first_lap"), partial(playing, 0, 0.45), real, 9),
            Beat(say("laps"), partial(playing, 0.45, 1), real, 11),
        ],
    }
    points = [say("point_race"), say("point_phase"), say("point_parity")]
    ending = summing_up(say, points, partial(playing, 0, 1), real)
    return Storyboard([*(Chapter(*each) for each in chapters.items()), ending])


def _playing(pair: Pair, flow: Flow, first: float, last: float, progress: float) -> list[Shape]:
    """The run's first laps, from one share of them to another."""
    window = Window(flow.examples[0].asked - 1, max(fill.done for fill in flow.examples))
    cycle = between(*window, between(first, last, progress))

    def gate(barrier: MbarrierState) -> tuple[int, float]:
        counts, then = barrier.counts, np.linspace(cycle, cycle - window.length / 30, 5)
        phases = [sum(count.phase for count in counts.at(each)) for each in then]
        return phases[0] % 2, sum(phase != phases[0] for phase in phases) / 4

    def awaited(barriers: list[MbarrierState]) -> int | None:
        return next(
            (n for n, each in enumerate(barriers[:MAX_STAGES]) if each.waiters.at(cycle)), None
        )

    busy = busy_share(pair.state, Window(cycle - window.length / 100, cycle))
    full, empty = ([gate(each) for each in side] for side in (pair.full, pair.empty))
    return flow.shapes(pair.fills, cycle, busy) + ring_shapes(
        flow.say, flow.stages, full, empty, waits=(awaited(pair.empty), awaited(pair.full))
    )
