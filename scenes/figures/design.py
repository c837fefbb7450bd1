"""A sketch of a GEMM kernel's design, which can change smoothly into that of the next."""

import math
from typing import NamedTuple

from warpsight.scenes.lettering import inside
from warpsight.scenes.motion import along, faded, part
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    RULE,
    SHARED,
    SMALL,
    TENSOR,
    TMA,
    TMEM,
    WAITING,
    Area,
    Bars,
    Box,
    Label,
    Shape,
    between,
    dot,
    during,
)

SIDE = 8  # tiles along a matrix
A, B, D = Area(LEFT, 352, 144, 144), Area(202, 198, 144, 144), Area(202, 352, 144, 144)
SMS = Area(LEFT, 198, 144, 110)
ALONE, UPPER, LOWER = Area(420, 190, 380, 290), Area(420, 140, 380, 190), Area(420, 338, 380, 190)
LAPS = 3  # of the ring in a beat, which also makes one tile of D
THREADS = 8  # dots that stand for the threads that carry a tile


class Design(NamedTuple):
    """Each is 0 without an idea and 1 with it, unless it counts something."""

    k: float = 1  # tiles along K, of SIDE
    grid: float = 0
    tma_loads: float = 0
    tma_stores: float = 0
    stages: float = 1
    grouped: float = 0
    persistent: float = 0
    roles: float = 0
    pair: float = 0
    wide: float = 0
    consumers: float = 1
    busy: float = 0  # the share of a typical stretch in which its tensor core works

    def towards(self, other: "Design", share: float) -> "Design":
        return Design(*(between(a, b, share) for a, b in zip(self, other, strict=True)))


def _cell(matrix: Area, row: float, column: float, rows: float = 1, columns: float = 1) -> Area:
    return matrix.part(column / SIDE, row / SIDE, (column + columns) / SIDE, (row + rows) / SIDE)


def sketch(say: Script, design: Design, sms: int, progress: float) -> list[Shape]:
    first = ALONE.towards(UPPER, design.pair)
    names = {
        (0.02, 0.44): (say("shared_memory"), SHARED),
        (0.44, 0.78): (say("tensor_core"), TENSOR),
        (0.78, 1): (say("tmem"), TMEM),
    }
    shapes = _matrices(say, design, sms, progress)
    for (left, right), (name, colour) in names.items():
        shapes += inside(
            name, first.part(left, 0, right, 1)._replace(y=first.y - 34, height=30), SMALL, colour
        )
    second = faded(_sm(say, design, ALONE.towards(LOWER, design.pair), 1, progress), design.pair)
    return (
        shapes
        + [s for s in second if design.pair == 1 or not isinstance(s, Label)]
        + _sm(say, design, first, 0, progress)
    )


def _tile(design: Design, progress: float) -> tuple[float, float, float]:
    """Of D that the drawn SMs make: its column, its height and its width."""
    width = 1 + design.wide
    moves_on = design.persistent * width * part(progress, 0.9, 1)
    return moves_on, (1 + design.pair) * design.consumers, width


def _matrices(say: Script, design: Design, sms: int, progress: float) -> list[Shape]:
    column, height, width = _tile(design, progress)
    # The tiles that are made at the same time lie in a band, or in a block if they are grouped.
    rows = between(1, between(2, 4, design.grouped), design.grid)
    columns = between(1, between(SIDE, 4, design.grouped), design.grid)
    at_once = _cell(A, 0, 0, rows, design.k), _cell(B, 0, 0, design.k, columns)
    own = _cell(A, 0, 0, height, design.k), _cell(B, 0, column, design.k, width)
    across = math.ceil(math.sqrt(sms * 1.3))
    dots = SMS.cells(math.ceil(sms / across), across, 2)[:sms]
    working = round(between(1, sms, design.grid))
    return [
        Bars(tuple(c.inset(1) for m in (A, B, D) for c in m.cells(SIDE, SIDE)), PANEL),
        Bars(at_once, TMA, 0.3),
        Bars((_cell(D, 0, 0, rows, columns),), TENSOR, 0.3),
        Bars(own, TMA, 0.6),
        Bars((_cell(D, 0, column, height, width),), TENSOR),
        Bars(tuple(dots[working:]), RULE),
        Bars(tuple(dots[:working]), TENSOR),
        *inside(say("sms_at_work", count=working), Area(LEFT, 144, SMS.width, 48), SMALL, QUIET),
        Label("A", A.centre[0], A.bottom + 18, anchor="centre", style="bold"),
        Label("Bᵀ", B.centre[0], B.y - 18, anchor="centre", style="bold"),
        Label("D", D.centre[0], D.bottom + 18, anchor="centre", style="bold"),
    ]


