"""D = A·Bᵀ on a B200, one tile a CTA. It hangs: docs/tutorial.md fixes it, and then tunes it."""

from tvm.backend.cuda.lang.pipeline import PipelineState, TCGen05Bar, TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import tmem_datapath_layout, wg_local_layout

from warpsight import Launch

TILE_M, TILE_K = 128, 64
TMA_WARP, MMA_WARP = 4, 5  # warps 0 to 3 write back


def build(M=4096, N=4096, K=4096, stages=2, tile_n=128):
    if M % TILE_M or N % tile_n or K % TILE_K:
        raise ValueError(f"M, N and K must be multiples of {TILE_M}, {tile_n} and {TILE_K}")

    @T.prim_func
    def my_gemm(
        A: T.Buffer((M, K), "float16"),
        B: T.Buffer((N, K), "float16"),
        D: T.Buffer((M, N), "float16"),
    ):
        T.device_entry()
        row, column = T.cta_id([M // TILE_M, N // tile_n])
        warp = T.warp_id([6])
        thread = T.thread_id([6 * 32])
        m, n = T.meta_var((row * TILE_M, column * tile_n))

        pool = T.SMEMPool()
        tmem_address = pool.alloc((1,), "uint32")
        full = TMABar(pool, stages)  # a stage has been loaded
        empty = TCGen05Bar(pool, stages)  # its MMA is over
        done = TCGen05Bar(pool, 1)  # the tile's last MMA is over
        a = pool.alloc_tcgen05_mma_AB((stages, TILE_M, TILE_K))
        b = pool.alloc_tcgen05_mma_AB((stages, tile_n, TILE_K))
        d = pool.alloc_tcgen05_mma_AB((TILE_M, tile_n))
        pool.commit()

        full.init(1)
        empty.init(1)
        done.init(1)
        T.ptx.fence.mbarrier_init.release.cluster()
        if warp == 0:
            T.ptx["tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32"](
                tmem_address.ptr_to([0]), T.uint32(512)
            )
        T.cuda.cta_sync()
        base: T.let = tmem_address[0]
        layout = T.meta_var(tmem_datapath_layout("D", TILE_M, tile_n))
        sums = T.decl_buffer(
            (TILE_M, tile_n), "float32", scope="tmem", allocated_addr=base, layout=layout
        )

        if warp == TMA_WARP:
            if T.cuda.elect_sync():
                loading = PipelineState(stages, phase=0)
                for k in range(K // TILE_K):
                    empty.wait(loading.stage, loading.phase)
                    full.arrive(loading.stage, 2 * (TILE_M + tile_n) * TILE_K)
                    tma = T.meta_var({"dispatch": "tma_auto", "mbar": full.ptr_to([loading.stage])})
                    k0, k1 = T.meta_var((k * TILE_K, (k + 1) * TILE_K))
                    Tx.copy_async(a[loading.stage, :, :], A[m : m + TILE_M, k0:k1], **tma)
                    Tx.copy_async(b[loading.stage, :, :], B[n : n + tile_n, k0:k1], **tma)
                    loading.advance()

        elif warp == MMA_WARP:
            if T.cuda.elect_sync():
                using = PipelineState(stages, phase=0)
                for k in range(K // TILE_K):
                    full.wait(using.stage, using.phase)
                    T.ptx.tcgen05.fence__after_thread_sync()
                    stage = T.meta_var(using.stage)
                    Tx.gemm_async(sums[:, :], a[stage, :, :], b[stage, :, :], accum=k > 0)
                    empty.arrive(using.stage)
                    using.advance()
                done.arrive(0)

        elif warp < TMA_WARP:
            done.wait(0, 0)
            T.ptx.tcgen05.fence__after_thread_sync()
            wide = T.alloc_local((64,), "float32")
            narrow = T.alloc_local((64,), "float16")
            all_rows = wide.view(TILE_M, 64, layout=wg_local_layout(64))
            for part in T.unroll(tile_n // 64):
                Tx.wg.copy_async(all_rows[:, :], sums[:, part * 64 : part * 64 + 64])
                T.ptx.tcgen05.wait__ld.sync.aligned()
                Tx.cast(narrow[:], wide[:])
                Tx.copy(d[thread, part * 64 : part * 64 + 64], narrow[:])
            T.ptx.fence.proxy.async_.shared__cta()
            T.cuda.warpgroup_sync(1)
            if thread == 0:
                Tx.copy_async(D[m : m + TILE_M, n : n + tile_n], d[:, :], dispatch="tma_auto")
                T.ptx.cp.async_.bulk.commit_group()
                T.ptx.cp.async_.bulk.wait_group(0)

        T.ptx.tcgen05.fence__before_thread_sync()
        T.cuda.cta_sync()
        if warp == 0:
            T.ptx.tcgen05.fence__after_thread_sync()
            T.ptx["tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned"]()
            T.ptx["tcgen05.dealloc.cta_group::1.sync.aligned.b32"](base, T.uint32(512))

    return Launch(my_gemm, roles={"write-back": range(4), "TMA": [TMA_WARP], "MMA": [MMA_WARP]})
