"""FlashAttention-4's algorithm on Hopper.

A CTA takes 128 queries of one head. A producer warp streams blocks of K and V through one ring,
last block first. Two consumer warpgroups take 64 queries each, and take turns at the tensor
cores, so that one's softmax runs beside the other's MMAs.

The last block may reach past the end of the sequence. TMA reads zeros there and writes nothing.
"""

from functools import partial
from typing import Any, no_type_check

from tvm.backend.cuda.lang.pipeline import MBarrier, PipelineState, TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx

from warpsight.kernels import references
from warpsight.kernels.hopper import ATTENTION, wgmma
from warpsight.kernels.hopper.shapes import (
    BLOCK,
    DTYPES,
    MMA_ROWS,
    RAGGED_NOTE,
    SWIZZLE_COLUMNS,
    WARP_ROWS,
    AttentionShape,
    tma_dispatch,
)
from warpsight.kernels.hopper.softmax import SCORES, OnlineSoftmax, mask_future, mask_past_end
from warpsight.sim.launch import Launch

CONSUMER_WARPS = 8
WARPS = 12  # registers change hands by warpgroup, so three idle warps come with the producer
PRODUCER_REGISTERS, CONSUMER_REGISTERS = 40, 232  # from 168 each at launch
FIRST_TURN = 1  # named barriers 1 and 2 say whose turn it is; 0 is cta_sync's


def attention(**params: Any) -> Launch:
    """The parameters are AttentionShape's."""
    complete: dict[str, Any] = ATTENTION.complete(params)
    shape = AttentionShape(**complete)
    return Launch(
        _kernel(shape),
        roles={
            "consumer 0": range(4),
            "consumer 1": range(4, CONSUMER_WARPS),
            "producer": [CONSUMER_WARPS],
            "idle": range(CONSUMER_WARPS + 1, WARPS),
        },
        registers=168,
        useful_flops=shape.useful_flops,
        outputs=("O",),
        reference=partial(references.attention, causal=shape.causal),
        notes=[RAGGED_NOTE] * shape.ragged,
    )


