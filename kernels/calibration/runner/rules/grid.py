"""The rules for the whole card: its size, what a launch costs, and its clock."""

import math
from typing import Any

import numpy as np

from warpsight.kernels.calibration.runner.rules.rows import (
    Found,
    Known,
    Rows,
    all_of,
    one_of,
    us_for_each,
)


def device(rows: Rows, known: Known) -> Found:
    yield "sm_count", rows[0]["sms"], "as the driver reports it"
    yield "l2_size", rows[0]["l2_bytes"], "as the driver reports it"


def waves(rows: Rows, known: Known) -> Found:
    one, several = one_of(rows, waves=1), one_of(rows, waves=4)
    overhead = one["time_us"] - one["cycles"] / one["mhz"]
    yield "launch_overhead", overhead, "the profiler's time, less first entry to last exit"
    yield "cta_replacement", several["gap"], "CTAs that fill an SM's shared memory"


def short_ctas(rows: Rows, known: Known) -> Found:
    alone = (one_of(rows, ctas=1)["time_us"] - known["launch_overhead"]) * known["clock_max"]
    yield "cold_start", alone, "a launch of one CTA that exits at once, less launch_overhead"
    each = us_for_each(rows, "ctas") * 1000
    yield "cta_dispatch", each, "what each of many such CTAs adds"


def clock(rows: Rows, known: Known) -> Found:
    def loads_and_slowdowns(gemms: Rows) -> tuple[Any, Any]:
        flops, cycles, mhz = np.array(
            [(r["useful_flops"], r["cycles"], r["clock_mhz"]) for r in gemms]
        ).T
        load = (flops / cycles / known["sm_count"] / known["tensor_rate"]) ** 2
        return load, known["clock_max"] / mhz - 1

    narrow = [row for row in rows if row.get("tile_n", 256) < 256]
    plain = [row for row in rows if row not in narrow]
    droop, step = np.polyfit(*loads_and_slowdowns(all_of(plain, dtype="fp16")), 1)
    how = "bursts of a GEMM on random data, with a deep and a starved ring"
    yield "clock_step", max(step, 0), how
    yield "clock_droop", droop, how
    (load,), (slowdown,) = loads_and_slowdowns([one_of(rows, dtype="bf16")])
    yield "clock_droop_bf16", (slowdown - step) / load / droop, "the same GEMM in both types"
    if narrow:
        (_, load), (idle, busy) = loads_and_slowdowns(narrow)
        more = (busy - step - droop * load) / math.sqrt(load)
        yield "clock_droop_l2", max(more, 0), "a GEMM that L2 holds up, against those"
        yield "clock_least_loss", idle, "a GEMM with few rows"
