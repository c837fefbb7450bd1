"""The pictures of `mbarrier` that act out one slot, step by step. Time is a beat's progress."""

import math
from dataclasses import dataclass

from warpsight.scenes.figures.flow import CORE, ROAD, Flow
from warpsight.scenes.figures.handshake import barrier_card, ticket, warp_card
from warpsight.scenes.figures.stages import Fill
from warpsight.scenes.lettering import inside, width_of
from warpsight.scenes.motion import along, drawn, faded, moved, part, swapped
from warpsight.scenes.script import Script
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
    WAITING,
    Area,
    Box,
    Label,
    Line,
    Point,
    Shape,
    arrow,
    between,
    dot,
    during,
)

PRODUCER, CONSUMER = Area(LEFT, 452, 210, 110), Area(RIGHT - 210, 452, 210, 110)
BARRIER = Area(310, 436, 660, 176)
FULL, EMPTY = Area(310, 402, 660, 84), Area(310, 528, 660, 84)
COUNT, ARRIVALS, BYTES, PHASE = GAUGES = Area(322, 448, 636, 126).cells(1, 4, 10)
ABOVE, BETWEEN = 402, 507  # the heights at which signals, and waits, travel
TO_TMA = Line(
    (
        (PRODUCER.centre[0], PRODUCER.y - 4),
        (PRODUCER.centre[0], ABOVE),
        (ROAD.centre[0], ABOVE),
        (ROAD.centre[0], 310),
    ),
    TMA,
    3,
    True,
)
TO_CORE = Line(
    (
        (CONSUMER.centre[0], CONSUMER.y - 4),
        (CONSUMER.centre[0], ABOVE),
        (CORE.centre[0], ABOVE),
        (CORE.centre[0], CORE.bottom + 6),
    ),
    TENSOR,
    3,
    True,
)
MAX_STAGES, NEVER = 8, 99.0

Gate = tuple[int, float]  # a barrier's parity, and how lately it flipped


def _sides(say: Script, producer: int | None = None, consumer: int | None = None) -> list[Shape]:
    """Each is at work, or waits on a parity."""
    doing = (
        say("asks_for_loads") if producer is None else say("waits_on", parity=producer),
        say("starts_mmas") if consumer is None else say("waits_on", parity=consumer),
    )
    return [
        *warp_card(say("producer"), doing[0], PRODUCER, TMA, producer is not None),
        *warp_card(say("consumer"), doing[1], CONSUMER, TENSOR, consumer is not None),
    ]


def _cards(row: Area, stages: float) -> list[Area]:
    stages = min(stages, MAX_STAGES)
    pitch = min(row.width / stages, 200)
    left = row.centre[0] - pitch * stages / 2
    return [
        Area(left + n * pitch + 4, row.y, pitch - 8, row.height) for n in range(math.ceil(stages))
    ]


def _way(row: Area, card: Area) -> tuple[Point, Point]:
    """From the side that waits on a row of barriers to one of them."""
    if row == EMPTY:
        return (PRODUCER.right + 20, BETWEEN + 4), (card.centre[0] - 18, BETWEEN + 4)
    return (CONSUMER.x - 20, BETWEEN - 4), (card.centre[0] + 18, BETWEEN - 4)


def _barriers(say: Script, stages: float, full: list[Gate], empty: list[Gate]) -> list[Shape]:
    shapes: list[Shape] = []
    for row, name, gates in ((FULL, say("full"), full), (EMPTY, say("empty"), empty)):
        for n, (card, (parity, flash)) in enumerate(zip(_cards(row, stages), gates, strict=False)):
            own = barrier_card(f"{name} {n}" if len(gates) > 1 else name, str(parity), card, flash)
            shapes += faded(own, during(stages - n, 0.6, 1))
    return shapes


def ring_shapes(
    say: Script,
    stages: float,
    full: list[Gate],
    empty: list[Gate],
    waits: tuple[int | None, int | None] = (None, None),
) -> list[Shape]:
    """`waits` are the stages at which the producer and the consumer are held."""
    lines, tickets, parities = list[Shape](), list[Shape](), []
    for stage, row, gates, colour in zip(
        waits, (EMPTY, FULL), (empty, full), (TMA, TENSOR), strict=True
    ):
        parities.append(None if stage is None else gates[stage][0])
        if stage is not None:
            card = _cards(row, stages)[stage]
            start, end = _way(row, card)
            lines += [Line((start, end), colour), Box(card, None, WAITING)]
            tickets += ticket(gates[stage][0], end, colour)
    return [*_sides(say, *parities), *_barriers(say, stages, full, empty), *lines, *tickets]


