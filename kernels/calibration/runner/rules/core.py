"""The rules for what stays inside an SM or a cluster: pipes, barriers, tensor core and TMEM."""

from warpsight.kernels.calibration.runner.layout import (
    BESIDE_WIDTH,
    CHAINS,
    MMA_K,
    TCGEN05_ROWS,
    TMEM_WIDE,
    WGMMA_WIDTHS,
)
from warpsight.kernels.calibration.runner.rules.rows import (
    Found,
    Known,
    Rows,
    all_of,
    one_of,
)


def pipes(rows: Rows, known: Known) -> Found:
    dependent = one_of(rows, test="fma", chains=1)["cycles"]
    independent = one_of(rows, test="alu", warps=1, chains=CHAINS)["cycles"]
    yield "arithmetic_latency", dependent, "a chain of FMAs"
    yield "instruction_issue", independent, "one warp's independent ALU instructions"
    for pipe in ("fma", "alu", "convert", "ex2", "shuffle"):
        row = one_of(rows, test=pipe, warps=32)
        yield f"{pipe}_rate", 32 * row["warps"] / row["cycles"], "32 warps of independent chains"
    chains = {row["test"]: row["cycles"] for row in all_of(rows, chains=1)}
    yield "ex2_latency", chains["ex2"], "a chain of them"
    yield "shuffle_latency", chains["shuffle"], "a chain of them"
    yield "branch_latency", chains["branch"] - dependent, "a loop round one FMA, less the FMA"
    turn = one_of(rows, test="mma", warps=32)["cycles"] / 32  # of the whole SM
    yield "mma_sync_rate", 2 * 16 * 8 * MMA_K / turn, "32 warps of independent m16n8k16"
    yield "mma_sync_latency", chains["mma"] - turn * known["schedulers"], "a chain, less each turn"


def barriers(rows: Rows, known: Known) -> Found:
    cycles = {row["test"]: row["cycles"] for row in rows}
    yield "mbarrier_test", cycles["test"], "waits for a phase that has ended"
    yield "mbarrier_arrive", cycles["arrive"], "a chain of arrivals"
    wake = cycles["wake"] - known["mbarrier_arrive"]
    yield "mbarrier_wake", wake, "from an arrival to a sleeping waiter, less mbarrier_arrive"
    extra = (cycles["remote ping-pong"] - cycles["ping-pong"]) / 2
    yield "remote_latency", extra, "a volley between two CTAs, less one between two warps"
    yield "named_barrier_latency", cycles["named"], "four warps in step"
    yield "cluster_barrier_latency", cycles["cluster"], "two CTAs in step, with release and acquire"
    fence = cycles["fence"] - known["instruction_issue"]
    yield "proxy_fence", fence, "after a store to shared memory"


def _mma_timing(rows: Rows) -> tuple[float, float, float]:
    """The interval; what a short burst takes beyond its intervals; how many MMAs can be queued."""
    short, *_, long, longest = sorted(rows, key=lambda row: row["mmas"])
    interval = (longest["done"] - long["done"]) / (longest["mmas"] - long["mmas"])
    latency = short["done"] - short["mmas"] * interval
    return interval, latency, (longest["done"] - latency - longest["issued"]) / interval


def wgmma(rows: Rows, known: Known) -> Found:
    width = max(WGMMA_WIDTHS)
    interval, latency, depth = _mma_timing(all_of(rows, issuers=1, width=width))
    yield "tensor_rate", 2 * 64 * width * MMA_K / interval, f"m64n{width} on shared operands"
    yield "mma_latency", latency, "four MMAs from issue to wait, less their intervals"
    yield "mma_queue_depth", max(depth, 1), "how far the issuing warp gets ahead"
    one, two = all_of(rows, issuers=1, width=WGMMA_WIDTHS[1])[:2]
    besides = 2 * known["instruction_issue"] + known["branch_latency"]  # a fence and a commit
    issue = (two["issued"] - one["issued"] - besides) / (two["mmas"] - one["mmas"])
    yield "mma_issue", issue, f"four more m64n{WGMMA_WIDTHS[1]}, which the queue has room for"


def beside(rows: Rows, known: Known) -> Found:
    alu, load = one_of(rows, test="alu"), one_of(rows, test="load")
    how = f"beside a run of m64n{BESIDE_WIDTH}, and alone"
    yield "mma_interference", alu["beside"] / alu["alone"] - 1, f"ALU instructions {how}"
    yield "wgmma_shared_share", 1 - load["alone"] / load["beside"], f"loads {how}"


def tcgen05(rows: Rows, known: Known) -> Found:
    interval, latency, depth = _mma_timing(all_of(rows, ctas=1))
    width = rows[0]["width"]
    flops = 2 * TCGEN05_ROWS * width * MMA_K
    yield "tensor_rate", flops / interval, f"m{TCGEN05_ROWS}n{width} on shared operands"
    reading_a = TCGEN05_ROWS * 2 * MMA_K / known["shared_rate"]
    own = latency - reading_a - known["mbarrier_wake"]
    yield "mma_latency", own, "four MMAs to a waiter, less intervals, A's read and mbarrier_wake"
    yield "mma_queue_depth", max(depth, 1), "how far the issuing thread gets ahead"
    yield "mma_pair_latency", _mma_timing(all_of(rows, ctas=2))[1] - latency, "two CTAs against one"


def tmem(rows: Rows, known: Known) -> Found:
    column_bytes = 32 * 4  # of one warp
    for test in ("load", "store"):
        row = one_of(rows, test=test, warps=16)
        rate = row["warps"] * TMEM_WIDE * column_bytes / row["cycles"]
        yield f"tmem_{test}_rate", rate, f"16 warps, {TMEM_WIDE} columns at a time"
    narrow = one_of(rows, test="narrow load", warps=1)["cycles"]
    address = 2 * known["arithmetic_latency"]
    yield "tmem_latency", narrow - address, "a chain of loads of one column"
    yield "tmem_alloc_latency", one_of(rows, test="allocate")["cycles"], "all columns, on a free SM"
