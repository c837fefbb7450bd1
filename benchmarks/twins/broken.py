"""Small Hopper kernels. Each is correct, until `fault` names one of the rules that it can break.

Every kernel reads X and writes Y. A `# bug:` comment marks the lines that a fault makes wrong.
"""

from tvm.backend.cuda.lang.pipeline import MBarrier, TMABar
from tvm.script import tirx as T

from warpsight import Launch, Tensor, TensorMap
from warpsight.kernels.hopper import wgmma

CTAS, THREADS = 528, 128  # four CTAs for each SM, so that they compete
ROWS, WIDTH = 4, 2048
COMPLETES = "mbarrier::complete_tx::bytes"
bulk_load = T.ptx[f"cp.async.bulk.shared::cluster.global.{COMPLETES}"]
bulk_store = T.ptx["cp.async.bulk.global.shared::cta.bulk_group"]
box_load = T.ptx[f"cp.async.bulk.tensor.2d.shared::cluster.global.{COMPLETES}"]
fence_proxy = T.ptx.fence.proxy.async_.shared__cta


def launch(kernel, reference=lambda x: x.flip(-1), **more):
    return Launch(kernel, outputs=("Y",), reference=reference, **more)


def tma_in(fault=None, ctas=CTAS):
    """TMA brings in one row after another, and the threads write each out backwards."""
    shape, size, shift = (ctas, ROWS, WIDTH), 4 * WIDTH, int(fault == "misaligned-copy")

    @T.prim_func
    def kernel(X: T.Buffer(shape, "float32"), Y: T.Buffer(shape, "float32")):
        T.device_entry()
        cta = T.cta_id([ctas])
        t = T.thread_id([THREADS])
        pool = T.SMEMPool()
        full = pool.alloc((1,), "uint64", align=8)
        tile = pool.alloc((WIDTH + 4,), "float32", align=128)
        pool.commit()
        if t == 0:
            T.ptx.mbarrier.init.shared.b64(full.ptr_to([0]), T.uint32(1))  # bug: no-init-fence
            if fault != "no-init-fence":
                fence_proxy()
        T.cuda.cta_sync()
        for row in range(ROWS):
            if t == 0:
                T.ptx.mbarrier.arrive.expect_tx.shared.b64(full.ptr_to([0]), T.uint32(size))
                to, source = T.meta_var((tile.ptr_to([shift]), X.ptr_to([cta, row, 0])))
                # bug: no-reuse-fence, misaligned-copy
                bulk_load(to, source, T.uint32(size), full.ptr_to([0]))
            T.cuda.mbarrier_wait(full.ptr_to([0]), row % 2)
            for i in T.unroll(WIDTH // THREADS):
                Y[cta, row, i * THREADS + t] = tile[shift + WIDTH - 1 - i * THREADS - t]
            if fault != "no-reuse-fence":
                fence_proxy()
            T.cuda.cta_sync()

    return launch(kernel)


def tma_out(fault=None, ctas=CTAS):
    """The threads reverse one row after another, and TMA takes each out."""
    shape, waiter = (ctas, ROWS, WIDTH), int(fault == "other-lane-waits")

    @T.prim_func
    def kernel(X: T.Buffer(shape, "float32"), Y: T.Buffer(shape, "float32")):
        T.device_entry()
        cta = T.cta_id([ctas])
        t = T.thread_id([THREADS])
        pool = T.SMEMPool()
        tile = pool.alloc((WIDTH,), "float32", align=128)
        pool.commit()
        held = T.alloc_local((ROWS, WIDTH // THREADS), "float32")
        for row in T.unroll(ROWS):
            for i in T.unroll(WIDTH // THREADS):
                held[row, i] = X[cta, row, i * THREADS + t]
        for row in T.unroll(ROWS):
            if t == waiter:
                T.ptx.cp.async_.bulk.wait_group.read(0)  # bug: other-lane-waits
            T.cuda.cta_sync()
            for i in T.unroll(WIDTH // THREADS):
                tile[WIDTH - 1 - i * THREADS - t] = held[row, i]
            if fault != "no-proxy-fence":
                fence_proxy()
            T.cuda.cta_sync()
            if t == 0:
                # bug: no-proxy-fence, exit-before-store
                bulk_store(Y.ptr_to([cta, row, 0]), tile.ptr_to([0]), T.uint32(4 * WIDTH))
                T.ptx.cp.async_.bulk.commit_group()
        if fault != "exit-before-store":  # noqa: SIM102 (the first test is Python's)
            if t == 0:
                T.ptx.cp.async_.bulk.wait_group.read(0)

    return launch(kernel)


def cp_async(fault=None, ctas=CTAS):
    """Each warp copies a row to shared memory, and reads it backwards."""
    shape, stride = (ctas, THREADS // 32, 128), 0 if fault == "unwritten-shared" else 128

    @T.prim_func
    def kernel(X: T.Buffer(shape, "float32"), Y: T.Buffer(shape, "float32")):
        T.device_entry()
        cta = T.cta_id([ctas])
        warp = T.warp_id([THREADS // 32])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        tile = pool.alloc((4 * THREADS,), "float32", align=16)
        pool.commit()
        if warp * 128 == warp * stride:
            to, source = T.meta_var((warp * 128 + 4 * lane, [cta, warp, 4 * lane]))
            T.ptx["cp.async.cg.shared.global"](tile.ptr_to([to]), X.ptr_to(source), 16)
        T.ptx.cp.async_.commit_group()
        if fault != "no-cp-async-wait":
            T.ptx.cp.async_.wait_group(0)
        if fault != "no-warp-sync":
            T.cuda.warp_sync()
        for i in T.unroll(4):
            # bug: no-cp-async-wait, no-warp-sync, unwritten-shared
            Y[cta, warp, 32 * i + lane] = tile[warp * 128 + 127 - 32 * i - lane]

    return launch(kernel)


def cluster(fault=None, ctas=CTAS):
    """The CTAs of a cluster reverse a row each, and then tell their neighbour."""
    shape, size = (-(-ctas // 32) * 32, THREADS), 32 if fault == "cluster-of-32" else 2
    arrive = "barrier.cluster.arrive" + ".relaxed" * (fault == "relaxed-arrival") + ".aligned"

    @T.prim_func
    def kernel(X: T.Buffer(shape, "float32"), Y: T.Buffer(shape, "float32")):
        T.device_entry()
        cta = T.cta_id([shape[0]])
        rank = T.cta_id_in_cluster([size])
        t = T.thread_id([THREADS])
        pool = T.SMEMPool()
        done = MBarrier(pool, 1)
        tile = pool.alloc((THREADS,), "float32")
        pool.commit()
        done.init(1)
        T.ptx.fence.mbarrier_init.release.cluster()
        T.cuda.cluster_sync()
        tile[t] = X[cta, t]
        T.ptx[arrive]()  # bug: relaxed-arrival
        T.ptx["barrier.cluster.wait.aligned"]()
        Y[cta, t] = tile[THREADS - 1 - t]
        if rank == 1 and t == 0:
            T.cuda.nano_sleep(20_000)
            done.arrive(0, remote=0)  # bug: exit-before-signal
        if fault != "exit-before-signal":
            T.cuda.cluster_sync()

    return launch(kernel)


def squares(fault=None, ctas=CTAS):
    """Y = X·Xᵀ for each CTA's 64×64 tile, on the tensor core."""
    swizzle = 0 if fault == "other-swizzle" else wgmma.SWIZZLE_128B
    box = (128, 32) if fault == "box-too-wide" else (64, 64)
    mma = T.ptx["wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16"]

    @T.prim_func
    def kernel(mapped: T.TensorMap(), Y: T.Buffer((ctas, 64, 64), "float32")):
        T.device_entry()
        cta = T.cta_id([ctas])
        warp = T.warp_id([4])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        full = TMABar(pool, 1)
        tile = pool.alloc((64 * 64,), "float16", align=1024)
        pool.commit()
        full.init(1)
        fence_proxy()
        T.cuda.cta_sync()
        if warp == 0 and lane == 0:
            full.arrive(0, 2 * 64 * 64)
            # bug: box-too-wide
            box_load(tile.ptr_to([0]), T.address_of(mapped), 0, 64 * cta, full.ptr_to([0]))
        acc = T.alloc_local((32,), "float32")
        described = T.local_scalar("uint64")
        describe = T.meta_var(T.cuda.wgmma.encode_matrix_descriptor)
        describe(T.address_of(described), tile.ptr_to([0]), 1, 8 * wgmma.ROW, wgmma.SWIZZLE_128B)
        full.wait(0, 0)
        for i in T.unroll(32):
            acc[i] = T.float32(0)
        if fault != "no-wgmma-fence":
            wgmma.fence()
        for k in T.unroll(4):
            both = T.meta_var([described + T.Cast("uint64", 2 * k)] * 2)
            # bug: no-wgmma-fence, other-swizzle
            mma(*[acc[i] for i in range(32)], *both, True, 1, 1, 0, 0)
        wgmma.commit()
        if fault != "no-wgmma-wait":
            wgmma.wait(0)
        for i in T.unroll(32):
            row = T.meta_var(16 * warp + lane // 4 + 8 * wgmma.row_of(i))
            Y[cta, row, wgmma.column_of(i, lane)] = acc[i]  # bug: no-wgmma-wait

    def reference(x):
        tiles = x.float().reshape(ctas, 64, 64)
        return tiles @ tiles.mT

    mapped = TensorMap("X", "float16", (64, 64 * ctas), (128,), box, swizzle)
    tensors = {"X": Tensor((64 * ctas, 64), "float16")}
    return launch(kernel, reference, tensor_maps={"mapped": mapped}, tensors=tensors)


def registers(fault=None, ctas=CTAS):
    """One warpgroup gives its registers to the two others, which reverse a row."""
    shape, givers = (ctas, 2 * THREADS), 32 if fault == "one-warp-gives" else THREADS

    @T.prim_func
    def kernel(X: T.Buffer(shape, "float32"), Y: T.Buffer(shape, "float32")):
        T.device_entry()
        T.attr({"tirx.launch_bounds_min_blocks_per_sm": 1})  # ptxas needs it for setmaxnreg
        cta = T.cta_id([ctas])
        t = T.thread_id([3 * THREADS])
        if t < 2 * THREADS:
            T.ptx.setmaxnreg.inc.sync.aligned.u32(232)  # bug: registers-too-late
            Y[cta, t] = X[cta, 2 * THREADS - 1 - t]
            T.ptx.bar.sync(T.uint32(1), T.uint32(3 * THREADS))
        else:
            if fault == "registers-too-late":
                T.ptx.bar.sync(T.uint32(1), T.uint32(3 * THREADS))
            if t < 2 * THREADS + givers:
                T.ptx.setmaxnreg.dec.sync.aligned.u32(40)  # bug: one-warp-gives
            if fault != "registers-too-late":
                T.ptx.bar.sync(T.uint32(1), T.uint32(3 * THREADS))

    return launch(kernel)


def column_sums(fault=None, ctas=CTAS):
    """Every CTA adds its row to Y, which starts as zeros."""

    @T.prim_func
    def kernel(X: T.Buffer((ctas, THREADS), "float32"), Y: T.Buffer((THREADS,), "float32")):
        T.device_entry()
        cta = T.cta_id([ctas])
        t = T.thread_id([THREADS])
        if fault == "one-block-hangs":  # noqa: SIM102 (the first test is Python's)
            if cta == ctas * 2 // 3:
                if t < 32:
                    T.ptx.bar.sync(T.uint32(1), T.uint32(THREADS))  # bug: one-block-hangs
                T.cuda.cta_sync()
        if fault == "no-atomic":
            Y[t] = Y[t] + X[cta, t]  # bug: no-atomic
        else:
            T.cuda.atomic_add(Y.ptr_to([t]), X[cta, t])

    return launch(kernel, lambda x: x.sum(0))


# Each fault's kernel, and the code of the first finding that it must get. Hangs come last.
TWINS = {
    "other-lane-waits": (tma_out, "other-thread"),
    "no-cp-async-wait": (cp_async, "race"),
    "no-warp-sync": (cp_async, "lane-race"),
    "no-atomic": (column_sums, "global-race"),
    "relaxed-arrival": (cluster, "relaxed"),
    "exit-before-store": (tma_out, "early-exit"),
    "exit-before-signal": (cluster, "early-exit"),
    "no-wgmma-wait": (squares, "wgmma-wait"),
    "no-wgmma-fence": (squares, "wgmma-fence"),
    "no-proxy-fence": (tma_out, "proxy-fence"),
    "no-reuse-fence": (tma_in, "reuse-fence"),
    "no-init-fence": (tma_in, "init-fence"),
    "unwritten-shared": (cp_async, "uninitialized"),
    "other-swizzle": (squares, "swizzle"),
    "misaligned-copy": (tma_in, "alignment"),
    "box-too-wide": (squares, "tensor-map"),
    "cluster-of-32": (cluster, "launch-limit"),
    "one-warp-gives": (registers, "partial-warp"),
    "registers-too-late": (registers, "hang"),
    "one-block-hangs": (column_sums, "barrier-size"),
}
