"""From shapes to manim's mobjects.

Making a `Text` takes Pango and an SVG parser tens of milliseconds, which is too long for a counter
that changes in every frame. So each letter is made once, and a label is its letters' outlines.
"""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple
from unicodedata import east_asian_width
from weakref import WeakKeyDictionary

import numpy as np
from manim import BOLD, NORMAL, Camera, LineJointType, Text, VMobject, config

from warpsight.scenes.lettering import extent, one_line
from warpsight.scenes.shapes import (
    HEIGHT,
    PAPER,
    USUAL_LOOK,
    WAITING,
    WIDTH,
    Area,
    Bars,
    Box,
    Frame,
    Label,
    Line,
    Look,
    Polygon,
    Shape,
    Style,
    in_theme,
    mix,
)
from warpsight.sim.errors import InputError
from warpsight.sim.tables import Table

SANS, MONO = "Liberation Sans,Arial", "Liberation Mono,Menlo,monospace"
EAST_ASIAN = {  # on Linux, macOS and Windows
    "ja": "Noto Sans CJK JP,Hiragino Sans,Yu Gothic",
    "zh": "Noto Sans CJK SC,PingFang SC,Microsoft YaHei",
}
HEX_BOX = 5  # parts, at least, of what Pango draws for a letter that no font has
EM = 4  # manim's units in an em of the letters that Pango draws; a unit is 72 of its font size
BASELINE = 0.35  # ems below a label's middle
HATCH = 9  # pixels from stripe to stripe
ARROW = 11  # the length of its head
ROUND = 0.5523  # how far a Bézier's handles reach, to make a quarter circle


class Brush(NamedTuple):
    look: Look
    opacity: float


