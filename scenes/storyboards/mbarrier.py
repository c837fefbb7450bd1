"""One mbarrier, signal by signal, and then a full and an empty one around each slot of a ring."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from warpsight.scenes.figures.barriers import CARD_HEIGHT, actor, barrier_card
from warpsight.scenes.figures.cards import conclusion, question
from warpsight.scenes.figures.machine import slot
from warpsight.scenes.figures.playback import Moment, Window, playing, stage_time
from warpsight.scenes.lettering import inside
from warpsight.scenes.shapes import (
    INK,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    RIGHT,
    RULE,
    SMALL,
    SYNC,
    TENSOR,
    TMA,
    Area,
    Box,
    Label,
    Line,
    Shape,
    arrow,
    between,
    dot,
    eased,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.subject import Subject, is_finished_simulation, leading_sm
from warpsight.sim.analysis.state.barriers import MbarrierState
from warpsight.sim.analysis.state.sm import SmState, sm_state
from warpsight.sim.analysis.timeline import role_name
from warpsight.sim.analysis.wording import counted
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Signal, Table

MAX_SLOTS, MAX_SIGNALS = 7, 4  # that are drawn, and that get a beat of their own
PRODUCER, ENGINE = Area(LEFT, 318, 220, 120), Area(LEFT, 458, 220, 120)
BARRIER, CONSUMER = Area(440, 120, 400, 470), Area(RIGHT - 220, 188, 220, 120)


@dataclass(frozen=True)
class Pair:
    """The barriers around a ring, by slot, and who stands on each side."""

    state: SmState
    full: list[MbarrierState]
    empty: list[MbarrierState]
    first: int  # the row in `run.barriers` of full[0]
    producer: str
    consumer: str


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
    first = next(
        (b for b in loads["barrier"].tolist() if run.barrier_name(b) == full[0].name), NONE
    )
    producer = role_name(run, run.warps["role"][warp])
    if first == NONE or producer == readers[0]:
        return None
    return Pair(state, full, empty, first, producer, readers[0])


def fits(run: Run) -> bool:
    return is_finished_simulation(run) and Action.MMA in run.ops["action"] and bool(_pair_of(run))


def storyboard(subject: Subject) -> Storyboard:
    run, pair, source = subject.run, _pair_of(subject.run), Source.of(subject.run)
    assert pair
    asked = "A copy runs by itself. How does a warp know that its tile has landed?"
    points = [
        "A phase ends when no arrivals and no bytes are due. Then the barrier re-arms itself.",
        "A waiter names the phase as 0 or 1, so it must flip that bit on every lap.",
        "The full barrier holds the reader back, and the empty barrier holds the writer back.",
    ]
    chapters = [_one_phase(run, pair), _ring(run, pair)]
    return Storyboard([question("mbarriers", asked, source), *chapters, conclusion(points, source)])


class Gauges(NamedTuple):
    phase: int
    arrivals: int
    bytes: int


def _close_up(pair: Pair, gauges: Gauges, consumer: str, lit: str = "") -> list[Shape]:
    shapes: list[Shape] = [
        *actor(f"{pair.producer} warp", "the producer", PRODUCER, SYNC),
        *actor("TMA engine", "copies tiles", ENGINE, TMA),
        *actor(f"{pair.consumer} warp", consumer, CONSUMER, TENSOR, consumer.startswith("waits")),
        Box(BARRIER, PANEL, RULE),
        *inside(pair.full[0].name, BARRIER.part(0.05, 0.02, 0.95, 0.13), 28, style="bold"),
    ]
    cells = BARRIER.part(0.05, 0.15, 0.95, 0.96).cells(3, 1, 12)
    shown = gauges._replace(phase=gauges.phase % 2)._asdict()
    for (name, value), cell in zip(shown.items(), cells, strict=True):
        x, y = cell.centre
        shapes += [
            Box(cell, PAPER, INK if name == lit else None),
            Label(name + " due" * (name != "phase"), x, y - 34, colour=QUIET, anchor="centre"),
            Label(f"{value:,}".replace("-", "−"), x, y + 16, 52, anchor="centre", style="bold"),
        ]
    return shapes


def _signal(
    pair: Pair, before: Gauges, after: Gauges, kind: Signal, amount: int, progress: float
) -> list[Shape]:
    """A token travels from the sender, and the gauge changes when it gets there."""
    sender, colour = (ENGINE, TMA) if kind == Signal.BYTES else (PRODUCER, SYNC)
    start, end = (sender.right + 8, sender.centre[1]), (BARRIER.x - 8, sender.centre[1])
    gauge = "arrivals" if kind == Signal.ARRIVE else "bytes"
    text = f"{'+' if kind == Signal.EXPECT_BYTES else '−'}{amount:,}"
    token = between(start[0] + 8, end[0] - 20, eased(progress)), start[1]
    there = progress == 1
    return [
        *_close_up(pair, after if there else before, "waits for phase 0", gauge if there else ""),
        arrow(start, end, colour),
        Label(text, (start[0] + end[0]) / 2, start[1] - 30, 28, colour, "centre", "bold"),
        *([] if there else [dot(token, 9, colour)]),
    ]


def _one_phase(run: Run, pair: Pair) -> Chapter:
    source = Source.of(run, "Step by step, not in real time")
    signals = run.signals[run.signals["barrier"] == pair.first]
    init, *rest = signals[: int(signals["flips"].argmax()) + 1]
    count, flip = int(init["pending"]), rest[-1]
    gauges, expected = Gauges(0, count, 0), max(int(signal["bytes"]) for signal in rest)
    intro = (
        "An mbarrier is a word of shared memory that holds three numbers. This one starts with "
        f"{counted(count, 'arrival')} due."
    )
    waits = f"The {pair.consumer} warp needs the tiles, so it waits for phase 0 to end."
    beats = [
        Beat(intro, still(_close_up(pair, gauges, "the consumer")), source),
        Beat(waits, still(_close_up(pair, gauges, "waits for phase 0")), source),
    ]
    groups = [list(group) for _, group in groupby(rest[:-1], lambda signal: signal["kind"])]
    for group in [*groups[:MAX_SIGNALS], [flip]]:
        last, kind = group[-1], Signal(group[-1]["kind"])
        amount = sum(int(signal["amount"]) for signal in group)
        after = Gauges(0, 0 if last["flips"] else int(last["pending"]), int(last["bytes"]))
        picture = partial(_signal, pair, gauges, after, kind, amount)
        beats.append(Beat(_told(pair, last, amount, expected, after), picture, source, motion=1.6))
        gauges = after
    flipped = (
        f"So the phase flips to 1, the arrivals are set back to {count}, and the {pair.consumer} "
        "warp wakes up."
    )
    y = CONSUMER.centre[1]
    wakes = arrow((BARRIER.right + 8, y), (CONSUMER.x - 8, y), TENSOR)
    picture_after = [*_close_up(pair, Gauges(1, count, 0), "reads the tiles", "phase"), wakes]
    beats.append(Beat(flipped, still(picture_after), source))
    return Chapter("One phase", beats)


def _told(pair: Pair, signal: Table, amount: int, expected: int, after: Gauges) -> str:
    match signal["kind"]:
        case Signal.EXPECT_BYTES:
            return (
                f"The {pair.producer} warp tells the barrier to expect {amount:,} bytes of copies."
            )
        case Signal.ARRIVE:
            text = f"The producer makes {counted(amount, 'arrival')}."
        case _:
            which = "the last " * bool(signal["flips"] and amount < expected)
            text = f"By cycle {signal['time']:,}, TMA has delivered {which}{amount:,} bytes."
    if signal["flips"]:
        return f"{text} Now nothing is due."
    return (
        f"{text} The phase goes on, because {'bytes' if after.bytes else 'arrivals'} are still due."
    )


def _parts_by_slot(run: Run, pair: Pair) -> list[list[int]]:
    """For each full barrier, the parts that its loads fill."""
    reports_to = [
        {
            run.barrier_name(row)
            for row in {
                int(run.ops["barrier"][a.op]) for a in part.accesses if a.action == Action.TMA_LOAD
            }
        }
        for part in pair.state.parts
    ]
    return [[n for n, names in enumerate(reports_to) if full.name in names] for full in pair.full]


def _ring_picture(pair: Pair, parts: list[list[int]], moment: Moment) -> list[Shape]:
    count = min(len(pair.full), MAX_SLOTS)
    width = min(count * 320, 790)
    ring = Area(640 - width / 2, 132, width, 448)
    left, right = Area(LEFT, 291, 170, 130), Area(RIGHT - 170, 291, 170, 130)
    top, bottom = ring.y + CARD_HEIGHT / 2, ring.bottom - CARD_HEIGHT / 2
    (x0, y), (x1, _) = left.centre, right.centre
    shapes: list[Shape] = [
        *actor(f"{pair.producer} warp", "fills", left, TMA),
        *actor(f"{pair.consumer} warp", "reads", right, TENSOR),
        Line(((x0, left.y - 6), (x0, top), (ring.x - 8, top)), TMA, 3, arrow=True),
        Line(((ring.right + 8, top), (x1, top), (x1, right.y - 6)), TMA, 3, arrow=True),
        Line(((x1, right.bottom + 6), (x1, bottom), (ring.right + 8, bottom)), TENSOR, 3, True),
        Line(((ring.x - 8, bottom), (x0, bottom), (x0, left.bottom + 6)), TENSOR, 3, arrow=True),
        *inside(f"full: {pair.full[0].group}", Area(340, 98, 600, 30), SMALL, QUIET),
        *inside(f"empty: {pair.empty[0].group}", Area(340, 584, 600, 30), SMALL, QUIET),
    ]
    for number, column in enumerate(ring.cells(1, count, 10)):
        upper = column._replace(height=CARD_HEIGHT)
        lower = upper._replace(y=ring.bottom - CARD_HEIGHT)
        shapes += barrier_card(pair.full[number], upper, moment, f"full {number}")
        shapes += barrier_card(pair.empty[number], lower, moment, f"empty {number}")
        own = parts[number][:3]
        middle = Area(column.x, y - 72, column.width, 144).cells(len(own) or 1, 1, 8)
        for part, area in zip(own, middle, strict=False):
            shapes += slot(pair.state, part, area, moment)
    return shapes


def _first_flip(barrier: MbarrierState) -> float:
    """The cycle by which its first phase has ended, and whoever waited for that has woken."""
    counts, waiters = barrier.counts, barrier.waiters
    flip = counts.start[np.argmax([count.phase > 0 for count in counts.values])]
    return float(waiters.end[(waiters.start <= flip) & (flip < waiters.end)].max(initial=flip))


def _ring(run: Run, pair: Pair) -> Chapter:
    cut = f"Only the first {MAX_SLOTS} slots. " * (len(pair.full) > MAX_SLOTS)
    source = Source.of(run, f"{cut}Hatching means that a warp waits")
    draw = partial(_ring_picture, pair, _parts_by_slot(run, pair))
    filled, freed = (_first_flip(barrier) for barrier in (pair.full[0], pair.empty[0]))
    set_up = float(max(each.counts.start[0] for each in (*pair.full, *pair.empty)))
    asked = max(float(pair.full[0].counts.start[1]) - 1, set_up)
    end = min(freed + 2 * len(pair.full) * stage_time(pair.state), pair.state.products.end.max())
    captions = (
        f"A ring has {counted(len(pair.full), 'slot')} here, and each slot has two barriers: full "
        "and empty.",
        "The producer loads every slot. When the bytes of the first have landed, its full barrier "
        "flips.",
        "The producer may not reuse that slot until its MMA is done. That is when its empty "
        "barrier flips.",
        "And so round the ring, with neither side overtaking the other. A phase is one bit, and "
        "it flips once a lap.",
    )
    beats = [
        Beat(captions[0], still(draw(Moment(asked))), source),
        playing(captions[1], draw, Window(asked, filled), 6, source),
        playing(captions[2], draw, Window(filled, freed), 4, source, poster=True),
        playing(captions[3], draw, Window(freed, max(end, freed)), 14, source),
    ]
    return Chapter("Full and empty", beats)
