"""Small kernels that show what wgmma, TMA and casts do. A case is a Launch and its tensors.

Every kernel reads X and writes Y. benchmarks/instructions runs the same cases on the card.
"""

from functools import partial

import numpy as np
from tvm.backend.cuda.lang.pipeline import TMABar
from tvm.script import tirx as T

from warpsight import Launch, Tensor, TensorMap
from warpsight.sim.dtypes import bits_of
from warpsight.sim.values.arithmetic.bits import pack
from warpsight.sim.values.arithmetic.formats import from_float, width_of

WORDS = 8192  # of shared memory, for wgmma
BOX_WORDS = 512
ROWS, ROW_BYTES = 20, 320  # of the tensor behind a map


def wgmma(types, n=24, a_in_registers=False, transposed=(0, 0), signs=(1, 1)):
    """Two MMAs in a row, on small integers, so that sums are exact. CTA i uses swizzle mode i."""
    d_type, a_type, _ = types.split(".")[-3:]
    width, count = width_of(a_type), n * width_of(d_type) // 64
    mma = T.ptx[f"wgmma.mma_async.sync.aligned.m64n{n}k{256 // width}.{types}"]
    options = () if d_type == "s32" else signs
    options += transposed[a_in_registers:] if width == 16 else ()
    d_dtype = "float32" if d_type == "f32" else "uint32"

    def descriptor(tile, word, mode, step, is_transposed):
        """Shared memory is full of numbers, so any strides will do that tell the two apart."""
        address = T.Cast("uint64", T.cuda.cvta_generic_to_shared(tile.ptr_to([word])))
        advance = 4096 if is_transposed else T.Select(mode % 3 == 0, 1024, 32)
        start = (address + T.Cast("uint64", step * advance)) // T.uint64(16)
        strides = T.uint64(3072 // 16 << 16 | 2048 // 16 << 32)
        return start + strides + (T.Cast("uint64", mode) << T.uint64(62))

    def operands(d, a, tile, mode, step):
        first = [a[4 * step + i] for i in range(4)]
        if not a_in_registers:
            first = [descriptor(tile, 0, mode, step, transposed[0])]
        second = descriptor(tile, 256, mode, step, transposed[1])
        return [*(d[i] for i in range(count)), *first, second, step > 0, *options]

    @T.prim_func
    def kernel(X: T.Buffer((WORDS,), "int32"), Y: T.Buffer((4, count, 128), "int32")):
        T.device_entry()
        mode = T.cta_id([4])
        thread = T.thread_id([128])
        pool = T.SMEMPool()
        tile = pool.alloc((WORDS,), "int32", align=1024)
        pool.commit()
        a = T.alloc_local((8,), "uint32")
        d = T.alloc_local((count,), d_dtype)
        for i in range(WORDS // 128):
            tile[128 * i + thread] = X[128 * i + thread]
        for i in T.unroll(8):
            a[i] = T.Cast("uint32", X[128 * i + thread])
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()
        T.ptx.wgmma.fence.sync.aligned()
        mma(*operands(d, a, tile, mode, 0))
        mma(*operands(d, a, tile, mode, 1))
        T.ptx.wgmma.commit_group.sync.aligned()
        T.ptx.wgmma.wait_group.sync.aligned(0)
        for i in T.unroll(count):
            Y[mode, i, thread] = T.reinterpret("int32", d[i])

    numbers = np.random.RandomState(0).randint(-2, 3, (32 // width, WORDS))
    x = pack(from_float(numbers.astype(np.float32), "s8" if d_type == "s32" else a_type), width)
    x |= 0x1FFF * (a_type == "tf32")  # bits that it must ignore
    return Launch(kernel), {"X": x.astype(np.int32), "Y": np.zeros((4, count, 128), np.int32)}


def _map(tensor, dtype, box_bytes, swizzle, rank):
    """Its rows end between two multiples of 16 bytes. Three dimensions fold the rows in two."""
    size = bits_of(dtype) // 8
    dims, strides, box = ((ROWS,), (), (8,)) if rank == 2 else ((10, 2), (10 * ROW_BYTES,), (4, 2))
    inner = (ROW_BYTES - 24) // size
    described = (inner, *dims), (ROW_BYTES, *strides), (box_bytes // size, *box), swizzle
    return {
        "tensor_maps": {"mapped": TensorMap(tensor, dtype, *described)},
        "tensors": {tensor: Tensor((ROWS, ROW_BYTES // 4), "int32")},
    }


def _words(seed, *shape):
    """A third are so small, as floats, that they or their sums are subnormal."""
    rng = np.random.RandomState(seed)
    return (rng.randint(0, 2**32, shape) & rng.choice([-1, -1, 0x80FF83FF], shape)).astype(np.int32)


def load(box_bytes, swizzle, offset=0, rank=2):
    """Y is shared memory after a load: over the top left edge, inside, over the bottom right."""
    copy = T.ptx[
        f"cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes"
    ]

    def corner(cta):
        return [cta * 72 - 8, cta * (9 if rank == 2 else 5) - 2, 0][:rank]

    @T.prim_func
    def kernel(mapped: T.TensorMap(), Y: T.Buffer((4, BOX_WORDS), "int32")):
        T.device_entry()
        cta = T.cta_id([4])
        T.warp_id([1])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        full = TMABar(pool, 1)
        tile = pool.alloc((BOX_WORDS,), "int32", align=1024)
        pool.commit()
        full.init(1)
        for i in range(BOX_WORDS // 32):
            tile[32 * i + lane] = 7
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()
        if T.cuda.elect_sync():
            full.arrive(0, 8 * box_bytes)
            copy(tile.ptr_to([offset // 4]), T.address_of(mapped), *corner(cta), full.ptr_to([0]))
        full.wait(0, 0)
        for i in range(BOX_WORDS // 32):
            Y[cta, 32 * i + lane] = tile[32 * i + lane]

    launch = Launch(kernel, **_map("X", "float16", box_bytes, swizzle, rank))
    return launch, {"X": _words(1, ROWS, ROW_BYTES // 4), "Y": np.zeros((4, BOX_WORDS), np.int32)}


def store(box_bytes, swizzle, offset=0, reduction="", dtype="float16"):
    """The boxes of 3 × 3 CTAs cover the map's bottom right corner, and reach over its edges."""
    spelling = "cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group"
    if reduction:
        spelling = f"cp.reduce.async.bulk.tensor.2d.global.shared::cta.{reduction}.tile.bulk_group"
    size = bits_of(dtype) // 8
    last = (ROW_BYTES - 24) // box_bytes

    @T.prim_func
    def kernel(X: T.Buffer((BOX_WORDS,), "int32"), mapped: T.TensorMap()):
        T.device_entry()
        across, down = T.cta_id([3, 3])
        T.warp_id([1])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        tile = pool.alloc((BOX_WORDS,), "int32", align=1024)
        pool.commit()
        for i in range(BOX_WORDS // 32):
            tile[32 * i + lane] = X[32 * i + lane]
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()
        if T.cuda.elect_sync():
            left = T.meta_var((last - across) * (box_bytes // size))
            T.ptx[spelling](T.address_of(mapped), left, 8 * down, tile.ptr_to([offset // 4]))
            T.ptx.cp.async_.bulk.commit_group()
            T.ptx.cp.async_.bulk.wait_group(0)

    launch = Launch(kernel, **_map("Y", dtype, box_bytes, swizzle, 2))
    return launch, {"X": _words(2, BOX_WORDS), "Y": _words(3, ROWS, ROW_BYTES // 4)}


_COMPLETES = "mbarrier::complete_tx::bytes"


def in_a_cluster(how):
    """Y is the shared memory of two CTAs, after 256 bytes have come to each in some way."""

    def in_peer(address, pointer, rank):
        own = T.cuda.cvta_generic_to_shared(pointer)
        T.evaluate(T.ptx["mapa.shared::cluster.u32"](address, own, T.Cast("uint32", 1 - rank)))

    def copy(X, mapped, tile, full, remote, rank):
        to, barrier, both = tile.ptr_to([32 * rank]), full.ptr_to([0]), T.uint16(3)
        if how == "bulk":
            spelling = f"cp.async.bulk.shared::cluster.global.{_COMPLETES}"
            return T.ptx[spelling](to, X.ptr_to([rank + 1, 4]), T.uint32(256), barrier)
        if how == "bulk multicast":
            spelling = f"cp.async.bulk.shared::cluster.global.{_COMPLETES}.multicast::cluster"
            return T.ptx[spelling](to, X.ptr_to([rank + 1, 4]), T.uint32(128), barrier, both)
        if how == "tensor multicast":
            spelling = f"cp.async.bulk.tensor.2d.shared::cluster.global.{_COMPLETES}"
            corner = 8 * rank, 14 * rank
            multicast = T.ptx[f"{spelling}.multicast::cluster"]
            return multicast(to, T.address_of(mapped), *corner, barrier, both)
        spelling = f"cp.async.bulk.shared::cluster.shared::cta.{_COMPLETES}"
        return T.ptx[spelling](remote[0], tile.ptr_to([128]), T.uint32(256), remote[1])

    @T.prim_func
    def kernel(
        X: T.Buffer((ROWS, ROW_BYTES // 4), "int32"),
        mapped: T.TensorMap(),
        Y: T.Buffer((2, BOX_WORDS), "int32"),
    ):
        T.device_entry()
        T.cta_id([2])
        rank = T.cta_id_in_cluster([2])
        T.warp_id([1])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        full = TMABar(pool, 1)
        tile = pool.alloc((BOX_WORDS,), "int32", align=1024)
        pool.commit()
        full.init(1)
        remote = T.alloc_local((2,), "uint32")
        in_peer(remote[0], tile.ptr_to([8]), rank)
        in_peer(remote[1], full.ptr_to([0]), rank)
        for i in range(BOX_WORDS // 32):
            tile[32 * i + lane] = 1000 * rank + 32 * i + lane
        T.ptx.fence.proxy.async_.shared__cta()
        T.ptx.fence.mbarrier_init.release.cluster()
        T.cuda.cluster_sync()
        if T.cuda.elect_sync():
            full.arrive(0, 256)
            copy(X, mapped, tile, full, remote, rank)
        full.wait(0, 0)
        for i in range(BOX_WORDS // 32):
            Y[rank, 32 * i + lane] = tile[32 * i + lane]
        T.cuda.cluster_sync()

    launch = Launch(kernel, **_map("X", "float16", 16, 0, 2))
    return launch, {"X": _words(4, ROWS, ROW_BYTES // 4), "Y": np.zeros((2, BOX_WORDS), np.int32)}


def through_shared(reduction=""):
    """`cp.async` fills what it does not read with zeros. A bulk copy then stores or reduces it."""
    spelling = "cp.async.bulk.global.shared::cta.bulk_group"
    if reduction:
        spelling = f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{reduction}"

    @T.prim_func
    def kernel(X: T.Buffer((128,), "int32"), Y: T.Buffer((160,), "int32")):
        T.device_entry()
        T.cta_id([1])
        T.warp_id([1])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        tile = pool.alloc((128,), "int32", align=128)
        pool.commit()
        read = T.Cast("uint32", T.min(lane, 16))
        T.ptx["cp.async.cg.shared.global"](tile.ptr_to([4 * lane]), X.ptr_to([4 * lane]), 16, read)
        T.ptx["cp.async.commit_group"]()
        T.ptx["cp.async.wait_group"](0)
        T.ptx.fence.proxy.async_.shared__cta()
        T.cuda.cta_sync()
        if T.cuda.elect_sync():
            T.ptx[spelling](Y.ptr_to([16]), tile.ptr_to([0]), T.uint32(512))
            T.ptx.cp.async_.bulk.commit_group()
            T.ptx.cp.async_.bulk.wait_group(0)

    return Launch(kernel), {"X": _words(5, 128), "Y": _words(6, 160)}


def _through(dtype):
    return lambda x, y: T.Cast("float32", T.Cast(dtype, x))


def _as_pair(x, y):
    return T.cuda.float22bfloat162_rn(x, y)


_CALLS = {
    **{name: _through(name) for name in ("float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")},
    **{name: _through(name) for name in ("int8", "uint8", "int32", "uint32", "int64")},
    **{name: lambda x, y, f=name: getattr(T, f)(x) for name in ("round", "nearbyint", "floor")},
    **{name: getattr(T, name) for name in ("min", "max", "copysign")},
    "ne": lambda x, y: T.Cast("int32", x != y),
    "isnan": lambda x, y: T.Cast("int32", T.isnan(x)),
    "bfloat162": _as_pair,
    "hmin2": lambda x, y: T.cuda.hmin2(_as_pair(x, y), _as_pair(y, x)),
    "float2": lambda x, y: T.cuda.float2_y(T.cuda.bfloat1622float2(_as_pair(x, y))),
    "fp8x4": lambda x, y: T.cuda.fp8x4_e4m3_from_float4(x, y, T.float32(1), T.float32(2)),
}


def calls():
    """TIRx's own casts and calls, as nvcc compiles them, on each pair of some hard numbers."""
    hard = [0, -0.0, 0.5, -1.5, 2.5, 1e-6, 200.7, -300.2, 464, 61440, 65520, 3e9, -3e9]
    numbers = np.array([*hard, np.inf, -np.inf, np.nan], np.float32)

    def write(Y, thread, x, y):
        for row, call in enumerate(_CALLS.values()):
            T.buffer_store(Y, T.reinterpret("int32", call(x, y)), [row, thread])

    @T.prim_func
    def kernel(X: T.Buffer((16,), "float32"), Y: T.Buffer((len(_CALLS), 256), "int32")):
        T.device_entry()
        T.cta_id([1])
        thread = T.thread_id([256])
        write(Y, thread, X[thread // 16], X[thread % 16])

    return Launch(kernel), {"X": numbers, "Y": np.zeros((len(_CALLS), 256), np.int32)}


_BOXES = [(48, 0), (32, 1), (64, 2), (128, 3)]  # bytes in a row, and the swizzle
_NARROW_BOXES = [(16, 1), (32, 2), (32, 3), (64, 3)]  # whose rows do not fill the swizzle
_REDUCTIONS = {
    "add": "float32 float16 bfloat16 int32 uint64",
    "min": "float16 int32 int64",
    "max": "bfloat16 uint32",
    **dict.fromkeys(("inc", "dec", "and", "or", "xor"), "uint32"),
}
_BULK_REDUCTIONS = "add.f32 add.noftz.bf16 add.u64 min.s32 max.f16 inc.u32 xor.b32"
_TYPES = "f32.bf16.bf16 f16.f16.f16 f32.tf32.tf32 f32.e4m3.e5m2 f16.e5m2.e4m3 s32.s8.u8"
_CASES = [
    partial(calls),
    *(partial(wgmma, "f32.f16.f16", 72, False, (a, b)) for a in (0, 1) for b in (0, 1)),
    *(partial(wgmma, "f32.f16.f16", 24, True, (0, b), (1 - 2 * b, -1)) for b in (0, 1)),
    *(partial(wgmma, types, 16, held) for types in _TYPES.split() for held in (False, True)),
    partial(wgmma, "satfinite.s32.u8.s8", 8),
    *(partial(copy, *box) for copy in (load, store) for box in _BOXES + _NARROW_BOXES),
    *(partial(copy, 128, 3, 384) for copy in (load, store)),  # not at the start of a pattern
    partial(load, 64, 2, 0, 3),
    *(
        partial(store, 32, 1, 0, op, dtype)
        for op, each in _REDUCTIONS.items()
        for dtype in each.split()
    ),
    *(partial(in_a_cluster, how) for how in ("bulk", "bulk multicast", "tensor multicast", "peer")),
    partial(through_shared),
    *(partial(through_shared, op) for op in _BULK_REDUCTIONS.split()),
]
CASES = {" ".join(map(str, (case.func.__name__, *case.args))): case for case in _CASES}
