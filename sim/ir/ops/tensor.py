"""The tensor cores, and TMEM."""

from warpsight.sim.ir.ops.op import (
    Accumulator,
    Details,
    Each,
    Fusable,
    Integer,
    Op,
    Results,
    Signals,
    Sources,
    Spaces,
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
    scales: Details = ()  # in TMEM, of A and of B
    disabled_lanes: Details = ()

    unit, proxy = "tensor core", "async"
    reads, writes = Spaces(smem="b", tmem="d"), Spaces(tmem="d")
    permeable = True
    probed_as = Action.MMA


class Tcgen05Cp(Fusable, frozen=True):
    cta_group: int
    rows: int
    row_bytes: int
    to: Each
    sources: Each  # matrix descriptors

    unit, proxy = "tensor core", "async"
    reads, writes = Spaces(smem="sources"), Spaces(tmem="to")
    permeable = True


class Tcgen05Commit(Op, frozen=True):
    """Each active lane arrives once the warp's earlier MMAs are complete."""

    barrier: Integer
    multicast: Integer = 0

    unit = "tensor core"
    signals = Signals(Action.MMA_COMMIT)
    private = True
    probed_as = Action.MMA_COMMIT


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

    unit, proxy = "tensor core", "async"
    reads = Spaces(smem="b")
    results_from = "tensor"
    probed_as = Action.MMA


class WgmmaCommit(Op, frozen=True):
    private = True


class WgmmaWait(Op, frozen=True):
    pending: Integer  # the groups that may be unfinished

    blocks = private = True
    probed_as = Action.MMA_WAIT


class MmaSync(Fusable, frozen=True):
    """16 rows, with all operands in registers."""

    n: int
    k: int
    bits: int  # of an element of A
    a: Sources = ()
    b: Sources = ()
    c: Accumulator = ()
    results: Results = ()

    unit = "tensor core"
    results_from = "mma"
    permeable = True


class Tcgen05Alloc(Op, frozen=True):
    result_at: Integer  # where in shared memory the address goes
    columns: Integer

    writes = Spaces(smem="result_at")
    blocks = True


class Tcgen05Dealloc(Op, frozen=True):
    address: Integer
    columns: Integer


class Tcgen05Relinquish(Op, frozen=True):
    private = spins = True


class TmemAccess(Fusable, frozen=True):
    rows: int
    columns: int
    addresses: Each  # the shape 16x32bx2 has two

    unit = "tmem"
    permeable = True


class Tcgen05Ld(TmemAccess, frozen=True):
    results: Results = ()

    reads = Spaces(tmem="addresses")
    results_from = "tmem"
    probed_as = Action.TMEM_LOAD


class Tcgen05St(TmemAccess, frozen=True):
    values: Sources = ()

    writes = Spaces(tmem="addresses")
    probed_as = Action.TMEM_STORE


class Tcgen05WaitLd(Op, frozen=True):
    blocks = private = permeable = True
    probed_as = Action.TMEM_LOAD_WAIT


class Tcgen05WaitSt(Op, frozen=True):
    blocks = private = permeable = True
    probed_as = Action.TMEM_STORE_WAIT
