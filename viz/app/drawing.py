"""Small SVG diagrams in the palette's colours. player/js/teaching.css styles them."""

import math
from html import escape

from warpsight.viz.palette import PALETTE

WIDTH, HEIGHT = 960, 270
_GREYS = {"faint": "#8882", "grey": "#8885"}


def _paint(colour: str) -> str:
    return _GREYS.get(colour) or f"light-dark({PALETTE[colour].light},{PALETTE[colour].dark})"


_HATCHING = (
    '<pattern id="ws-hatching" width="5" height="5" patternUnits="userSpaceOnUse"'
    ' patternTransform="rotate(45)"><rect width="5" height="5" fill="#dc3d4322"/>'
    f'<rect width="1.4" height="5" opacity="0.5" style="fill:{_paint("waiting")}"/></pattern>'
)


class Drawing:
    """A colour is a key of PALETTE, "faint" or "grey"."""

    def __init__(self, description: str) -> None:
        self.description, self.shapes = description, [_HATCHING]
        self.words: list[str] = []

    def box(
        self, x: float, y: float, width: float, height: float, colour: str, label: str = ""
    ) -> None:
        hatched = colour in PALETTE and PALETTE[colour].hatched
        fill = "url(#ws-hatching)" if hatched else _paint(colour)
        self._rectangle(x, y, width, height, f"fill:{fill}")
        if label:
            look = "small " * (height < 18) + "on-colour" * (colour in PALETTE and not hatched)
            self.text(x + width / 2, y + height / 2, label, look, "middle")

    def outline(self, x: float, y: float, width: float, height: float) -> None:
        self._rectangle(x, y, width, height, "fill:none;stroke:currentColor;stroke-width:1.8")

    def line(self, x1: float, y1: float, x2: float, y2: float) -> None:
        path = f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}"
        self.shapes.append(f'<path d="{path}" stroke="currentColor" opacity="0.45"/>')

    def stroke(self, x1: float, y1: float, x2: float, y2: float, colour: str) -> None:
        path = f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}"
        self.shapes.append(f'<path d="{path}" style="stroke:{_paint(colour)};stroke-width:3"/>')

    def arrow(self, x1: float, y1: float, x2: float, y2: float, colour: str) -> None:
        degrees = math.degrees(math.atan2(y2 - y1, x2 - x1))
        short = 1 - 8 / math.dist((x1, y1), (x2, y2))  # the line ends inside the head
        self.stroke(x1, y1, x1 + (x2 - x1) * short, y1 + (y2 - y1) * short, colour)
        place = f'transform="translate({x2:.1f} {y2:.1f}) rotate({degrees:.1f})"'
        self.shapes.append(f'<path d="M0 0L-11 6V-6Z" {place} style="fill:{_paint(colour)}"/>')

    def dot(self, x: float, y: float, radius: float, colour: str) -> None:
        place = f'cx="{x:.1f}" cy="{y:.1f}" r="{radius}"'
        self.shapes.append(f'<circle {place} style="fill:{_paint(colour)}"/>')

    def text(self, x: float, y: float, words: str, look: str = "", anchor: str = "start") -> None:
        """`look` is any of "quiet", "strong", "small" and "code"."""
        self.words.append(words)
        place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
        self.shapes.append(f'<text {place} class="{look}">{escape(words)}</text>')

    def key(self, x: float, y: float, colour: str, meaning: str) -> None:
        self.box(x, y - 6, 12, 12, colour)
        self.text(x + 18, y, meaning, "quiet")

    def html(self) -> str:
        label = f'role="img" aria-label="{escape(self.description)}"'
        svg = f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" {label}>{"".join(self.shapes)}</svg>'
        return f'<div class="ws-picture">{svg}</div>'

    def _rectangle(self, x: float, y: float, width: float, height: float, style: str) -> None:
        size = f'width="{max(width, 0):.1f}" height="{max(height, 0):.1f}"'
        self.shapes.append(f'<rect x="{x:.1f}" y="{y:.1f}" {size} rx="1.5" style="{style}"/>')
