"""The tensor cores, and TMEM."""

from warpsight.sim.ir.ops.op import (
    Accumulator,
    Annotation,
    Details,
    Each,
    Fusable,
    Integer,
    Op,
    Results,
    Signals,
    Sources,
    Spaces,
    Tracks,
)
from warpsight.sim.tables import Action


class Tcgen05Mma(Fusable, frozen=True):
    cta_group: int
    k: int
    a_in_tmem: bool
    instruction: Integer  # the instruction descriptor
    d: Integer
    a: Each  # a matrix descriptor, or an address in TMEM
    b: Each
    accumulate: Each
    weight_stationary: bool = False
    scales: Each = ()  # in TMEM, of A and of B
    disabled_lanes: Details = ()

    is_mma = True
    unit, proxy = "tensor core", "async"
    reads, writes = Spaces(smem="b", tmem="d"), Spaces(tmem="d")
    permeable = True
    probed_as = Action.MMA
    tracks = Tracks("tcgen05", "starts")


class Tcgen05Cp(Fusable, frozen=True):
    cta_group: int
    rows: int
    row_bytes: int
    to: Each
    sources: Each  # matrix descriptors

    unit, proxy = "tensor core", "async"
    reads, writes = Spaces(smem="sources"), Spaces(tmem="to")
    permeable = True
    tracks = Tracks("tcgen05", "starts")


class Tcgen05Commit(Op, frozen=True):
    """Each active lane arrives once its own earlier MMAs are complete."""

    barrier: Integer
    multicast: Integer = 0

    unit = "tensor core"
    signals = Signals(Action.MMA_COMMIT)
    private = True
    probed_as = Action.MMA_COMMIT
    tracks = Tracks("tcgen05", "signals")


class Wgmma(Fusable, frozen=True):
    n: int
    k: int
    a_in_registers: bool
    transpose_a: bool
    transpose_b: bool
    a: Each  # a matrix descriptor, or 0
    b: Each
    accumulate: Each
    d: Sources = ()
    a_registers: Sources = ()
    results: Results = ()
    signs: Details = ()  # of A and of B: 1 or -1

    is_mma = True
    unit, proxy = "tensor core", "async"
    reads = Spaces(smem="b")
    results_from = "tensor"
    probed_as = Action.MMA
    tracks = Tracks("wgmma", "starts")
    aligned = "warpgroup"


class WgmmaCommit(Op, frozen=True):
    private = True
    tracks = Tracks("wgmma", "commits")
    aligned = "warpgroup"


class WgmmaWait(Op, frozen=True):
    pending: Integer  # the groups that may be unfinished

    blocks = private = True
    probed_as = Action.MMA_WAIT
    tracks = Tracks("wgmma", "waits")
    aligned = "warpgroup"


class RegisterUse(Annotation, frozen=True):
    """What some statements do to the registers of the kernel's wgmmas, with a bit for each."""

    read: int
    written: int
    wgmma_n: int = 0  # if it is a wgmma that uses them

    private = True


class MmaSync(Fusable, frozen=True):
    """16 rows, with all operands in registers."""

    n: int
    k: int
    bits: int  # of an element of A
    a: Sources = ()
    b: Sources = ()
    c: Accumulator = ()
    results: Results = ()

    is_mma = True
    unit = "tensor core"
    results_from = "mma"
    permeable = True
    aligned = "warp"


class Tcgen05Alloc(Op, frozen=True):
    result_at: Integer  # where in shared memory the address goes
    columns: Integer

    writes = Spaces(smem="result_at")
    blocks = True
    aligned = "warp"


class Tcgen05Dealloc(Op, frozen=True):
    address: Integer
    columns: Integer

    aligned = "warp"


class Tcgen05Relinquish(Op, frozen=True):
    private = spins = True
    aligned = "warp"


class TmemAccess(Fusable, frozen=True):
    rows: int
    columns: int
    addresses: Each  # the shape 16x32bx2 has two

    unit = "tmem"
    permeable = True
    aligned = "warp"


class Tcgen05Ld(TmemAccess, frozen=True):
    results: Results = ()

    reads = Spaces(tmem="addresses")
    results_from = "tmem"
    probed_as = Action.TMEM_LOAD
    tracks = Tracks("tcgen05.ld", "starts")


class Tcgen05St(TmemAccess, frozen=True):
    values: Sources = ()

    writes = Spaces(tmem="addresses")
    probed_as = Action.TMEM_STORE
    tracks = Tracks("tcgen05.st", "starts")


class Tcgen05WaitLd(Op, frozen=True):
    blocks = private = permeable = True
    probed_as = Action.TMEM_LOAD_WAIT
    tracks = Tracks("tcgen05.ld", "waits")
    aligned = "warp"


class Tcgen05WaitSt(Op, frozen=True):
    blocks = private = permeable = True
    probed_as = Action.TMEM_STORE_WAIT
    tracks = Tracks("tcgen05.st", "waits")
    aligned = "warp"