class PathCamera(Camera):
    """Our mobjects never change, so each one's outline is handed to Cairo only once."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.paths: WeakKeyDictionary[VMobject, Any] = WeakKeyDictionary()

    def set_cairo_context_path(self, ctx: Any, vmobject: VMobject) -> "PathCamera":
        ctx.new_path()
        if vmobject in self.paths:
            ctx.append_path(self.paths[vmobject])
        else:
            super().set_cairo_context_path(ctx, vmobject)
            self.paths[vmobject] = ctx.copy_path()
        return self


def mobjects(frame: Frame, look: Look = USUAL_LOOK) -> list[VMobject]:
    return [
        each
        for shape, opacity in frame
        for each in _painted(shape, Brush(look, round(opacity * shape.opacity, 2)))
    ]


@lru_cache(1 << 10)  # most shapes stay as they are from frame to frame
def _painted(shape: Shape, brush: Brush) -> list[VMobject]:
    match shape:
        case Label():
            return [_mobject(_text(shape, brush.look.language), brush, fill=shape.colour)]
        case Line():
            return _line(shape, brush)
        case Polygon(points, fill):
            corners = np.array(points, float)
            return [_mobject(_straight(corners, np.roll(corners, -1, axis=0)), brush, fill=fill)]
        case Bars(areas, fill):
            return _filled(_rectangles(areas), areas, fill, brush) if areas else []
        case Box(area, fill, edge, radius):
            outline = _rounded(area, radius)
            body = _filled(outline, (area.inset(radius / 4),), fill, brush) if fill else []
            return body + ([_mobject(outline, brush, stroke=edge)] if edge else [])


def _mobject(
    points: Table,
    brush: Brush,
    fill: str | None = None,
    stroke: str | None = None,
    width: float = 2,
) -> VMobject:
    """`points` are in pixels, four to a Bézier curve."""
    unit = config.frame_height / HEIGHT
    mobject = VMobject(
        fill_color=fill and in_theme(fill, brush.look.theme),
        fill_opacity=brush.opacity if fill else 0,
        stroke_color=stroke and in_theme(stroke, brush.look.theme),
        stroke_opacity=brush.opacity,
        stroke_width=100 * unit * width if stroke else 0,
        joint_type=LineJointType.ROUND,
    )
    flat = (points.reshape(-1, 2) - (WIDTH / 2, HEIGHT / 2)) * (unit, -unit)
    return mobject.set_points(np.column_stack([flat, np.zeros(len(flat))]))


def _filled(outline: Table, areas: tuple[Area, ...], fill: str, brush: Brush) -> list[VMobject]:
    if fill != WAITING:
        return [_mobject(outline, brush, fill=fill)]
    ground = _mobject(outline, brush, fill=mix(PAPER, WAITING, 0.2))
    return [ground, _mobject(_stripes(areas), brush, None, mix(PAPER, WAITING, 0.62), 1.6)]


def _straight(starts: Table, ends: Table) -> Table:
    return np.stack([starts, starts, ends, ends], axis=-2)


def _rectangles(areas: tuple[Area, ...]) -> Table:
    x, y, width, height = np.array(areas).T
    corners = np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]])
    corners = corners.transpose(2, 0, 1)
    return _straight(corners, np.roll(corners, -1, axis=1))


def _rounded(area: Area, radius: float) -> Table:
    radius = min(radius, area.width / 2, area.height / 2)
    corners = _rectangles((area,))[0, :, 0]
    onward = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)]) * radius
    inward, near = np.roll(onward, 1, axis=0), 1 - ROUND
    arcs = [corners - inward, corners - inward * near, corners + onward * near, corners + onward]
    sides = _straight(arcs[-1], np.roll(arcs[0], -1, axis=0))
    return np.stack([np.stack(arcs, axis=1), sides], axis=1)


def _stripes(areas: tuple[Area, ...]) -> Table:
    """Lines of x + y = a multiple of HATCH, which stay in place as an area grows."""
    ends = []
    for area in areas:
        first, last = (area.x + area.y) / HATCH, (area.right + area.bottom) / HATCH
        for total in range(math.ceil(first) * HATCH, math.ceil(last) * HATCH, HATCH):
            left, right = max(area.x, total - area.bottom), min(area.right, total - area.y)
            ends.append([(left, total - left), (right, total - right)])
    return _straight(*np.array(ends).reshape(-1, 2, 2).transpose(1, 0, 2))


def _line(line: Line, brush: Brush) -> list[VMobject]:
    points, head = np.array(line.points, float), []
    if line.arrow:
        tip = points[-1].copy()
        along = (tip - points[-2]) * ARROW / np.linalg.norm(tip - points[-2])
        points[-1] -= along
        wing = along[::-1] * (0.6, -0.6)
        corners = np.array([tip, points[-1] + wing, points[-1] - wing, tip])
        head = [_mobject(_straight(corners[:-1], corners[1:]), brush, fill=line.colour)]
    shaft = _straight(*np.array(list(pairwise(points))).transpose(1, 0, 2))
    return [_mobject(shaft, brush, stroke=line.colour, width=line.width), *head]


def _text(label: Label, language: str) -> Table:
    outlines, pen = [np.zeros((0, 2))], 0.0
    for letter in label.text:
        outline, advance, _ = _letter(one_line(letter) or " ", label.style, language)
        outlines.append(outline + np.array([pen, BASELINE]))
        pen += advance
    room = extent(label)
    across = min(label.size, room.width / (pen or 1))
    spare = (room.width - pen * across) * (label.x - room.x) / (room.width or 1)
    return np.concatenate(outlines) * (across, label.size) + (room.x + spare, label.y)


class Letter(NamedTuple):
    outline: Table  # in ems
    advance: float  # how far it moves the pen
    missing: bool


def require_letters(texts: Iterable[str], language: str) -> None:
    """Refuse to draw a box in place of a letter."""
    for letter in dict.fromkeys(one_line("".join(texts))):
        if not letter.isascii() and _letter(letter, "plain", language).missing:
            family, package = "a font that has it", "fonts-noto"
            if east_asian_width(letter) in "WF":
                family, package = "the font Noto Sans CJK", "fonts-noto-cjk"
            raise InputError(
                f"No installed font has the letter {letter} (U+{ord(letter):04X}). Install "
                f"{family}. On Debian: sudo apt-get install {package}."
            )


@cache
def _letter(letter: str, style: Style, language: str) -> Letter:
    """An H on each side shows where the letter stands."""
    families = MONO if style == "code" else SANS, EAST_ASIAN.get(language), "sans-serif"
    first, *own, last = Text(
        f"H{letter}H",
        font=",".join(filter(None, families)),
        font_size=72 * EM,
        weight=BOLD if style == "bold" else NORMAL,
        warn_missing_font=False,  # it is a list
    )
    origin, step = first.get_corner(np.array([-1, -1, 0]))[:2], 0.0
    apart = (last.get_left()[0] - origin[0]) / EM
    if letter:
        step = _letter("", style, language).advance
    bearing = (step - first.width / EM) / 2  # an H stands in the middle of its room
    points = np.concatenate([np.zeros((0, 2)), *(part.points[:, :2] for part in own)])
    outline = (points - origin) * (1 / EM, -1 / EM) + (bearing - step, 0)
    return Letter(outline, apart - step, len(own) >= HEX_BOX)
