"""Small SVG diagrams in the palette's colours. player/js/teaching.css styles them."""

from html import escape

import streamlit as st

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

    def text(self, x: float, y: float, words: str, look: str = "", anchor: str = "start") -> None:
        """`look` is any of "quiet", "strong" and "small"."""
        place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
        self.shapes.append(f'<text {place} class="{look}">{escape(words)}</text>')

    def key(self, x: float, y: float, colour: str, meaning: str) -> None:
        self.box(x, y - 6, 12, 12, colour)
        self.text(x + 18, y, meaning, "quiet")

    def show(self) -> None:
        label = f'role="img" aria-label="{escape(self.description)}"'
        svg = f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" {label}>{"".join(self.shapes)}</svg>'
        # st.html would strip the SVG. All text in it is escaped.
        st.markdown(f'<div class="ws-picture">{svg}</div>', unsafe_allow_html=True)

    def _rectangle(self, x: float, y: float, width: float, height: float, style: str) -> None:
        size = f'width="{max(width, 0):.1f}" height="{max(height, 0):.1f}"'
        self.shapes.append(f'<rect x="{x:.1f}" y="{y:.1f}" {size} rx="1.5" style="{style}"/>')
