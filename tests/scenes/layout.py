"""What a viewer would see as wrong in a storyboard, found without drawing it."""

from itertools import combinations

from warpsight.scenes.lettering import extent, letters
from warpsight.scenes.shapes import HEIGHT, SMALL, WIDTH, Area, Bars, Box, Label, Line, Polygon
from warpsight.scenes.storyboard import FADE

FASTEST_READING = 17  # letters a second, the usual limit for subtitles


def areas_of(shape):
    match shape:
        case Label():
            return [extent(shape)]
        case Box():
            return [shape.area]
        case Bars():
            return shape.areas
        case Line() | Polygon():
            return [Area(x, y, 0, 0) for x, y in shape.points]


def overlap(a, b):
    return min(a.right, b.right) - max(a.x, b.x) > 0 and min(a.bottom, b.bottom) - max(a.y, b.y) > 0


def faults(storyboard, samples=4):
    found = []
    for shot in storyboard.shots:
        beat = shot.beat
        said = " ".join(shape.text for shape in shot.still if isinstance(shape, Label))
        if "".join(beat.caption.split()) not in "".join(said.split()):
            found.append(f"{beat.caption!r} is not all on screen")
        if letters(beat.caption) / (beat.seconds - FADE) > FASTEST_READING:
            found.append(f"{beat.caption!r} is gone too soon")
        if not beat.source.origin.startswith(("simulated", "measured", "published")):
            found.append(f"{beat.caption!r} does not say where its numbers come from")
        moving = (FADE + beat.moving * n / samples for n in range(samples + 1))
        for seconds in {FADE * 0.3, FADE * 0.7, *moving}:
            shapes = [shape for shape, _ in shot.frame(seconds)]
            found += [f"{shot.start + seconds:.1f} s: {fault}" for fault in _of_frame(shapes)]
    return found


def cut_off(storyboard, samples=4):
    """The pictures' labels that did not fit. A line of source may run on."""
    pictures = (
        shot.beat.picture(n / samples) for shot in storyboard.shots for n in range(samples + 1)
    )
    labels = (shape for shapes in pictures for shape in shapes if isinstance(shape, Label))
    return {label.text for label in labels if label.text.endswith("…") and label.style != "code"}


def _of_frame(shapes):
    for shape in shapes:
        for area in areas_of(shape):
            if not (0 <= area.x <= area.right <= WIDTH and 0 <= area.y <= area.bottom <= HEIGHT):
                yield f"{type(shape).__name__} at {area} leaves the frame"
    # A label that changes colour lies on itself for a moment, which nobody can see.
    labels = {s._replace(colour=""): extent(s) for s in shapes if isinstance(s, Label)}
    yield from (
        f"{label.text!r} is too small" for label in labels if label.size < SMALL * label.opacity
    )
    for first, second in combinations(labels, 2):
        if overlap(labels[first], labels[second]):
            yield f"{first.text!r} overlaps {second.text!r}"