def _sm(say: Script, design: Design, sm: Area, rank: int, progress: float) -> list[Shape]:
    slots, core, tmem = (
        sm.part(a, 0.32, b, 0.95) for a, b in ((0.04, 0.44), (0.52, 0.74), (0.81, 0.96))
    )
    # A CTA that is not persistent leaves when its tile is done, and a new one has to come.
    away = (1 - design.persistent) * (1 - part(progress, 0, 0.08) + part(progress, 0.94, 1))
    cta = [Box(sm.inset(5 - 20 * away), None, INK), *_warps(say, design, sm)]
    shapes: list[Shape] = [Box(sm, PANEL, RULE), *faded(cta, 1 - 0.9 * away)]
    column, _, width = _tile(design, progress)
    pitch, work = slots.height / max(design.stages, 2), design.busy / design.stages
    flying, reading = list[Shape](), 0.0
    for stage in range(math.ceil(design.stages)):
        lap, now = divmod(LAPS * progress - stage / design.stages, 1)
        k = (lap * round(design.stages) + stage) % max(round(design.k), 1)
        row = Area(slots.x, slots.y + stage * pitch, slots.width / 3, pitch - 6)
        share = width * between(1, 0.5, design.pair)  # each CTA of a pair holds half of B's tile
        tiles = [
            (_cell(A, rank, k), row._replace(width=row.width - 4), 1.0),
            (
                _cell(A, 2 + rank, k),
                row._replace(x=row.right, width=row.width - 4),
                design.consumers - 1,
            ),
            (
                _cell(B, k, column + rank * share, 1, share),
                row._replace(x=row.x + row.width * design.consumers, width=row.width * share - 4),
                1.0,
            ),
        ]
        there, gone = min(design.stages - stage, 1), during(now, 0, 1 - work)
        reading = max(reading, there * min(now - 1 + work, 1 - now) * 40)
        for home, slot, exists in tiles:
            shapes += faded([Box(slot, TENSOR if gone == 1 else PAPER, SHARED, 3)], there * exists)
            if gone < 1:
                flying += faded(_carried(home, slot, sm, gone, design.tma_loads), there * exists)
    lit = max(min(reading, 1), float(design.busy > 0.9))
    shapes += [Box(core, WAITING), *faded([Box(core, TENSOR)], lit)]
    sums = tmem._replace(height=tmem.height / 2 - 3)
    for number, shown in enumerate((1, design.consumers - 1)):
        place = sums._replace(y=sums.y + number * (sums.height + 6), width=sums.width * width / 2)
        shapes += faded([Box(place, TMEM, radius=3)], shown)
    # With a role of its own, the last tile's store runs beside the next tile's loads.
    stored = during(progress, between(0.7, 0.2, design.roles), between(0.94, 0.7, design.roles))
    if 0 < stored < 1:
        flying += _carried(sums, _cell(D, rank, 0), sm, stored, design.tma_stores, TMEM)
    return shapes + flying


def _carried(
    start: Area, end: Area, sm: Area, gone: float, by_tma: float, colour: str = TMA
) -> list[Shape]:
    """In one piece by TMA, or in many small ones that pass through the warps."""
    x, y = along((start.centre, end.centre), gone)
    whole = start.towards(Area(x - 12, y - 9, 24, 18), part(gone, 0, 0.15)).towards(
        end, part(gone, 0.9, 1)
    )
    way = start.centre, (sm.x + 60, sm.y + 22), end.centre
    shares = (during(gone, n / 24, 1 - (THREADS - n) / 24) for n in range(THREADS))
    pieces = [dot(along(way, share), 5, COMPUTE) for share in shares]
    return faded([Box(whole, colour, PAPER, 3)], by_tma) + faded(pieces, 1 - by_tma)


def _warps(say: Script, design: Design, sm: Area) -> list[Shape]:
    """Four warps that all do the same, until others join them to load and to start MMAs."""

    def square(x: float, colour: str) -> Box:
        return Box(Area(sm.x + x, sm.y + 13, 16, 16), colour, radius=3)

    def name(text: str, x: float, colour: str) -> list[Shape]:
        return inside(text, Area(sm.x + x - 60, sm.y + 31, 120, 24), SMALL, colour)

    roles, left = design.roles, between(24, 276, design.roles)
    shapes: list[Shape] = [square(left + 20 * n, COMPUTE) for n in range(4)]
    shapes += faded([square(62, TMA), square(between(62, 182, roles), TENSOR)], roles)
    shapes += faded([square(202, TENSOR)], design.consumers - 1)
    names = [
        *name(say("loads"), 70, TMA),
        *name(say("mmas"), 192, TENSOR),
        *name(say("stores"), 314, COMPUTE),
    ]
    return (
        shapes + faded(name(say("warps"), 64, COMPUTE), 1 - 2 * roles) + faded(names, 2 * roles - 1)
    )
