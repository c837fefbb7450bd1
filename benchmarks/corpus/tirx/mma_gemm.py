"""D = A·Bᵀ in fp16, in the manner of the A100: cp.async fills a ring, ldmatrix feeds mma.sync."""

from tvm.script import tirx as T

from warpsight import Launch
from warpsight.kernels import references
from warpsight.kernels.entry import require_multiple

THREADS, TILE_K = 128, 64
CHUNK = 8  # the elements in a copy of 16 bytes, and in a row of ldmatrix
PITCH = TILE_K + CHUNK  # padded, so that the eight rows of an ldmatrix lie in different banks
ROWS_A_COPY = THREADS * CHUNK // TILE_K
LDMATRIX = "ldmatrix.sync.aligned.m8n8.x4.shared.b16"
MMA = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"


def registers(buffer, index, start, count):
    return [buffer[*index, start + i] for i in range(count)]


def build(
    M: int = 4096,
    N: int = 4096,
    K: int = 4096,
    tile_m: int = 128,
    tile_n: int = 128,
    stages: int = 3,
) -> Launch:
    require_multiple("M", M, tile_m)
    require_multiple("N", N, tile_n)
    require_multiple("K", K, TILE_K)
    steps = K // TILE_K
    warps_down = 2 if tile_m >= 64 else 1
    warp_m, warp_n = tile_m // warps_down, tile_n * warps_down // 4

    @T.prim_func
    def mma_gemm(
        A: T.Buffer((M, K), "float16"),
        B: T.Buffer((N, K), "float16"),
        D: T.Buffer((M, N), "float16"),
    ):
        T.device_entry()
        across, down = T.cta_id([N // tile_n, M // tile_m])
        thread = T.thread_id([THREADS])
        warp, lane = T.meta_var((thread // 32, thread % 32))
        top, left = T.meta_var((warp % warps_down * warp_m, warp // warps_down * warp_n))
        pool = T.SMEMPool()
        a_tiles = pool.alloc((stages, tile_m, PITCH), "float16", align=128)
        b_tiles = pool.alloc((stages, tile_n, PITCH), "float16", align=128)
        pool.commit()
        a = T.alloc_local((warp_m // 16, 4), "uint32")
        b = T.alloc_local((warp_n // 16, 4), "uint32")
        acc = T.alloc_local((warp_m // 16, warp_n // 8, 4), "float32")
        pair = T.alloc_local((2,), "float16")

        @T.inline
        def copy(tiles, source, first_row, step):
            column = T.meta_var(thread * CHUNK % TILE_K)
            for i in T.unroll(int(tiles.shape[1]) // ROWS_A_COPY):
                row = T.meta_var(i * ROWS_A_COPY + thread * CHUNK // TILE_K)
                T.ptx["cp.async.cg.shared.global"](
                    tiles.ptr_to([step % stages, row, column]),
                    source.ptr_to([first_row + row, step * TILE_K + column]),
                    16,
                )

        @T.inline
        def load(step):
            if step < steps:
                copy(a_tiles, A, down * tile_m, step)
                copy(b_tiles, B, across * tile_n, step)
            T.ptx.cp.async_.commit_group()  # even an empty one, so that the wait can count them

        @T.inline
        def multiply(stage, k):
            # Each lane names one row of four 8×8 matrices, in the order that mma.sync takes them.
            for m in T.unroll(warp_m // 16):
                a_row = T.meta_var([stage, top + m * 16 + lane % 16, k + lane // 16 * 8])
                T.ptx[LDMATRIX](*registers(a, [m], 0, 4), a_tiles.ptr_to(a_row))
            for n in T.unroll(warp_n // 16):
                row = T.meta_var(left + n * 16 + lane // 16 * 8 + lane % 8)
                b_row = T.meta_var([stage, row, k + lane // 8 % 2 * 8])
                T.ptx[LDMATRIX](*registers(b, [n], 0, 4), b_tiles.ptr_to(b_row))
            for m in T.unroll(warp_m // 16):
                for n in T.unroll(warp_n // 8):
                    T.ptx[MMA](
                        *registers(acc, [m, n], 0, 4),
                        *registers(a, [m], 0, 4),
                        *registers(b, [n // 2], n % 2 * 2, 2),
                        *registers(acc, [m, n], 0, 4),
                    )

        for m in T.unroll(warp_m // 16):
            for n in T.unroll(warp_n // 8):
                for i in T.unroll(4):
                    acc[m, n, i] = T.float32(0)
        for step in T.unroll(stages - 1):
            load(step)
        for step in T.serial(steps):
            T.ptx.cp.async_.wait_group(stages - 2)
            T.cuda.cta_sync()  # this stage is whole, and nobody still reads the one before it
            load(step + stages - 1)
            for k in T.unroll(TILE_K // 16):
                multiply(step % stages, k * 16)

        for m in T.unroll(warp_m // 16):
            for n in T.unroll(warp_n // 8):
                for half in T.unroll(2):
                    row = T.meta_var(down * tile_m + top + m * 16 + half * 8 + lane // 4)
                    column = T.meta_var(across * tile_n + left + n * 8 + lane % 4 * 2)
                    for i in T.unroll(2):
                        pair[i] = T.Cast("float16", acc[m, n, half * 2 + i])
                    for i in T.vectorized(2):
                        D[row, column + i] = pair[i]

    return Launch(mma_gemm, useful_flops=2 * M * N * K, outputs=("D",), reference=references.matmul)
