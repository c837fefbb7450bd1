"""Layouts of a 16 × 16 tile, in the form of TVM's `TileLayout`, against which they are tested.

An index is cut into digits, and each digit moves by its stride along one axis of the hardware.
"""

from typing import NamedTuple

SIDE = 16


class Digit(NamedTuple):
    extent: int
    stride: int
    axis: str  # as TVM names it


class Layout(NamedTuple):
    row: tuple[Digit, ...]  # most significant first
    column: tuple[Digit, ...]
    axes: dict[str, str]  # what each means

    def place(self, row: int, column: int) -> dict[str, int]:
        place = dict.fromkeys(self.axes, 0)
        for value, digit in (*cut(row, self.row), *cut(column, self.column)):
            place[digit.axis] += value * digit.stride
        return place

    @property
    def storage(self) -> tuple[int, int]:
        """Its shape: lanes by what each holds, or addresses in rows of SIDE."""
        last = list(self.place(SIDE - 1, SIDE - 1).values())
        return (last[0] + 1, last[1] + 1) if len(last) > 1 else (SIDE, SIDE)

    def contents(self) -> list[int]:
        """The elements in the order of the storage, each as row × SIDE + column."""
        return sorted(range(SIDE**2), key=lambda n: list(self.place(*divmod(n, SIDE)).values()))


def cut(index: int, digits: tuple[Digit, ...]) -> list[tuple[int, Digit]]:
    values = []
    for digit in reversed(digits):
        index, value = divmod(index, digit.extent)
        values.append((value, digit))
    return values[::-1]


LAYOUTS = {
    "row-major": Layout((Digit(16, 16, "m"),), (Digit(16, 1, "m"),), {"m": "address"}),
    "tiled": Layout(
        (Digit(2, 128, "m"), Digit(8, 8, "m")),
        (Digit(2, 64, "m"), Digit(8, 1, "m")),
        {"m": "address"},
    ),
    # One warp's part of an fp32 accumulator, as tcgen05.ld.16x256b leaves it.
    "registers": Layout(
        (Digit(2, 2, "m"), Digit(8, 4, "laneid")),
        (Digit(2, 4, "m"), Digit(4, 1, "laneid"), Digit(2, 1, "m")),
        {"laneid": "lane", "m": "register"},
    ),
    # The corner of a 128-row accumulator.
    "TMEM": Layout(
        (Digit(16, 1, "TLane"),),
        (Digit(16, 1, "TCol"),),
        {"TLane": "TMEM lane", "TCol": "TMEM column"},
    ),
}
