"""The integers that data gave a kernel's warps, packed so that a Program can hold millions.

`values/observation.py` says where they come from.
"""

import zlib
from collections.abc import Iterator, Mapping

import msgspec

from warpsight.sim.engine.lanes import Value, from_lanes, parts_of
from warpsight.sim.ir.program import Observed


def pack(seen: Mapping[tuple[int, int, int], list[Value]]) -> Observed:
    """`seen` has the values in their order, by block, warp and point in the Program."""
    return {_key(*at): _packed(values) for at, values in seen.items()}


def unpack(observed: Observed, block: int, warp: int, point: int) -> Iterator[Value]:
    packed = observed.get(_key(block, warp, point))
    for each in msgspec.json.decode(zlib.decompress(packed)) if packed else ():
        yield each if isinstance(each, int) else from_lanes(each[1]) + each[0]


def _key(block: int, warp: int, point: int) -> str:
    return f"{block} {warp} {point}"


def _packed(values: list[Value]) -> bytes:
    def plain(value: Value) -> object:
        base, pattern = parts_of(value)
        return int(base) if isinstance(value, int) else (base, pattern.offsets)

    return zlib.compress(msgspec.json.encode([*map(plain, values)]), 1)
