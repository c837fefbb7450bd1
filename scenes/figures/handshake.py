"""The two sides of a ring, the barriers between them, and the parity that each side waits on."""

from warpsight.scenes.lettering import inside
from warpsight.scenes.shapes import (
    INK,
    NORMAL,
    PANEL,
    PAPER,
    RULE,
    SMALL,
    SYNC,
    WAITING,
    Area,
    Box,
    Label,
    Point,
    Shape,
    dot,
    mix,
)


def warp_card(name: str, doing: str, area: Area, colour: str, waits: bool = False) -> list[Shape]:
    """A role, and what it does. A hatched band lies along its foot while it waits."""
    text = area.inset(6)
    band = [Box(Area(text.x, text.bottom - 12, text.width, 12), WAITING, radius=2)] * waits
    return [
        Box(area, PANEL, WAITING if waits else colour),
        *band,
        *inside(name, text._replace(height=30), NORMAL, colour, style="bold"),
        *inside(doing, Area(text.x, text.y + 30, text.width, text.height - 42), SMALL),
    ]


def barrier_card(name: str, parity: str, area: Area, flash: float = 0) -> list[Shape]:
    """Its name over its parity, or a sign in its place. It lights up as it flips."""
    x, y = area.centre[0], area.y + 54
    ground = mix(PANEL, SYNC, 0.6 * round(flash, 1))
    return [
        Box(area, ground, mix(RULE, INK, round(flash, 1))),
        *inside(name, Area(area.x + 2, area.y + 4, area.width - 4, 26), SMALL),
        Box(
            Area(x - 26, y - 19, 52, 38),
            mix(PAPER, SYNC, 0.45) if parity == "1" else PAPER,
            SYNC,
            19,
        ),
        Label(parity, x, y, 28, anchor="centre", style="bold"),
    ]


def ticket(parity: int, at: Point, colour: str) -> list[Shape]:
    """The parity that a wait names."""
    return [dot(at, 16, colour), Label(str(parity), *at, NORMAL, PAPER, "centre", "bold")]
