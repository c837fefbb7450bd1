"""What every picture is made of. Lengths are pixels of a 1280 × 720 frame, from its top left."""

from functools import lru_cache
from typing import Literal, NamedTuple

from warpsight.viz.palette import PALETTE

WIDTH, HEIGHT = 1280, 720
LEFT, RIGHT, TOP, BOTTOM = 48, 1232, 100, 616  # a picture's room, between heading and caption
SMALL, NORMAL, LARGE = 18, 22, 28  # sizes of text; none is smaller

Theme = Literal["dark", "light"]


class Look(NamedTuple):
    theme: Theme = "dark"
    language: str = "en"  # Japanese and Chinese draw some of the same letters differently


USUAL_LOOK = Look()


def themed(dark: str, light: str) -> str:
    """A colour holds its value in both themes, so a picture need not know which one it is in."""
    return dark + light[1:]


def in_theme(colour: str, theme: Theme) -> str:
    return colour[:7] if theme == "dark" else f"#{colour[7:]}"


@lru_cache(1 << 10)
def mix(first: str, second: str, share: float) -> str:
    """The colour that is `share` of the way from `first` to `second`."""
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


PAPER, PANEL = themed("#11151c", "#ffffff"), themed("#1a202a", "#eef1f6")
RULE, QUIET = themed("#39445a", "#b9c2d0"), themed("#a3adbd", "#525d6e")
INK = themed("#e9edf4", "#141922")
# The light colours are deepened, since text is written in them too.
COLOUR = {name: themed(c.dark, mix(c.light, "#000000", 0.22)) for name, c in PALETTE.items()}
TMA, SHARED, TENSOR = COLOUR["tma"], COLOUR["shared"], COLOUR["tensor"]
TMEM, COMPUTE, SYNC = COLOUR["tmem"], COLOUR["compute"], COLOUR["sync"]
WAITING = COLOUR["waiting"]  # an area filled with it is hatched

Point = tuple[float, float]
Style = Literal["plain", "bold", "code"]
Anchor = Literal["left", "centre", "right"]


class Area(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def inset(self, by: float) -> "Area":
        return Area(self.x + by, self.y + by, self.width - 2 * by, self.height - 2 * by)

    def towards(self, other: "Area", share: float) -> "Area":
        """On its way to the place and size of `other`."""
        return Area(*(between(a, b, share) for a, b in zip(self, other, strict=True)))

    def part(self, left: float, top: float, right: float, bottom: float) -> "Area":
        """The edges are shares of this area's sides."""
        x, y = self.x + left * self.width, self.y + top * self.height
        return Area(x, y, (right - left) * self.width, (bottom - top) * self.height)

    def cells(self, rows: int, columns: int, gap: float = 0) -> list["Area"]:
        """Row by row."""
        across, down = (self.width + gap) / columns, (self.height + gap) / rows
        return [
            Area(self.x + column * across, self.y + row * down, across - gap, down - gap)
            for row in range(rows)
            for column in range(columns)
        ]


class Box(NamedTuple):
    area: Area
    fill: str | None = None
    edge: str | None = None
    radius: float = 6
    opacity: float = 1


class Bars(NamedTuple):
    """Many rectangles of one colour, which cost the renderer little more than one."""

    areas: tuple[Area, ...]
    fill: str
    opacity: float = 1


class Polygon(NamedTuple):
    points: tuple[Point, ...]
    fill: str
    opacity: float = 1


class Line(NamedTuple):
    points: tuple[Point, ...]
    colour: str = RULE
    width: float = 2
    arrow: bool = False
    opacity: float = 1


class Label(NamedTuple):
    """One line of text, which is never read as markup. `y` is its middle."""

    text: str
    x: float
    y: float
    size: float = NORMAL
    colour: str = INK
    anchor: Anchor = "left"
    style: Style = "plain"
    opacity: float = 1


Shape = Box | Bars | Polygon | Line | Label
Frame = list[tuple[Shape, float]]  # each shape with its opacity, the lowest first


def dot(at: Point, radius: float, colour: str) -> Box:
    return Box(Area(at[0] - radius, at[1] - radius, 2 * radius, 2 * radius), colour, None, radius)


def arrow(start: Point, end: Point, colour: str = RULE) -> Line:
    return Line((start, end), colour, 3, arrow=True)


def between(first: float, second: float, share: float) -> float:
    return first + (second - first) * share


def during(progress: float, start: float, end: float) -> float:
    """From 0 to 1 as `progress` goes from `start` to `end`."""
    return min(max((progress - start) / (end - start), 0), 1)


def eased(progress: float) -> float:
    return progress * progress * (3 - 2 * progress)
