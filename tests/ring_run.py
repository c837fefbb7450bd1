"""A small Run written out by hand, for the tests of everything that reads one.

A loader fills a two-slot ring; an MMA warp drains it and commits to `done`; a warpgroup waits for
that. Step k's load is issued at 500k + 10 and lands at 500k + 410; its MMA runs for 60 cycles.
"""

import numpy as np

from warpsight.sim.ir.program import Region, Site
from warpsight.sim.launch import Tensor, TensorMap
from warpsight.sim.run import Origin, Run
from warpsight.sim.tables import COLUMNS, NONE, Action, BarrierKind, Cause, Signal, Space

SOURCE = "def ring():\n    load(A)\n    full.wait()\n    mma()\n    done.wait()\n    scale()\n"
LOAD, WAIT_FULL, MMA, WAIT_DONE, SCALE = range(5)
DONE = 2


def table(name, rows):
    """Rows given as dicts. A column that is left out holds NONE."""
    result = np.empty(len(rows), COLUMNS[name])
    for column in result.dtype.names:
        result[column] = np.array([row.get(column, NONE) for row in rows], np.int64)
    return result


def ring_run(steps=3, **changes):
    rows = {"spans": [], "ops": [], "signals": []}

    def add(name, **row):
        rows[name].append(row)
        return len(rows[name]) - 1

    def span(warp, site, action, start, end, cause=Cause.BUSY, **more):
        fields = {"action": action, "cause": cause, "start": start, "end": end}
        return add("spans", warp=warp, site=site, **fields, **more)

    def op(span, action, start, end, **more):
        times = {"issue": start, "start": start, "free": end, "end": end}
        return add("ops", span=span, action=action, sm=7, **times, **more)

    def signal(barrier, time, kind, span, op=NONE, phase=0, flips=0):
        fields = {"time": time, "kind": kind, "phase": phase, "flips": flips}
        return add("signals", barrier=barrier, span=span, op=op, **fields)

    for k in range(steps):
        t, slot = 500 * k, k % 2
        issue = span(0, LOAD, Action.TMA_LOAD, t, t + 10)
        tile = {"tensor": 0, "map": 0, "c0": 64 * k, "c1": 128, "bytes": 16384, "footprint": slot}
        load = op(issue, Action.TMA_LOAD, t + 10, t + 410, **tile)
        signal(slot, t + 5, Signal.ARRIVE, issue, phase=k // 2)
        full = signal(slot, t + 410, Signal.BYTES, issue, load, k // 2 + 1, flips=1)
        waiting = {"cause": Cause.TMA_LOAD, "barrier": slot, "signal": full}
        span(1, WAIT_FULL, Action.MBARRIER_WAIT, t, t + 410, **waiting)
        mma = op(span(1, MMA, Action.MMA, t + 410, t + 415), Action.MMA, t + 415, t + 475)
        commit = span(1, MMA, Action.MMA_COMMIT, t + 415, t + 420)
        fired = op(commit, Action.MMA_COMMIT, t + 475, t + 475, after=mma)
        done = signal(DONE, t + 475, Signal.ARRIVE, commit, fired, k + 1, flips=1)
        waiting = {"cause": Cause.TENSOR_CORE, "barrier": DONE, "signal": done}
        for warp in (2, 3):
            span(warp, WAIT_DONE, Action.MBARRIER_WAIT, t, t + 475, **waiting)
            span(warp, SCALE, Action.COMPUTE, t + 475, t + 500)

    life = {"start": 0, "end": 500 * steps}
    rows["blocks"] = [{"block": 0, "sm": 7, "cta": 0, **life}, {"block": 1, "sm": 8, **life}]
    rows["ctas"] = [{"block": 0, "rank": 0, "sm": 7, **life}]
    rows["warps"] = [{"cta": 0, "index": i, "role": min(i, 2), **life} for i in range(4)]
    rows["barriers"] = [
        {"cta": 0, "kind": BarrierKind.MBARRIER, "address": 8 * i, "count": 1} for i in range(3)
    ]
    rows["ranges"] = [
        {"footprint": i, "space": Space.SHARED, "writes": 1, "low": low, "high": low + 16384}
        for i, low in enumerate((1024, 1024 + 16384))
    ]
    fields = {
        "kernel": "ring",
        "params": {"steps": steps},
        "origin": Origin("simulated", "B200", "written by hand"),
        "cycles": 500 * steps,
        "clock_mhz": 2000.0,
        "time_us": steps / 4,
        "roles": ["loader", "mma", "epilogue"],
        "sites": {site: Site("kernels/ring.py", site + 2) for site in range(5)},
        "sources": {"kernels/ring.py": SOURCE},
        "tensors": {"A": Tensor((256, 64 * steps), "float16")},
        "maps": [TensorMap("A", "float16", (64 * steps, 256), (128 * steps,), (64, 128))],
        "regions": [
            Region("full", 0, 16, 2, "uint64"),
            Region("done", 16, 8, 1, "uint64"),
            Region("A_smem", 1024, 32768, 2, "float16"),
        ],
        **{name: table(name, members) for name, members in rows.items()},
    }
    return Run(**fields | changes)
