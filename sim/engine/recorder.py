"""Collecting a Run's tables while the model runs. `sim/tables.py` describes their columns."""

import struct
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from warpsight.sim.engine.lanes import Pattern
from warpsight.sim.run import Accesses
from warpsight.sim.tables import COLUMNS, NONE, Table

_STRUCT_CODES = {"int8": "b", "int16": "h", "int32": "i", "uint32": "I", "int64": "q"}


class Range(NamedTuple):
    rank: int
    space: int
    writes: bool
    low: int
    high: int
    row_low: int = NONE
    row_high: int = NONE
    pattern: int = NONE
    width: int = NONE


@cache
def _packer(name: str) -> Callable[..., bytes]:
    dtype = COLUMNS[name]
    codes = (_STRUCT_CODES[dtype[column].name] for column in dtype.names or ())
    return struct.Struct("=" + "".join(codes)).pack


class Rows:
    """A table that grows, packed as NumPy will read it."""

    def __init__(self, name: str) -> None:
        self.dtype, self.pack = COLUMNS[name], _packer(name)
        self.data = bytearray()
        self.count = 0

    def add(self, *row: int) -> int:
        """Append a row, and return its number."""
        self.data += self.pack(*row)
        self.count += 1
        return self.count - 1

    def set(self, row: int, column: str, value: int) -> None:
        np.frombuffer(self.data, self.dtype)[column][row] = value

    def table(self) -> Table:
        return np.frombuffer(bytearray(self.data), self.dtype)


class Recorder:
    def __init__(self) -> None:
        self.ctas, self.warps, self.spans = Rows("ctas"), Rows("warps"), Rows("spans")
        self.ops, self.barriers, self.signals = Rows("ops"), Rows("barriers"), Rows("signals")
        self.ranges, self.patterns = Rows("ranges"), Rows("patterns")
        self.owed = Rows("owed")
        self.accesses: dict[int, Accesses] = defaultdict(Accesses)  # by site
        self._footprints: dict[Hashable, int] = {}
        self._patterns: dict[tuple[Pattern, int], int] = {}

    @property
    def next_span(self) -> int:
        return self.spans.count

    def footprint(self, ranges_of: Callable[..., Iterable[Range]], *args: Hashable) -> int:
        """The number of the footprint `ranges_of(*args)`, which is only worked out once."""
        key = (ranges_of, args)
        number = self._footprints.get(key)
        if number is None:
            number = self._footprints[key] = len(self._footprints)
            for touched in ranges_of(*args):
                self.ranges.add(number, *touched)
        return number

    def pattern(self, pattern: Pattern, offsets: dict[int, int], mask: int) -> int:
        """The number of a pattern's active lanes, given as {lane: offset from the lowest}."""
        if (pattern, mask) not in self._patterns:
            number = self._patterns[pattern, mask] = len(self._patterns)
            for lane, offset in offsets.items():
                self.patterns.add(number, lane, offset)
        return self._patterns[pattern, mask]

    def tables(self) -> dict[str, Table]:
        return {name: rows.table() for name, rows in vars(self).items() if isinstance(rows, Rows)}
