"""Tiny Programs written by hand, and a GPU with round numbers to run them on. No tvm needed."""

from unittest import mock

from warpsight.sim import simulation
from warpsight.sim.gpu import load_gpu
from warpsight.sim.hardware.l2_history import in_turn
from warpsight.sim.ir.expr import RANK_SHIFT, Apply
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import MbarrierInit, Tcgen05Mma, TmaLoad, Wgmma
from warpsight.sim.ir.program import If, Program, Site, walk
from warpsight.sim.launch import Tensor, TensorMap
from warpsight.sim.simulation import simulate_program
from warpsight.sim.tables import Action, Cause

WARP, RANK, THREAD, ELECT = Apply("warp"), Apply("rank"), Apply("thread"), Apply("elect")
BLOCK = Apply("block", (0,))

# Every parameter that a scenario's cycle count depends on, so that calibration cannot move it.
ROUND = {
    "cold_start": 0, "cta_replacement": 1000, "instruction_issue": 1, "arithmetic_latency": 4,
    "mbarrier_arrive": 20, "mbarrier_test": 10, "mbarrier_wake": 30, "remote_latency": 100,
    "named_barrier_latency": 25, "cluster_barrier_latency": 200, "proxy_fence": 5,
    "mma_interference": 0, "mma_issue": 2, "mma_latency": 50, "mma_queue_depth": 4,
    "shared_latency": 30, "load_store_queue": 32,
    "tma_issue": 10, "tma_rate": 128, "store_rate": 128, "tma_map_miss": 0,
    "l2_crowding": 0, "hbm_crowding": 0, "l2_reach": 1, "l2_dirty_share": 0,
    "l2_latency": 300, "hbm_latency": 800, "hbm_spread": 0, "hbm_head_start": 0,
    "alu_rate": 64, "fma_rate": 128, "convert_rate": 64, "ex2_rate": 16,
    "clock_step": 0, "clock_droop": 0, "clock_droop_l2": 0, "clock_least_loss": 0,
    "branch_latency": 0, "ex2_latency": 16, "shuffle_latency": 24, "tma_overhead": 0,
    "hbm_write_delay": 0, "cta_dispatch": 0,
    "hbm_write_cost": 1, "l2_request_bytes": 1, "l2_miss_merging_sms": 1, "wgmma_shared_share": 0,
    "clock_max": 1000, "l2_bandwidth": 1000, "l2_store_bandwidth": 1000, "hbm_bandwidth": 1000,
}  # fmt: skip
ROUND_BLACKWELL = {
    "clc_latency": 300, "mma_pair_latency": 40, "tmem_latency": 40, "tmem_alloc_latency": 100,
    "tmem_load_rate": 512, "tmem_store_rate": 1024,
    "tmem_cold_start": 0, "tmem_cta_replacement": 0,
}  # fmt: skip

TILE_BYTES = 128 * 64 * 2
TENSORS = {"A": Tensor((4096, 4096), "float16")}
MAPS = [TensorMap("A", "float16", (4096, 4096), (8192,), (64, 128), swizzle=3)]


def round_gpu(name="b200", **settings):
    blackwell = ROUND_BLACKWELL if name == "b200" else {}
    return load_gpu(name).with_values(ROUND | blackwell | settings)


def op(kind, *operands, line=1, **named):
    """An operation whose site number is its line."""
    return kind(line, *operands, **named)


def when(condition, *body):
    return If(0, condition, body)


def on_warp(index, *body):
    return when(apply("eq", WARP, index), *body)


def on_rank(rank, *body):
    return when(apply("eq", RANK, rank), *body)


def one_lane(*body):
    return when(ELECT, *body)


def shared(offset, rank=RANK):
    """An address in the shared memory of this CTA, or of another in its cluster."""
    return apply("add", apply("lshift", rank, RANK_SHIFT), offset)


def init(offset, count):
    return one_lane(op(MbarrierInit, shared(offset), count))


def load_tile(to, barrier, k=0, row=0, multicast=0, line=1):
    return op(TmaLoad, shared(to), shared(barrier), multicast, 1, 0, (k, row), line=line)


def descriptor(offset):
    """Of a K-major tile with the 128-byte swizzle."""
    return offset >> 4 | 64 << 32 | 2 << 61


def mma(m=128, n=128, count=1, ctas=1, a_in_tmem=False, a=1024, b=1024 + TILE_BYTES, d=0):
    steps = [k % 4 * 32 for k in range(count)]
    of_a = tuple(8 * k if a_in_tmem else descriptor(a + step) for k, step in enumerate(steps))
    of_b, instruction = tuple(descriptor(b + step) for step in steps), m // 16 << 24 | n // 8 << 17
    form = ctas, 16, a_in_tmem, instruction, d
    return op(Tcgen05Mma, *form, of_a, of_b, (1,) * count, count=count)


def wgmma(n=256, count=1):
    each = (descriptor(1024),) * count, (descriptor(20480),) * count, (1,) * count
    return op(Wgmma, n, 16, False, False, False, *each, count=count)


def program(*body, warps=1, ctas=1, cluster=1, **fields):
    fields = {"shared_bytes": 200_000, "tensors": TENSORS, "maps": MAPS} | fields
    sites = {s.site: Site("scenario.py", s.site) for s in walk(body)}
    shape = {"grid": (ctas, 1, 1), "cluster": (cluster, 1, 1), "threads": 32 * warps}
    return Program(body=body, sites=sites, **shape, **fields)


def play(*body, gpu=None, full=True, **fields):
    """Without `full` it is sampled, though so small a grid would be simulated whole unasked."""
    launch, gpu = program(*body, **fields), gpu or round_gpu()
    if "found" not in fields:
        launch = next(in_turn([launch], gpu))
    with always_sampling():
        return simulate_program(launch, gpu, full=full)


def always_sampling():
    return mock.patch.multiple(simulation, CHEAP_SPANS=-1, AFFORDABLE_SPANS=-1)


def log(run, warp=0):
    """A warp's spans as (action, start, end), with the cause added to those that are waits."""
    spans = run.spans[run.spans["warp"] == warp][["action", "cause", "start", "end"]].tolist()
    return [
        (Action(action).name, start, end, *([Cause(cause).name] if cause else []))
        for action, cause, start, end in spans
    ]


def ops(run, action, *columns):
    return run.ops[run.ops["action"] == action][list(columns)].tolist()
