"""Ways to make one picture out of another, so that it transforms and need not be replaced."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import dist

from warpsight.scenes.shapes import (
    SMALL,
    Area,
    Bars,
    Box,
    Label,
    Line,
    Point,
    Polygon,
    Shape,
    between,
    during,
    eased,
)


def part(progress: float, start: float, end: float) -> float:
    """From 0 to 1, gently, as `progress` goes from `start` to `end`."""
    return eased(during(progress, start, end))


def staggered(progress: float, number: int, count: int, length: float = 0.3) -> float:
    """The progress of one of `count` things that move in turn, each for `length` of the time."""
    start = (1 - length) * number / max(count - 1, 1)
    return part(progress, start, start + length)


def faded(shapes: Iterable[Shape], opacity: float) -> list[Shape]:
    opacity = round(opacity, 2)
    return [each._replace(opacity=each.opacity * opacity) for each in shapes] if opacity > 0 else []


def swapped(old: Iterable[Shape], new: Iterable[Shape], progress: float) -> list[Shape]:
    """What goes has left before what comes arrives, so they may stand in the same place."""
    return faded(old, 1 - during(progress, 0, 0.5)) + faded(new, during(progress, 0.5, 1))


def drawn(line: Line, progress: float) -> list[Shape]:
    """The first part of a line, as a pen would draw it."""
    points = _as_far_as(line.points, progress)
    return [line._replace(points=points)] if dist(*points[-2:]) > 0 else []


def along(path: Sequence[Point], progress: float) -> Point:
    """The place of something that travels a path at an even speed."""
    return _as_far_as(path, progress)[-1]


def _as_far_as(path: Sequence[Point], progress: float) -> tuple[Point, ...]:
    left = progress * sum(dist(a, b) for a, b in pairwise(path))
    for count, (a, b) in enumerate(pairwise(path), start=1):
        if left <= (length := dist(a, b)):
            share = left / (length or 1)
            return (*path[:count], (between(a[0], b[0], share), between(a[1], b[1], share)))
        left -= length
    return tuple(path)


def moved(shapes: Iterable[Shape], source: Area, target: Area) -> list[Shape]:
    """What was drawn for `source`, shifted and scaled to `target`. Text fades as it gets tiny."""
    across, down = target.width / source.width, target.height / source.height
    scale = min(across, down)

    def point(x: float, y: float) -> Point:
        return target.x + (x - source.x) * across, target.y + (y - source.y) * down

    def area(old: Area) -> Area:
        return Area(*point(old.x, old.y), old.width * across, old.height * down)

    result: list[Shape] = []
    for shape in shapes:
        match shape:
            case Box():
                result.append(shape._replace(area=area(shape.area), radius=shape.radius * scale))
            case Bars():
                result.append(shape._replace(areas=tuple(map(area, shape.areas))))
            case Line() | Polygon():
                result.append(shape._replace(points=tuple(point(*each) for each in shape.points)))
            case Label():
                (x, y), size = point(shape.x, shape.y), shape.size * scale
                label = shape._replace(x=x, y=y, size=size)
                result += faded([label], during(size, 0.7 * SMALL, SMALL))
    return result
