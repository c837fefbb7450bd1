"""How much room text takes, known without a font, so that layouts can be made and tested anywhere.

The widths are near Arial's. The painter narrows text that would be wider, so they are a promise.
"""

import re
from functools import lru_cache
from unicodedata import east_asian_width

from warpsight.scenes.shapes import INK, NORMAL, Anchor, Area, Label, Shape, Style
from warpsight.sim.analysis.reports.text import printable

LEADING = 1.3  # from line to line, in text sizes
_EMS = {"ijl'|": 0.23, " ftI.,:;!/[]": 0.28, "r()-·": 0.34, "cksvxyzJ": 0.5, "w&": 0.73}
_EMS |= {"mM": 0.84, "W%@→←…—": 1.0}
_WIDE = "\u2e80-\u9fff\uff00-\uffef"  # Chinese and Japanese, which break between any two letters
_OPENS, _CLOSES = "（「『“(", "、。，．：；？！）」』”ー・々っゃゅょァィゥェォッャュョ"
_PIECE = re.compile(f" ?[{_OPENS}]*(?:[ァ-ヺー]{{1,10}}|[{_WIDE}]|[^ {_WIDE}]{{1,40}})[{_CLOSES}]*")
_PAUSES = {".?。？": 0.8, ":;：；": 0.5, ",、，": 0.3}
_EM_OF = {letter: ems for letters, ems in _EMS.items() for letter in letters}


def _ems(letter: str, style: Style) -> float:
    if east_asian_width(letter) in "WF":
        return 1.0
    if style == "code":
        return 0.602
    usual = 0.72 if letter.isupper() else 0.56 if letter.isalnum() else 0.6
    return _EM_OF.get(letter, usual) * (1.1 if style == "bold" else 1)


@lru_cache(1 << 12)
def width_of(text: str, size: float, style: Style = "plain") -> float:
    return size * sum(_ems(letter, style) for letter in text)


def letters(text: str) -> float:
    """How long a text takes to read, in Latin letters."""
    return sum(2.2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def extent(label: Label) -> Area:
    width = width_of(label.text, label.size, label.style)
    left = label.x - width * {"left": 0, "centre": 0.5, "right": 1}[label.anchor]
    return Area(left, label.y - label.size / 2, width, label.size)


def one_line(text: str) -> str:
    """Names come from files, and may hold anything."""
    return printable(" ".join(text.split()))


@lru_cache(1 << 10)
def shortened(text: str, room: float, size: float, style: Style = "plain") -> str:
    if width_of(text, size, style) <= room:
        return text
    left = room - width_of("…", size, style)
    for count, letter in enumerate(text):
        if (left := left - size * _ems(letter, style)) < 0:
            return text[:count].rstrip() + "…"
    return text


def _pieces(text: str) -> list[str]:
    """What no line break may part, each with the space before it."""
    return _PIECE.findall(one_line(text))


def wrapped(text: str, room: float, size: float, style: Style = "plain") -> list[str]:
    lines: list[str] = []
    for piece in _pieces(text):
        if lines and width_of(lines[-1] + piece, size, style) <= room:
            lines[-1] += piece
        else:
            lines.append(shortened(piece.lstrip(), room, size, style))
    return lines


def balanced(text: str, room: float, size: float, style: Style = "plain") -> list[str]:
    """As `wrapped`, but two lines are of about one length, and break where a reader would pause."""
    lines = wrapped(text, room, size, style)
    if len(lines) != 2 or any(line.endswith("…") for line in lines):
        return lines
    pieces = _pieces(text)

    def awkwardness(split: list[str]) -> float:
        first, second = (width_of(line, size, style) / room for line in split)
        last = split[0].split()[-1]
        pause = next((worth for marks, worth in _PAUSES.items() if last[-1] in marks), 0)
        binds = not pause and (len(last) == 1 or last[-1].isdigit())  # as in "B 5,2" or "32 KB"
        return abs(first - second) - pause + binds + 10 * (max(first, second) > 1)

    splits = (["".join(pieces[:at]), "".join(pieces[at:]).lstrip()] for at in range(1, len(pieces)))
    return min(splits, key=awkwardness)


def block(
    lines: list[str],
    area: Area,
    size: float = NORMAL,
    colour: str = INK,
    anchor: Anchor = "centre",
    style: Style = "plain",
) -> list[Shape]:
    """Lines about the middle of an area. What does not fit ends in an ellipsis."""
    most = max(int(area.height / (size * LEADING)), 1)
    lines = [*lines[: most - 1], " ".join(lines[most - 1 :])] if len(lines) > most else lines
    x = {"left": area.x, "centre": area.centre[0], "right": area.right}[anchor]
    top = area.centre[1] - (len(lines) - 1) * size * LEADING / 2
    fitted = (shortened(one_line(line), area.width, size, style) for line in lines)
    return [
        Label(line, x, top + number * size * LEADING, size, colour, anchor, style)
        for number, line in enumerate(fitted)
    ]


def inside(
    text: str,
    area: Area,
    size: float = NORMAL,
    colour: str = INK,
    anchor: Anchor = "centre",
    style: Style = "plain",
) -> list[Shape]:
    """Text that is wrapped to an area, and never leaves it."""
    return block(wrapped(text, area.width, size, style), area, size, colour, anchor, style)


def byte_size(size: float) -> str:
    """In powers of 1,024, as the report counts shared memory."""
    for unit in ("bytes", "KB", "MB", "GB"):
        if size < 1024:
            return f"{size:,.{size < 10 and size % 1 > 0:d}f} {unit}"
        size /= 1024
    return f"{size:,.1f} TB"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 or share == 0 else f"{share:.2%}"
