"""Who waits for whom at a deadlock."""

from warpsight.scenes.lettering import block, inside
from warpsight.scenes.shapes import (
    INK,
    LEFT,
    PANEL,
    QUIET,
    RIGHT,
    RULE,
    SMALL,
    WAITING,
    Area,
    Box,
    Label,
    Line,
    Shape,
)
from warpsight.sim.analysis.deadlock import WaitGraph
from warpsight.sim.analysis.wording import who
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE

MAX_WAITS = 4
TOP, HEIGHT, STEP = 250, 190, 44  # of the row of cards, and from one arrow's level to the next


def wait_cards(run: Run, graph: WaitGraph, lit: int = NONE) -> list[Shape]:
    """A card for each wait, and an arrow to those who owe it a signal. A cycle's arrows are red.

    With a wait `lit`, those after it have no arrows yet.
    """
    waits = graph.waits[:MAX_WAITS]
    width = min(380 * len(waits), RIGHT - LEFT)
    cards = Area(640 - width / 2, TOP, width, HEIGHT).cells(1, len(waits), 36)
    cycle = set(zip(graph.cycle, [*graph.cycle[1:], *graph.cycle[:1]], strict=True))
    shapes: list[Shape] = []
    for number, (wait, card) in enumerate(zip(waits, cards, strict=True)):
        awaited = run.barrier_name(wait.barrier) if wait.barrier != NONE else "TMEM columns"
        role, _, warps = who(run, *wait.warps).rpartition(" (")
        lines = [f"waits on {awaited}", f"at {run.where(wait.site)}"]
        lines += ["No warp owes it a signal"] * (not wait.holders)
        shapes += [
            Box(card, PANEL),
            Box(card.part(0, 0.84, 1, 1), WAITING),
            Box(card, None, INK if number == lit else RULE),
            *inside(role, card.part(0.03, 0.04, 0.97, 0.24), 26, style="bold"),
            *inside(warps.removesuffix(")"), card.part(0.03, 0.23, 0.97, 0.37), SMALL, QUIET),
            *block(lines, card.part(0.03, 0.38, 0.97, 0.84), 20),
        ]
        told = lit == NONE or number <= lit
        for holder in (holder for holder in wait.holders if told and holder < len(waits)):
            colour = WAITING if (number, holder) in cycle else QUIET
            shapes.append(_owed(card, cards[holder], holder - number, colour))
    key = "An arrow leads from a waiter to the warps whose signal it needs."
    return [*shapes, Label(key, 640, 600, SMALL, QUIET, "centre")]


def _owed(waiter: Area, holder: Area, distance: int, colour: str) -> Line:
    """Arrows to the right pass above the cards, and the others below. Long ones lie further out."""
    edge, outward = (waiter.y - 4, -1) if distance > 0 else (waiter.bottom + 4, 1)
    level = edge + outward * STEP * max(abs(distance), 1)
    shift = -outward * (110 - 30 * abs(distance))
    start, end = waiter.centre[0] + shift, holder.centre[0] - shift
    return Line(((start, edge), (start, level), (end, level), (end, edge)), colour, 4, arrow=True)
