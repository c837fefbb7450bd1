"""TMA's copies. Every active lane issues a copy of its own."""

from warpsight.sim.ir.ops.op import Integer, Integers, Op, Signals, Spaces, Tracks
from warpsight.sim.tables import Action


class Copy(Op, frozen=True):
    unit, proxy = "tma", "async"


def corners_of(coordinates: tuple[int, ...], four_rows: bool) -> list[tuple[int, ...]]:
    """Where each box of a tiled copy starts.

    `tile::gather4` and `tile::scatter4` give a column and four rows. They copy a box of one row
    at each, and in shared memory the four follow one another, as the rows of one box would.
    """
    return [(coordinates[0], row) for row in coordinates[1:]] if four_rows else [coordinates]


class TmaLoad(Copy, frozen=True):
    """A box of a tensor map, to shared memory."""

    to: Integer
    barrier: Integer
    multicast: Integer  # a mask of CTAs, or 0 for the one that `to` is in
    cta_group: int
    tensor_map: Integer
    coordinates: Integers
    four_rows: bool = False  # tile::gather4

    reads, writes = Spaces(gmem="tensor_map"), Spaces(smem="to")
    signals = Signals(Action.TMA_LOAD)
    bursts = True
    probed_as = Action.TMA_LOAD


class TmaStore(Copy, frozen=True):
    source: Integer
    tensor_map: Integer
    coordinates: Integers
    reduction: str = ""  # such as "add"
    four_rows: bool = False  # tile::scatter4

    reads, writes = Spaces(smem="source"), Spaces(gmem="tensor_map")
    probed_as = Action.TMA_STORE
    tracks = Tracks("bulk", "starts")


class TmaPrefetch(Copy, frozen=True):
    """Brings a box as far as L2."""

    tensor_map: Integer
    coordinates: Integers
    four_rows: bool = False  # tile::gather4

    reads = Spaces(gmem="tensor_map")


class PrefetchTensorMap(Op, frozen=True):
    tensor_map: Integer

    unit = "tma"


class BulkLoad(Copy, frozen=True):
    """Adjacent bytes, to shared memory."""

    to: Integer
    barrier: Integer
    multicast: Integer
    source: Integer
    size: Integer

    reads, writes = Spaces(gmem="source"), Spaces(smem="to")
    signals = Signals(Action.TMA_LOAD)
    probed_as = Action.TMA_LOAD


class BulkStore(Copy, frozen=True):
    source: Integer
    to: Integer
    size: Integer
    reduction: str = ""

    reads, writes = Spaces(smem="source"), Spaces(gmem="to")
    probed_as = Action.TMA_STORE
    tracks = Tracks("bulk", "starts")


class BulkCopyToPeer(Copy, frozen=True):
    """From this CTA's shared memory to that of another in its cluster."""

    to: Integer
    barrier: Integer
    source: Integer
    size: Integer
    reduction: str = ""

    reads, writes = Spaces(smem="source"), Spaces(smem="to")
    signals = Signals(Action.TMA_LOAD)


class BulkCommit(Op, frozen=True):
    private = True
    tracks = Tracks("bulk", "commits")


class BulkWait(Op, frozen=True):
    pending: Integer  # the groups that may be unfinished
    only_read: bool = False  # it is enough that their sources have been read

    blocks = private = True
    probed_as = Action.STORE_WAIT
    tracks = Tracks("bulk", "waits")