def _signal(text: str, start: Point, gauge: Area, colour: str, progress: float) -> list[Shape]:
    """It travels to its own gauge, and stands over it."""
    x, width = gauge.centre[0], width_of(text, 24, "bold") + 24
    at = along((start, (start[0], ABOVE), (x, ABOVE)), progress)
    tip = [arrow((x, ABOVE + 16), (x, gauge.y + 2), colour)] * (progress == 1)
    pill = Box(Area(at[0] - width / 2, at[1] - 17, width, 34), colour, radius=17)
    return [*tip, pill, Label(text, *at, 24, PAPER, "centre", "bold")]


def _order(line: Line, progress: float) -> list[Shape]:
    head: list[Shape] = [dot(along(line.points, progress), 11, line.colour)]
    return drawn(line, progress) + head * (0 < progress < 1)


@dataclass(frozen=True)
class OneSlot:
    flow: Flow
    name: str  # of its full barrier in the kernel
    count: int  # the arrivals in a phase
    deliveries: list[int]  # bytes

    @property
    def expected(self) -> int:
        return sum(self.deliveries)

    def _fill(self, asked: float, landed: float, begun: float = NEVER, done: float = NEVER) -> Fill:
        """The tiles land one after another, the last at `landed`."""
        copies = self.flow.examples[0].copies
        shares = (1 - 0.45 * n / max(len(copies) - 1, 1) for n in reversed(range(len(copies))))
        own = (
            copy._replace(asked=asked, landed=between(asked, landed, share))
            for copy, share in zip(copies, shares, strict=True)
        )
        return Fill(0, tuple(own), begun, done)

    def _close_up(
        self, arrivals: int, size: int, phase: int, shown: float = 4, lit: Area | None = None
    ) -> list[Shape]:
        say = self.flow.say
        foot = Area(BARRIER.x, BARRIER.bottom - 36, BARRIER.width, 34)
        shapes: list[Shape] = [
            Box(BARRIER, PANEL, SYNC),
            *inside(say("named", name=self.name), foot, SMALL),
        ]
        gauges = {  # in the order in which they are explained
            ARRIVALS: (say("arrivals_due"), arrivals),
            BYTES: (say("bytes_due"), size),
            PHASE: (say("phase"), phase),
            COUNT: (say("count"), self.count),
        }
        for number, (cell, (name, value)) in enumerate(gauges.items()):
            come = part(shown, number, number + 0.9)
            own = [
                Box(cell, PAPER, INK if cell == lit else RULE),
                *inside(f"{value:,}", cell.part(0, 0.05, 1, 0.58), 38, style="bold"),
                *inside(name, cell.part(0.03, 0.58, 0.97, 0.98), SMALL, QUIET),
            ]
            seed = Area(*cell.centre, 1, 1)
            shapes += moved(own, cell, seed.towards(cell, come)) if come else []
        return shapes

    def _waiting(self, progress: float = 1) -> list[Shape]:
        say, y = self.flow.say, CONSUMER.centre[1]
        waits = progress > 0.1
        doing = say("waits_for_end") if waits else say("starts_mmas")
        return [
            *warp_card(say("producer"), say("asks_for_loads"), PRODUCER, TMA),
            *warp_card(say("consumer"), doing, CONSUMER, TENSOR, waits),
            *drawn(arrow((CONSUMER.x - 4, y), (PHASE.right + 2, y), WAITING), progress),
        ]

    def loading(self, progress: float) -> list[Shape]:
        return self.flow.shapes([self._fill(0, 1)], progress)

    def asking(self, progress: float) -> list[Shape]:
        say, cells = self.flow.say, self.flow.rows[0]
        return [
            *self.flow.shapes([self._fill(0.35, 1)], progress),
            *inside(say("slots"), Area(cells.x, cells.y - 40, cells.width, 34), colour=QUIET),
            *warp_card(say("producer"), say("asks_for_loads"), PRODUCER, TMA),
            *_order(TO_TMA, during(progress, 0, 0.35)),
        ]

    def _race(self, now: float) -> list[Shape]:
        fill, spoilt = self._fill(0, 2, 0.4, 1.3), during(now, 0.4, 1.3)
        return [*self.flow.shapes([fill], now, spoilt=spoilt), *_sides(self.flow.say), TO_TMA]

    def too_early(self, progress: float) -> list[Shape]:
        return self._race(progress) + _order(TO_CORE, during(progress, 0, 0.4))

    def racing(self, progress: float) -> list[Shape]:
        return [*self._race(1 + 0.999 * progress), TO_CORE]

    def building(self, progress: float) -> list[Shape]:
        """The loads are taken back, and the barrier comes out of shared memory."""
        row = self.flow.rows[0]
        place = Area(row.centre[0] - 20, row.bottom + 30, 40, 20).towards(
            BARRIER, part(progress, 0.3, 1)
        )
        card = moved(self._close_up(0, 0, 0, shown=0), BARRIER, place)
        back = self.flow.shapes([self._fill(0.01, 1)], 1 - during(progress, 0, 0.3))
        return back + _sides(self.flow.say) + faded(card, during(progress, 0.2, 0.3))

    def numbers(self, first: int, progress: float) -> list[Shape]:
        """Two gauges appear. A line leads to each from what changes it, or on to what it sets."""
        shapes = self._close_up(self.count, 0, 0, first + 2 * progress)
        count, arrivals, size, phase = ((gauge.centre[0], gauge.y) for gauge in GAUGES)
        producer, consumer = ((side.centre[0], side.y) for side in (PRODUCER, CONSUMER))
        ways = (
            (producer, arrivals, SYNC),
            ((size[0], self.flow.rows[0].bottom), size, TMA),
            (phase, consumer, TENSOR),
            (count, arrivals, SYNC),
        )
        for number, (start, end, colour) in enumerate(ways[first : first + 2]):
            way = Line((start, (start[0], ABOVE), (end[0], ABOVE), end), colour, 4, True)
            shapes += _order(way, during(2 * progress, number, number + 1))
        return self.flow.shapes([], 0) + _sides(self.flow.say) + shapes

    def waiting(self, progress: float) -> list[Shape]:
        card = self._close_up(self.count, 0, 0, lit=PHASE)
        held = _order(
            TO_CORE._replace(arrow=False, colour=RULE), 0.6 * math.sin(math.pi * progress)
        )
        return self.flow.shapes([], 0) + card + held + self._waiting(during(progress, 0, 0.6))

    def _from_producer(self, text: str, gauge: Area, progress: float) -> list[Shape]:
        start = PRODUCER.centre[0], PRODUCER.y - 22
        signal = _signal(text, start, gauge, SYNC, part(progress, 0, 0.7))
        return self.flow.shapes([], 0) + self._waiting() + signal

    def expecting(self, progress: float) -> list[Shape]:
        size = round(self.expected * during(progress, 0.7, 1))
        card = self._close_up(self.count, size, 0, lit=BYTES)
        return card + self._from_producer(f"+{self.expected:,}", BYTES, progress)

    def arriving(self, progress: float) -> list[Shape]:
        card = self._close_up(self.count * (progress < 0.85), self.expected, 0, lit=ARRIVALS)
        return card + self._from_producer(
            f"−{self.count:,}", ARRIVALS, 0.7 * during(progress, 0, 0.85)
        )

    def landing(self, progress: float) -> list[Shape]:
        count, due, signals = len(self.deliveries), float(self.expected), list[Shape]()
        cells, each = self.flow.cells(0), 0.31 / max(count - 1, 1)
        for number, size in enumerate(self.deliveries):
            landed = 0.69 - each * (count - 1 - number)
            sent, cell = during(progress, landed, landed + each), cells[number % len(cells)]
            due -= size * during(sent, 0.6, 1)
            if 0 < sent < 1 or (sent and number == count - 1):
                start = cell.centre[0], cell.bottom + 20
                signals = _signal(f"−{size:,}", start, BYTES, TMA, part(sent, 0, 0.6))
        card = self._close_up(0, round(due), 0, lit=BYTES)
        return self.flow.shapes([self._fill(0, 0.69)], progress) + card + self._waiting() + signals

    def flipping(self, progress: float) -> list[Shape]:
        card = self._close_up(
            self.count * (progress > 0.95),
            0,
            int(progress > 0.2),
            lit=PHASE if progress < 0.4 else ARRIVALS,
        )
        ripple = Box(PHASE.inset(-14 * part(progress, 0, 0.4)), None, INK)
        refill = _signal(
            f"+{self.count:,}",
            (COUNT.centre[0], ABOVE + 20),
            ARRIVALS,
            SYNC,
            during(progress, 0.35, 0.95),
        )
        return [
            *self.flow.shapes([self._fill(-1, 0)], progress),
            *card,
            *faded([ripple], 1 - during(progress, 0.2, 0.4)),
            *self._waiting(),
            *faded(refill, during(progress, 0.3, 0.35)),
        ]

    def reading(self, progress: float) -> list[Shape]:
        return [
            *self.flow.shapes([self._fill(-1, 0, 0.35, 1.001)], progress),
            *self._close_up(self.count, 0, 1),
            *_sides(self.flow.say),
            *_order(TO_CORE, during(progress, 0, 0.35)),
        ]

    def overwriting(self, progress: float) -> list[Shape]:
        early = self._fill(0.2, 0.9)
        hit = min(copy.landed for copy in early.copies)
        old = self._fill(-1, 0, 0, 1.001) if progress < hit else early._replace(begun=0, done=1.001)
        return [
            *self.flow.shapes(
                [old, early][: 1 + (progress < hit)], progress, spoilt=during(progress, hit, 1)
            ),
            *self._close_up(self.count, 0, 1),
            *_sides(self.flow.say),
            *_order(TO_TMA, during(progress, 0, 0.2)),
        ]

    def doubling(self, progress: float) -> list[Shape]:
        say, (full,), (empty,) = self.flow.say, _cards(FULL, 1), _cards(EMPTY, 1)
        place = BARRIER.towards(full, part(progress, 0, 0.45))
        large = moved(self._close_up(self.count, 0, 0), BARRIER, place)
        twin = barrier_card("", "", full.towards(empty, part(progress, 0.55, 1)))[:1]
        return [
            *self.flow.shapes([], 0),
            *_sides(say),
            *twin * (progress > 0.55),
            *swapped(large, barrier_card(say("full"), "0", full), during(progress, 0.35, 0.55)),
            *faded(barrier_card(say("empty"), "0", empty), during(progress, 0.9, 1)),
        ]

    def alternating(self, progress: float) -> list[Shape]:
        """Two laps. Landing flips the full barrier, and the end of reading flips the empty one."""
        lap, now = divmod(1.999 * progress, 1)
        (full,), (empty,) = _cards(FULL, 1), _cards(EMPTY, 1)
        row, x = self.flow.rows[0], CORE.centre[0]
        ways = (
            (0.4, TMA, ((row.centre[0], row.bottom), (full.right - 30, full.y))),
            (0.8, TENSOR, ((x, CORE.bottom), (x, empty.centre[1]), (empty.right, empty.centre[1]))),
        )
        gates, signals = [], list[Shape]()
        for sent, colour, way in ways:
            there = now >= sent + 0.12
            gates.append(
                [((int(lap) + there) % 2, there * (1 - during(now, sent + 0.12, sent + 0.2)))]
            )
            signals += _order(Line(way, colour, 3, True), during(now, sent, sent + 0.12)) * (
                now < sent + 0.19
            )
        upper = self.flow.shapes([self._fill(0, 0.4, 0.54, 0.8)], now)
        return upper + signals + ring_shapes(self.flow.say, 1, gates[0], gates[1])

    def starting(self, producer: int | None, progress: float) -> list[Shape]:
        """The consumer's first wait, or after that the producer's on this parity."""
        say, passes = self.flow.say, producer == 1
        shapes = _barriers(
            say, 1, [(0, 0)], [(0, passes * math.sin(math.pi * during(progress, 0.3, 0.5)))]
        )
        held: list[int | None] = [None, None]
        for side, (row, parity, colour) in enumerate(((EMPTY, producer, TMA), (FULL, 0, TENSOR))):
            if parity is None:
                continue
            (card,), own = _cards(row, 1), progress if side == 0 or producer is None else 1
            start, end = _way(row, card)
            # A ticket that is turned away keeps trying, as try_wait does in its loop.
            tries = 0 if parity else 0.25 * math.sin(3 * math.pi * during(own, 0.35, 1)) ** 2
            at = along((start, end), part(own, 0, 0.35) - tries)
            blocked = not parity and own >= 0.35
            held[side] = parity if blocked else None
            shapes += [Box(card, None, WAITING)] * blocked
            wait = [
                Line(((start[0] + (-16, 16)[side], start[1]), at), colour),
                *ticket(parity, at, colour),
            ]
            shapes += faded(wait, 1 - parity * during(own, 0.5, 0.6))
        upper = self.flow.shapes([self._fill(0.5, 1.1)] * passes, progress)
        return upper + _sides(say, *held) + shapes
