"""What is noted during a run, so that a wrong result can be traced back."""

from dataclasses import dataclass, field
from typing import NamedTuple

from warpsight.sim.launch import Swizzle
from warpsight.sim.values.memory import Ints


class Tile(NamedTuple):
    """A box that TMA copies."""

    tensor_map: int
    coordinates: tuple[int, ...]
    site: int


@dataclass
class Sum:
    """The products that MMAs have added into one accumulator since they last overwrote it."""

    site: int
    terms: list[tuple[Tile | None, Tile | None]] = field(default_factory=list)  # None: not by TMA
    columns: range = range(0)  # in TMEM
    swizzles: tuple[Swizzle, Swizzle] = (Swizzle(), Swizzle())  # as A's and B's descriptors say
    ctas: int = 1  # that each hold a part of B
    read_site: int | None = None  # of the last load from its TMEM columns


class GlobalStore(NamedTuple):
    block: int
    site: int
    tensor: str
    where: Tile | Ints  # a box, or the indices of bytes
    sum: Sum | None  # the accumulator that its warp, or else its CTA, had last read


class PoisonRead(NamedTuple):
    block: int
    site: int
    what: str  # such as "TMEM column 64"
    address: int | None = None  # in shared memory


@dataclass
class Provenance:
    stores: list[GlobalStore] = field(default_factory=list)
    poison: dict[int, PoisonRead] = field(default_factory=dict)  # the first at each site
