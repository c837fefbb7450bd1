"""The parts that the ladder's steps share.

Each holds at most one kind of wait, because a stall is charged to the line that calls the part.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from tvm.backend.cuda.lang.pipeline import PipelineState
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import tmem_datapath_layout, wg_local_layout

from warpsight.kernels import references
from warpsight.kernels.blackwell.sizes import TILE_M, TMEM_COLUMNS
from warpsight.sim.launch import Launch

Buffer = Any  # a TIRx buffer, or a region of one
Expr = Any  # an int, or a TIRx expression

GROUP_ROWS = 8
READ_COLUMNS = 64  # of TMEM at once; all 256 in fp32 would not fit a thread's registers


def gemm_launch(kernel: Any, M: int, N: int, K: int, roles: Mapping[str, Sequence[int]]) -> Launch:
    return Launch(
        kernel,
        roles=roles,
        outputs=("D",),
        useful_flops=2 * M * N * K,
        reference=references.matmul,
    )


def tile_corner(index: Expr, M: int, N: int, tile_m: int, tile_n: int) -> tuple[Expr, Expr]:
    """Where in D the index-th tile starts. The order goes down 8 tiles, then one to the right.

    Tiles that run at the same time then share rows of A and of B, and find them in L2.
    """
    rows, group_size = M // tile_m, GROUP_ROWS * (N // tile_n)
    top, place = index // group_size * GROUP_ROWS, index % group_size
    height = T.min(GROUP_ROWS, rows - top) if rows % GROUP_ROWS else GROUP_ROWS
    return (top + place % height) * tile_m, place // height * tile_n


@T.meta_class
class RingState(PipelineState):
    """One role's place in a ring: `advance` takes the next stage, and flips the phase each lap."""

    def __init__(self, stages: int, phase: int) -> None:
        super().__init__(stages, phase)
        if stages == 1:
            self.stage = 0  # tvm refuses a TMA into a ring of one unless the index is a constant


# Ordering. A barrier orders threads. Work that a thread has handed to the tensor core or to TMA
# runs apart from it, and needs a fence as well.


@T.inline
def fence_before_sync() -> None:
    """Order this thread's TMEM work before the arrival that follows."""
    T.ptx.tcgen05.fence__before_thread_sync()


@T.inline
def fence_after_sync() -> None:
    """Order this thread's next MMAs and TMEM reads after the wait that it has just passed."""
    T.ptx.tcgen05.fence__after_thread_sync()


@T.inline
def fence_proxy() -> None:
    """Let TMA and the tensor core see what this thread wrote to shared memory."""
    T.ptx.fence.proxy.async_.shared__cta()


@T.inline
def fence_barrier_init() -> None:
    """Let TMA, the tensor core and the cluster see the barriers that this thread set up."""
    T.ptx.fence.mbarrier_init.release.cluster()
    fence_proxy()


@T.inline
def sync_cta() -> None:
    fence_before_sync()
    T.cuda.cta_sync()
    fence_after_sync()


@T.inline
def sync_cluster() -> None:
    T.cuda.warp_sync()  # the cluster barrier takes whole warps
    fence_before_sync()
    T.cuda.cluster_sync()
    fence_after_sync()


# Tensor memory


@T.inline
def allocate_tmem(address: Buffer, cta_group: int = 1, columns: int = TMEM_COLUMNS) -> None:
    """Reserve TMEM and write its address to shared memory. One whole warp of a CTA calls it."""
    T.ptx[f"tcgen05.alloc.cta_group::{cta_group}.sync.aligned.shared::cta.b32"](
        address.ptr_to([0]), T.uint32(columns)
    )


@T.inline
def free_tmem(base: Expr, cta_group: int = 1, columns: int = TMEM_COLUMNS) -> None:
    """One whole warp of a CTA calls it, after every read."""
    T.ptx[f"tcgen05.relinquish_alloc_permit.cta_group::{cta_group}.sync.aligned"]()
    T.ptx[f"tcgen05.dealloc.cta_group::{cta_group}.sync.aligned.b32"](base, T.uint32(columns))


def accumulator_at(base: Expr, columns: int) -> Buffer:
    """The TMEM at `base` as an fp32 matrix with one row in each lane."""
    layout = tmem_datapath_layout("D", TILE_M, columns)
    return T.decl_buffer(
        (TILE_M, columns), "float32", scope="tmem", allocated_addr=base, layout=layout
    )


@T.inline
def read_accumulator(row: Buffer, accumulator: Buffer, first: Expr = 0) -> None:
    """Each thread of a warpgroup fills `row` from its own TMEM lane, from column `first` on."""
    columns = T.meta_var(min(READ_COLUMNS, int(row.shape[0])))
    sums = T.alloc_local((columns,), "float32")
    all_sums = sums.view(TILE_M, columns, layout=wg_local_layout(columns))
    for part in T.unroll(row.shape[0] // columns):
        start = T.meta_var(part * columns)
        source = T.meta_var(first + start)
        Tx.wg.copy_async(all_sums[:, :], accumulator[:, source : source + columns])
        T.ptx.tcgen05.wait__ld.sync.aligned()
        Tx.cast(row[start : start + columns], sums[:])


# TMA. One thread calls each of these.


@T.inline
def load_tile(
    tile: Buffer, matrix: Buffer, top: Expr, k: Expr, barrier: Expr, cta_group: int = 1
) -> None:
    """Start to fill `tile` with K-step `k` of the rows from `top`. The bytes go to `barrier`."""
    rows, columns = T.meta_var((tile.region[-2].extent, tile.region[-1].extent))
    Tx.copy_async(
        tile,
        matrix[top : top + rows, k * columns : (k + 1) * columns],
        dispatch="tma_auto",
        mbar=barrier,
        cta_group=cta_group,
    )


@T.inline
def store_tile(matrix: Buffer, top: Expr, left: Expr, tile: Buffer) -> None:
    """Start to copy `tile` from shared memory to `matrix`."""
    columns = T.meta_var(tile.region[-1].extent)
    first = T.meta_var(left // columns * columns)  # equals `left`; tvm must see that it is aligned
    Tx.copy_async(matrix[top : top + TILE_M, first : first + columns], tile, dispatch="tma_auto")
    T.ptx.cp.async_.bulk.commit_group()


@T.inline
def wait_for_stores() -> None:
    """Only after this may the tile be written again, or the CTA exit."""
    T.ptx.cp.async_.bulk.wait_group(0)