@T.inline
@no_type_check
def _load_strips(tile, stage, source, batch, block, head, mbar):
    """Load a block that may be cut short. A box of `tma_explicit` is one swizzled strip wide."""
    rows = T.meta_var(slice(block * BLOCK, (block + 1) * BLOCK))
    for strip in T.unroll(int(tile.shape[-1]) // SWIZZLE_COLUMNS):
        columns = T.meta_var(slice(strip * SWIZZLE_COLUMNS, (strip + 1) * SWIZZLE_COLUMNS))
        Tx.copy_async(
            tile[(*stage, slice(0, BLOCK), columns)],
            source[batch, rows, head, columns],
            dispatch="tma_explicit",
            mbar=mbar,
        )


@no_type_check
def _kernel(shape):
    dtype, stages, head_dim = DTYPES[shape.dtype], shape.stages, shape.head_dim
    queries = (shape.batch, shape.seq_len, shape.heads, head_dim)
    keys = (shape.batch, shape.seq_len, shape.key_heads, head_dim)

    def task(cta):
        """Batch, head and query block. In a section of heads, the longest causal tasks go first."""
        section, within = (
            cta // (shape.section * shape.blocks),
            cta % (shape.section * shape.blocks),
        )
        head = section * shape.section + within % shape.section
        return head // shape.heads, head % shape.heads, shape.blocks - 1 - within // shape.section

    @T.prim_func
    def hopper_attention(
        Q: T.Buffer(queries, dtype),
        K: T.Buffer(keys, dtype),
        V: T.Buffer(keys, dtype),
        O: T.Buffer(queries, dtype),  # noqa: E741
    ):
        T.device_entry()
        T.attr({"tirx.launch_bounds_min_blocks_per_sm": 1})
        cta = T.cta_id([shape.batch * shape.heads * shape.blocks])
        warp = T.warp_id([WARPS])
        lane = T.lane_id([32])

        pool = T.SMEMPool()
        q_full = TMABar(pool, 1)
        kv_full = TMABar(pool, stages)
        kv_empty = MBarrier(pool, stages)
        q_tile = pool.alloc_tcgen05_mma_AB((BLOCK, head_dim), dtype)
        kv_tiles = pool.alloc_tcgen05_mma_AB((stages, BLOCK, head_dim), dtype)
        pool.commit()

        q_full.init(1)
        kv_full.init(1)
        kv_empty.init(CONSUMER_WARPS)
        T.ptx.fence.mbarrier_init.release.cluster()
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()

        batch, head, q_block = T.meta_var(task(cta))
        kv_head: T.let = head // (shape.heads // shape.key_heads)
        first_query: T.let = q_block * BLOCK
        last_block = T.meta_var(q_block if shape.causal else shape.blocks - 1)

        if warp >= CONSUMER_WARPS:
            T.ptx.setmaxnreg.dec.sync.aligned.u32(PRODUCER_REGISTERS)
            write = PipelineState(stages, phase=1)  # the ring starts empty, so the first waits pass

            @T.inline
            def load(source, block):
                if T.cuda.elect_sync():
                    kv_full.arrive(write.stage, shape.block_bytes)
                    full = T.meta_var(kv_full.ptr_to([write.stage]))
                    if shape.ragged:
                        _load_strips(kv_tiles, [write.stage], source, batch, block, kv_head, full)
                    else:
                        Tx.copy_async(
                            kv_tiles[write.stage, :, :],
                            source[batch, block * BLOCK : (block + 1) * BLOCK, kv_head, :],
                            dispatch="tma_auto",
                            mbar=full,
                        )
                write.advance()

            if warp == CONSUMER_WARPS:
                if T.cuda.elect_sync():
                    q_full.arrive(0, shape.block_bytes)
                    if shape.ragged:
                        _load_strips(q_tile, [], Q, batch, q_block, head, q_full.ptr_to([0]))
                    else:
                        Tx.copy_async(
                            q_tile[:, :],
                            Q[batch, first_query : first_query + BLOCK, head, :],
                            dispatch="tma_auto",
                            mbar=q_full.ptr_to([0]),
                        )
                # K runs one block ahead of V, which is the order that the consumers need.
                load(K, last_block)
                for step in range(last_block):
                    kv_empty.wait(write.stage, write.phase)
                    load(K, last_block - step - 1)
                    kv_empty.wait(write.stage, write.phase)
                    load(V, last_block - step)
                kv_empty.wait(write.stage, write.phase)
                load(V, 0)
        else:
            T.ptx.setmaxnreg.inc.sync.aligned.u32(CONSUMER_REGISTERS)
            group: T.let = warp // 4
            scores = T.alloc_local((SCORES,), "float32")
            weights = T.alloc_local((SCORES // 2,), "uint32")
            out = T.alloc_local((head_dim // 2,), "float32")
            softmax = OnlineSoftmax(head_dim)
            read = PipelineState(stages, phase=0)
            k_stage: T.int32
            v_stage: T.int32

            @T.inline
            def take_turn():
                if shape.pingpong:
                    T.ptx.bar.sync(T.Cast("uint32", FIRST_TURN + group), CONSUMER_WARPS * 32)

            @T.inline
            def pass_turn():
                if shape.pingpong:
                    T.ptx.bar.arrive(T.Cast("uint32", FIRST_TURN + 1 - group), CONSUMER_WARPS * 32)

            @T.inline
            def issue_scores():
                k_stage = read.stage
                rows = T.meta_var([group * MMA_ROWS, 0])
                wgmma.multiply_shared(scores, q_tile, rows, kv_tiles, [k_stage, 0, 0], False)
                read.advance()

            @T.inline
            def issue_output():
                v_stage = read.stage
                wgmma.multiply_registers(out, weights, kv_tiles, [v_stage, 0, 0])
                read.advance()

            softmax.start()
            for i in T.unroll(head_dim // 2):
                out[i] = T.float32(0)
            if group == 1:
                pass_turn()

            # The first block has no output to overlap with, and it alone can need a mask.
            q_full.wait(0, 0)
            kv_full.wait(read.stage, read.phase)
            take_turn()
            issue_scores()
            pass_turn()
            wgmma.wait(0)
            kv_empty.arrive(k_stage, pred=lane == 0)
            if shape.causal:
                mask_future(scores, warp * WARP_ROWS, lane)
            elif shape.ragged:
                mask_past_end(scores, shape.seq_len % BLOCK, lane)
            softmax.weigh(scores)
            wgmma.pack(weights, scores, 0, dtype)
            kv_full.wait(read.stage, read.phase)  # the next K, or the last V

            # A turn issues this block's Q·Kᵀ and the previous block's P·V.
            for _step in range(last_block):
                take_turn()
                issue_scores()
                kv_full.wait(read.stage, read.phase)
                issue_output()
                pass_turn()
                wgmma.wait(1 if shape.overlap else 0)  # with overlap, P·V runs on under softmax
                kv_empty.arrive(k_stage, pred=lane == 0)
                softmax.weigh(scores)
                # This wait is a branch, so it also stops ptxas from lifting the wait for P·V
                # above the exponentials, which would undo the overlap.
                kv_full.wait(read.stage, read.phase)  # the next K, or the last V
                wgmma.wait(0)
                kv_empty.arrive(v_stage, pred=lane == 0)
                softmax.rescale(out)
                wgmma.pack(weights, scores, 0, dtype)

            take_turn()
            issue_output()
            if group == 0:
                pass_turn()
            wgmma.wait(0)
            softmax.normalize(out)

            # O leaves through Q's tile, once the whole warpgroup has done with it.
            T.cuda.warpgroup_sync(FIRST_TURN + 2 + group)
            row: T.let = warp * WARP_ROWS
            query = T.meta_var(first_query + row)
            in_bounds = T.meta_var(query < shape.seq_len if shape.ragged else True)
            for strip in T.unroll(head_dim // SWIZZLE_COLUMNS):
                column = T.meta_var(strip * SWIZZLE_COLUMNS)
                columns = T.meta_var(slice(column, column + SWIZZLE_COLUMNS))
                wgmma.stage_strip(q_tile, [row, column], out, strip, lane)
                if T.cuda.elect_sync():
                    if in_bounds:
                        Tx.copy_async(
                            O[batch, query : query + WARP_ROWS, head, columns],
                            q_tile[row : row + WARP_ROWS, columns],
                            dispatch=tma_dispatch(shape),
                        )
                    T.ptx.cp.async_.bulk.commit_group()
            T.ptx.cp.async_.bulk.wait_group.read(0)  # shared memory must outlive the stores

    return hopper_attention
