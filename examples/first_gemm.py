"""D = A·Bᵀ on a B200, checked against torch and timed. Nothing here knows of Warpsight.

With no GPU:  warpsight run examples/first_gemm.py
"""

import torch
import tvm
from tvm.backend.cuda.lang.pipeline import TCGen05Bar, TMABar
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import tmem_datapath_layout, wg_local_layout

TILE, TILE_K = 128, 64  # a block computes TILE × TILE of D, and takes TILE_K of K at a step


def build(M, N, K):
    if M % TILE or N % TILE or K % TILE_K:
        raise ValueError(f"M, N and K must be multiples of {TILE}, {TILE} and {TILE_K}")

    @T.prim_func
    def gemm(
        A: T.Buffer((M, K), "float16"),
        B: T.Buffer((N, K), "float16"),
        D: T.Buffer((M, N), "float16"),
    ):
        T.device_entry()
        row, column = T.cta_id([M // TILE, N // TILE])
        warp = T.warp_id([4])
        thread = T.thread_id([TILE])
        m, n = T.meta_var((row * TILE, column * TILE))

        # Shared memory holds a tile of each input, and the barriers that say when work is over.
        pool = T.SMEMPool()
        tmem_address = pool.alloc((1,), "uint32")
        loaded = TMABar(pool, 1)
        multiplied = TCGen05Bar(pool, 1)
        a = pool.alloc_tcgen05_mma_AB((TILE, TILE_K))
        b = pool.alloc_tcgen05_mma_AB((TILE, TILE_K))
        pool.commit()
        loaded.init(1)
        multiplied.init(1)
        T.ptx.fence.mbarrier_init.release.cluster()

        # The sums stay in tensor memory (TMEM) until the last step.
        if warp == 0:
            T.ptx["tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32"](
                tmem_address.ptr_to([0]), T.uint32(TILE)
            )
        T.cuda.cta_sync()
        base: T.let = tmem_address[0]
        layout = T.meta_var(tmem_datapath_layout("D", TILE, TILE))
        sums = T.decl_buffer(
            (TILE, TILE), "float32", scope="tmem", allocated_addr=base, layout=layout
        )

        # One thread has TMA load two tiles, and then has the tensor core multiply them.
        if thread == 0:
            for k in range(K // TILE_K):
                k0, k1 = T.meta_var((k * TILE_K, (k + 1) * TILE_K))
                tma = T.meta_var({"dispatch": "tma_auto", "mbar": loaded.ptr_to([0])})
                loaded.arrive(0, 2 * (TILE + TILE) * TILE_K)  # the bytes to expect
                Tx.copy_async(a[:, :], A[m : m + TILE, k0:k1], **tma)
                Tx.copy_async(b[:, :], B[n : n + TILE, k0:k1], **tma)
                loaded.wait(0, k % 2)
                T.ptx.tcgen05.fence__after_thread_sync()
                Tx.gemm_async(sums[:, :], a[:, :], b[:, :], accum=k > 0)
                multiplied.arrive(0)
                multiplied.wait(0, k % 2)
        T.ptx.tcgen05.fence__before_thread_sync()
        T.cuda.cta_sync()

        # Each thread takes one row of the sums, rounds it to fp16 and stores it.
        T.ptx.tcgen05.fence__after_thread_sync()
        wide = T.alloc_local((TILE,), "float32")
        narrow = T.alloc_local((TILE,), "float16")
        all_rows = wide.view(TILE, TILE, layout=wg_local_layout(TILE))
        Tx.wg.copy_async(all_rows[:, :], sums[:, :])
        T.ptx.tcgen05.wait__ld.sync.aligned()
        Tx.cast(narrow[:], wide[:])
        Tx.copy(D[m + thread, n : n + TILE], narrow[:])

        T.ptx.tcgen05.fence__before_thread_sync()
        T.cuda.cta_sync()
        if warp == 0:
            T.ptx.tcgen05.fence__after_thread_sync()
            T.ptx["tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned"]()
            T.ptx["tcgen05.dealloc.cta_group::1.sync.aligned.b32"](base, T.uint32(TILE))

    return gemm


def main(M=2048, N=1024, K=1024):
    gemm = tvm.compile(build(M, N, K), target="cuda", tir_pipeline="tirx")
    A = torch.randn(M, K, dtype=torch.float16, device="cuda")
    B = torch.randn(N, K, dtype=torch.float16, device="cuda")
    D = torch.empty(M, N, dtype=torch.float16, device="cuda")

    gemm(A, B, D)
    torch.testing.assert_close(D.float(), A.float() @ B.float().T, rtol=1e-2, atol=1e-2)
    print("The result matches torch's.")

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(10):
        gemm(A, B, D)
    end.record()
    end.synchronize()
    microseconds = 1e3 * start.elapsed_time(end) / 10
    print(f"{torch.cuda.get_device_name()}: {microseconds:.1f} µs a launch")


if __name__ == "__main__":
    main()
