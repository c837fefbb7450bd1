"""The accesses to memory that a thread makes itself."""

from warpsight.sim.ir.ops.op import (
    Annotation,
    Detail,
    Each,
    Fusable,
    Integer,
    Op,
    Results,
    Signals,
    Sources,
    Spaces,
    Stored,
    Tracks,
)
from warpsight.sim.tables import Action

_ANYWHERE = Spaces(gmem="addresses", smem="addresses")


class Access(Fusable, frozen=True):
    """Each active lane moves `width` bytes at its own address."""

    width: int
    addresses: Each
    space: str = ""  # "shared" or "global", where the instruction says

    unit = "load/store"
    per_lane = permeable = True


class PlainAccess(Access, frozen=True):
    """The compiler reorders these among themselves, so as to start all loads early."""


class Read(PlainAccess, frozen=True, kw_only=True):
    hoisted: bool = False  # the kernel has it after a store that now follows it


class Load(Read, frozen=True):
    results: Results = ()
    signed: bool = False  # whether a narrow integer is sign-extended
    may_alias: bool = False  # the compiler cannot move it ahead of a store

    reads = _ANYWHERE
    predicable = spins = True


class Store(PlainAccess, frozen=True):
    values: Sources = ()

    writes = _ANYWHERE
    predicable = True


class LdMatrix(Read, frozen=True):
    """Eight lanes give the rows of each matrix."""

    matrices: int = 4
    results: Results = ()

    reads = Spaces(smem="addresses")
    results_from = "shared"
    aligned = "warp"


class StMatrix(PlainAccess, frozen=True):
    matrices: int = 4
    values: Sources = ()

    writes = Spaces(smem="addresses")
    aligned = "warp"


class Atomic(Access, frozen=True):
    """atom, or red, which has no results. `operation` is a key of `operators.COMBINE`."""

    operation: str = "add"
    dtype: str = "float32"  # of one element
    values: Sources = ()
    expected: Sources = ()  # by "cas"
    results: Results = ()

    reads = writes = _ANYWHERE
    spins = True


class StAsync(Access, frozen=True):
    """st.async or red.async, to shared memory anywhere in the cluster.

    Each lane reports its bytes to its own `barrier`, once they have landed.
    """

    barrier: Integer = 0
    values: Sources = ()
    reduction: str = ""  # of red.async: a key of `operators.COMBINE`
    dtype: str = ""

    writes = Spaces(smem="addresses")
    signals = Signals(Action.MBARRIER_ARRIVE)


class CoherentLoad(Op, frozen=True):
    """A load from global memory that must see other SMs' stores: volatile, relaxed or acquire."""

    width: int
    address: Integer
    results: Results = ()
    signed: bool = False

    unit = "load/store"
    reads = Spaces(gmem="address")
    per_lane = spins = True


class CpAsync(Access, frozen=True):
    """Copies `source_bytes` from its address in global memory, and fills up with zeros."""

    to: Each = ()
    source_bytes: Detail = 0

    reads, writes = Spaces(gmem="addresses"), Spaces(smem="to")
    predicable = True
    tracks = Tracks("cp.async", "starts")


class CpAsyncCommit(Op, frozen=True):
    private = permeable = True
    tracks = Tracks("cp.async", "commits")


class CpAsyncWait(Op, frozen=True):
    pending: Integer  # the groups that may be unfinished

    blocks = private = True
    tracks = Tracks("cp.async", "waits")


class CpAsyncArrive(Op, frozen=True):
    """Each lane arrives once its copies have landed."""

    barrier: Integer
    counted: bool  # .noinc: the barrier's count includes this arrival

    signals = Signals(Action.MBARRIER_ARRIVE)
    tracks = Tracks("cp.async", "signals")


class IntegerWrite(Annotation, frozen=True):
    """Timing drops the values of stores, but for the few integers that some warp steers by."""

    address: Integer
    value: Stored
    size: int = 4

    per_lane = True


class StoreInteger(IntegerWrite, frozen=True):
    pass


class AtomicInteger(IntegerWrite, frozen=True):
    expected: Integer = 0
    operation: str = "add"
    signed: bool = False
