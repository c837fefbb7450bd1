"""The rules for TMA, L2 and HBM."""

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

SATURATED = 0.9  # the load above which a miss waits mostly in a plain queue


def tma(rows: Rows, known: Known) -> Found:
    one, two = (one_of(rows, case="hit", a_rows=8, b_rows=b_rows) for b_rows in (0, 8))
    yield "tma_issue", two["issue"] - one["issue"], "what a second copy adds to the first"
    yield "tma_rate", one_of(rows, case="one SM")["bytes_per_cycle"], "one SM's deep ring of hits"

    def beyond_the_sm(case: str) -> tuple[Any, Any]:
        boxes = all_of(rows, case=case, b_rows=0)
        size, latency = np.array([(row["bytes"], row["latency"]) for row in boxes]).T
        return size, latency - known["tma_issue"] - size / known["tma_rate"] - known[
            "mbarrier_wake"
        ]

    _, hits = beyond_the_sm("hit")
    yield "l2_latency", hits.mean(), "boxes of up to 32 KB on an idle card, less the time in the SM"
    size, misses = beyond_the_sm("miss")
    fits = []
    for knee in size[1:]:
        share = np.minimum(1, size / knee)
        spread, latency = np.polyfit(share, misses, 1)
        fits.append((np.abs(latency + spread * share - misses).sum(), latency, spread, knee))
    for name, value in zip(("latency", "spread", "spread_bytes"), min(fits)[1:], strict=True):
        yield f"hbm_{name}", value, "boxes of 128 B to 32 KB that miss on an idle card"


def loads(rows: Rows, known: Known) -> Found:
    yield "shared_latency", one_of(rows, source="shared")["cycles"], "a chain of loads"
    spared = known["l2_latency"] - one_of(rows, source="l2")["cycles"]
    yield "tma_overhead", max(spared, 0), "l2_latency, less a thread's load that hits"


def copies(rows: Rows, known: Known) -> Found:
    first = one_of(rows, sms=1)
    yield "tma_map_miss", first["fresh_map"] - first["again"], "a map's first use, less its second"
    large = all_of(rows, bytes=max(row["bytes"] for row in rows))
    many = one_of(large, sms=1, stores=32)
    yield "store_rate", 32 * many["bytes"] / many["complete"], "one SM stores 32 boxes"
    one, four = (one_of(large, sms=known["sm_count"], stores=stores) for stores in (1, 4))
    a_cycle = 3 * one["bytes"] * one["sms"] / (four["complete"] - one["complete"])
    how = "what three more boxes from every SM add, all of which L2 holds"
    yield "l2_store_bandwidth", a_cycle * known["clock_max"] / 1e6, how


def bandwidth(rows: Rows, known: Known) -> Found:
    l2, hbm = one_of(rows, case="l2"), one_of(rows, case="hbm")
    # SMs differ by a fifth. A grid gets their mean if work goes to whichever is free, and the
    # slowest's pace if each has a fixed share. The model has one limit for both.
    rate = (l2["bytes_per_cycle"] + l2["slowest_pace"]) / 2 * l2["mhz"] / 1e6
    how = "every SM loads tiles of its own; half way from their mean pace to the slowest's"
    yield "l2_bandwidth", rate, how
    rate = hbm["bytes_per_cycle"] * hbm["mhz"] / 1e6
    yield "hbm_bandwidth", rate, "every SM loads tiles of its own"


def write_back(rows: Rows, known: Known) -> Found:
    longer = one_of(rows, l2="dirty")["us"] - one_of(rows, l2="clean")["us"]
    share = longer * known["hbm_bandwidth"] * 1e6 / known["l2_size"]
    yield "l2_dirty_share", share, "what a dirty L2 adds to a long read, at hbm_bandwidth"


def stream(rows: Rows, known: Known) -> Found:
    read_bytes = us_for_each(all_of(rows, copy=True), "bytes") * known["hbm_bandwidth"] * 1e6
    yield "hbm_write_cost", read_bytes - 1, "a long copy by threads, less its reads"


def scatter(rows: Rows, known: Known) -> Found:
    size = us_for_each(rows, "lines") * known["l2_store_bandwidth"] * 1e6
    yield "l2_request_bytes", size, "every thread stores 4 bytes to a line of its own"


def under_load(rows: Rows, known: Known) -> Found:
    boxes = all_of(rows, b_rows=0, sms=known["sm_count"])
    rate, latency = np.array([(r["bytes_per_cycle"] * r["mhz"], r["latency"]) for r in boxes]).T
    load = rate / 1e6 / known["l2_bandwidth"]
    how = "the slope of a box's latency against the square of the load"
    yield "l2_crowding", np.polyfit(load**2, latency, 1)[0], how


def hbm_load(rows: Rows, known: Known) -> Found:
    terms, latencies = [], []
    for row in rows:
        reads = row["slowest_pace"] * row["mhz"] / 1e6 / known["hbm_bandwidth"]
        dirty = known["l2_size"] * known["l2_dirty_share"] * (row["l2"] == "dirty")
        writes = reads * dirty / (row["sms"] * row["steps"] * row["bytes"])
        if reads + writes < SATURATED:
            terms.append((1, (reads + writes) ** 3, writes))
            latencies.append(row["latency"])
    _, crowding, behind_writes = np.linalg.lstsq(terms, latencies)[0]
    yield "hbm_crowding", crowding, "a box's latency against the cube of the load"
    yield "hbm_write_delay", behind_writes, "and against the share of time spent on write-backs"


def sharing(rows: Rows, known: Known) -> Found:
    alone, shared = (one_of(rows, case="hit", stages=4, sharers=n) for n in (1, 8))
    gain = shared["bytes_per_cycle"] / alone["bytes_per_cycle"]
    merging = math.ceil(gain - 0.25)  # the SMs' own links keep the gain below their number
    yield "l2_merging_sms", merging, "how much faster hits come if eight neighbours share each tile"
    rush = one_of(rows, case="miss", stages=4, sharers=known["sm_count"])
    merging = math.ceil(rush["bytes_per_cycle"] / alone["bytes_per_cycle"] - 0.25)
    yield "l2_miss_merging_sms", merging, "the same for misses that all SMs share"
    stage = one_of(rows, case="miss", stages=1, sharers=known["sm_count"])
    in_the_sm = known["tma_issue"] + stage["bytes"] / known["tma_rate"] + known["mbarrier_wake"]
    head_start = in_the_sm + known["hbm_latency"] + known["hbm_spread"] - stage["latency"]
    yield "hbm_head_start", max(head_start, 0), "a miss that all SMs share, against one SM's own"


def capacity(rows: Rows, known: Known) -> Found:
    size, latency = np.array([(r["working_set"], r["latency"]) for r in all_of(rows, sharers=8)]).T
    rising = np.maximum.accumulate(latency)
    halfway = float(np.interp((rising[0] + rising[-1]) / 2, rising, size))
    if rising[-1] < 1.1 * rising[0]:  # no step to find
        halfway = math.nan
    how = "the working set at which shared tiles are half way from hit to miss latency"
    yield "l2_reach", halfway / known["l2_size"], how
