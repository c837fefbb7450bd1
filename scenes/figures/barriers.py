"""An mbarrier as a small card: its phase, what is still due, and whether a warp waits on it."""

from warpsight.scenes.figures.playback import Moment
from warpsight.scenes.lettering import block, byte_size, inside
from warpsight.scenes.shapes import (
    PANEL,
    PAPER,
    QUIET,
    RULE,
    SMALL,
    SYNC,
    WAITING,
    Area,
    Box,
    Shape,
    mix,
)
from warpsight.sim.analysis.state.barriers import MbarrierState
from warpsight.sim.analysis.wording import counted

CARD_HEIGHT = 138


def barrier_card(barrier: MbarrierState, area: Area, moment: Moment, name: str = "") -> list[Shape]:
    """A hatched band spreads along its foot while a warp waits."""
    text = area.inset(4)
    shapes: list[Shape] = [
        Box(area, PANEL, RULE),
        *inside(name or barrier.name, text._replace(height=28), SMALL, style="bold"),
    ]
    body = Area(text.x, area.y + 62, text.width, 48)
    if counts := barrier.counts.at(moment.cycle):
        phase, pending, size, _ = counts[0]
        odd = moment.share(barrier.counts, lambda count: count.phase % 2 == 1)
        pill = Area(area.centre[0] - 44, area.y + 34, 88, 26)
        due = [
            counted(pending, "arrival").replace("-", "−"),
            "−" * (size < 0) + byte_size(abs(size)),
        ]
        shapes += [
            Box(pill, mix(PAPER, SYNC, 0.5 * round(odd, 1)), SYNC, 13),
            *inside(f"phase {phase % 2}", pill, SMALL, style="bold"),
            *block(due, body, SMALL),
        ]
    else:
        shapes += inside("not set up", body, SMALL, QUIET)
    if waited := round(moment.share(barrier.waiters), 1):
        band = Area(text.x, area.bottom - 24, text.width, 19)
        shapes.append(Box(band.part(0.5 - waited / 2, 0, 0.5 + waited / 2, 1), WAITING, radius=2))
        shapes.append(Box(area, None, mix(RULE, WAITING, waited)))
    return shapes


def actor(name: str, doing: str, area: Area, colour: str, waits: bool = False) -> list[Shape]:
    """A role or a unit, and what it does."""
    text = area.inset(8)
    return [
        Box(area, WAITING if waits else PANEL, WAITING if waits else colour),
        *inside(name, text.part(0, 0, 1, 0.5), style="bold"),
        *inside(doing, text.part(0, 0.45, 1, 1)),
    ]
