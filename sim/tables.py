"""The tables of a Run: their columns, and the codes that the columns hold.

Times are SM cycles since the first CTA's entry. A column that refers to a table holds a row
number, and -1 means none or unknown. Saved runs hold these codes: add new ones, never renumber.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]  # a structured array: table["start"] is a column, table[3] a row
NONE = -1


class Action(IntEnum):
    """What a warp or a hardware unit does."""

    COMPUTE = 0
    BRANCH_TAKEN = 1  # branches on tensor data
    BRANCH_SKIPPED = 2
    RANGE = 3  # a named range of another tool's trace
    OTHER = 4  # takes an issue slot and nothing else: a prefetch, a warp's sync
    START_UP = 5  # cold caches hold up the first wave
    MBARRIER_INIT = 10
    MBARRIER_ARRIVE = 11
    MBARRIER_WAIT = 12
    MBARRIER_INVALIDATE = 13
    BARRIER_ARRIVE = 14  # named, CTA and cluster barriers
    BARRIER_WAIT = 15
    TMA_LOAD = 20
    TMA_STORE = 21
    STORE_COMMIT = 22
    STORE_WAIT = 23
    MMA = 30
    MMA_COMMIT = 31
    MMA_WAIT = 32
    TMEM_ALLOC = 40
    TMEM_FREE = 41
    TMEM_LOAD = 42
    TMEM_STORE = 43
    TMEM_LOAD_WAIT = 44
    TMEM_STORE_WAIT = 45
    SHARED_LOAD = 50
    SHARED_STORE = 51
    GLOBAL_LOAD = 52
    GLOBAL_STORE = 53
    FENCE = 60
    FENCE_PROXY = 61
    FENCE_BEFORE_SYNC = 62  # tcgen05.fence
    FENCE_AFTER_SYNC = 63
    FENCE_WGMMA = 64
    CLC_QUERY = 70
    SETMAXNREG = 80


class Cause(IntEnum):
    """What a warp waits for during a span."""

    BUSY = 0  # nothing
    TMA_LOAD = 1
    TMA_STORE = 2
    TENSOR_CORE = 3
    OTHER_WARPS = 4
    MEMORY = 5  # its own loads and stores of global or shared memory
    TMEM = 6
    TILE_SCHEDULER = 7
    DEADLOCK = 8  # the wait never ended
    UNKNOWN = 9  # a recording saw the wait, not its reason


class Signal(IntEnum):
    """What happens to a barrier. `amount` counts threads for the first two, else bytes."""

    INIT = 0
    ARRIVE = 1
    EXPECT_BYTES = 2
    BYTES = 3


class BarrierKind(IntEnum):
    MBARRIER = 0
    NAMED = 1  # number 0 is the CTA barrier
    CLUSTER = 2


class Space(IntEnum):
    SHARED = 0
    TMEM = 1
    GLOBAL = 2
    REGISTERS = 3  # setmaxnreg leaves each of the warp's threads with registers low..high


# Python 3.11 finds a member through a property, which would cost a simulation a tenth of its time.
for _codes in (Action, Cause, Signal):
    for _member in _codes:
        type.__setattr__(_codes, _member.name, _member)


def _columns(spec: str) -> np.dtype[np.void]:
    """Columns are 32-bit integers unless a NumPy type code follows the name."""
    named = (column.partition(":") for column in spec.split())
    return np.dtype([(name, code or "i4") for name, _, code in named])


COLUMNS = {
    # Every CTA of the grid, and where and when its work ran. `block` is the linear block index.
    # `cta` is the resident CTA that did it (another's, under CLC), or -1 if it was only estimated.
    # `map` and c0..c4 give the first tile that it stored.
    "blocks": _columns("block sm start:i8 end:i8 cta flops:i8 map c0 c1 c2 c3 c4"),
    # Every tile that the grid stores by TMA, each warp's in order, unless there are very many.
    "stores": _columns("block warp map c0 c1 c2 c3 c4"),
    # The CTAs that were followed in detail. The rows of a cluster are adjacent, in rank order.
    "ctas": _columns("block rank sm start:i8 end:i8"),
    # Their warps. `index` is the warp's number in its CTA, `role` an index into Run.roles.
    "warps": _columns("cta index role start:i8 end:i8"),
    # Everything that each warp did, in order. A span is a wait unless `cause` is BUSY.
    # `signal` ended the phase that a barrier wait saw, even if it passed at once. `op` is the
    # asynchronous operation that the span issued, waited for, or (a TMEM load) computed with.
    # `lanes` is the active-lane mask. `footprint` is the memory that the warp itself touched.
    "spans": _columns(
        "warp site action:i2 cause:i2 start:i8 end:i8 lanes:u4 barrier signal op footprint"
    ),
    # Asynchronous operations. Issued by `span` at `issue`, one holds its unit from `start` to
    # `free`, and takes effect at `end`. It queued behind the operation `after`.
    # A copy has `tensor` and `offset` (bytes into it), `map` and c0..c4 if it is tiled, and
    # `missed`, its bytes that L2 did not yet hold. An MMA has `flops` and `accumulates`.
    # In a gather or a scatter, c0 is the column and c1..c4 are the rows.
    "ops": _columns(
        "span action:i2 sm issue:i8 start:i8 free:i8 end:i8 after footprint barrier"
        " bytes missed flops:i8 accumulates:i1 tensor offset:i8 map c0 c1 c2 c3 c4"
    ),
    # `address` is an mbarrier's offset in shared memory, or a named barrier's number.
    "barriers": _columns("cta kind:i2 address count"),
    # Each change of a barrier, from `span` (through `op`, if asynchronous), and the state after
    # it: phases completed, arrivals pending, bytes pending. `flips` is 1 if it ended a phase.
    "signals": _columns("barrier time:i8 kind:i2 amount span op phase pending bytes flips:i1"),
    # The ranges low..high that make up each footprint, in the CTA of cluster rank `rank`.
    # Shared memory counts bytes; TMEM counts columns, in rows row_low..row_high; global memory
    # counts bytes from the operation's `offset`. With a `pattern`, only `width` bytes at each of
    # its offsets from `low` are touched.
    "ranges": _columns(
        "footprint rank space:i2 writes:i1 low:i8 high:i8 row_low row_high pattern width"
    ),
    "patterns": _columns("pattern lane offset:i8"),
    # At a deadlock, for one cluster: the barriers that each stuck warp would signal if it could go
    # on, and where it would first do so. With no barrier, it would free TMEM or registers.
    "owed": _columns("warp barrier site action:i2"),
}


def empty(name: str) -> Table:
    return np.zeros(0, COLUMNS[name])
