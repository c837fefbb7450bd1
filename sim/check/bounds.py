"""Accesses outside their tensor or outside the CTA's shared memory."""

import math
from collections.abc import Iterator

import numpy as np

from warpsight.sim.analysis.tiles import is_four_rows
from warpsight.sim.analysis.wording import finding_at, memory_name, who_at
from warpsight.sim.dtypes import bits_of
from warpsight.sim.hardware.memory import size_of
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, BarrierKind, Space, Table

_BARRIER_BYTES = 8
_WRITES = (Action.TMA_STORE, Action.GLOBAL_STORE)


def _first_at_each_site(run: Run, spans: Table) -> list[int]:
    """Positions in `spans`."""
    return sorted(np.unique(run.spans["site"][spans], return_index=True)[1].tolist())


def shared_faults(run: Run) -> Iterator[Finding]:
    size, ranks = run.shared_bytes or 0, math.prod(run.cluster or ())
    ranges = run.ranges[run.ranges["space"] == Space.SHARED]
    bad = ranges[(ranges["high"] > size) | (ranges["rank"] < 0) | (ranges["rank"] >= ranks)]
    spans = np.append(np.arange(len(run.spans)), run.ops["span"])
    footprints = np.append(run.spans["footprint"], run.ops["footprint"])
    guilty = np.isin(footprints, bad["footprint"])
    spans, footprints = spans[guilty], footprints[guilty]
    for position in _first_at_each_site(run, spans):
        own = bad[bad["footprint"] == footprints[position]]
        rank, low, high = int(own["rank"][0]), int(own["low"].min()), int(own["high"].max())
        if 0 <= rank < ranks:
            yield _past_the_pool(run, int(spans[position]), rank, low, high)
        else:
            message = (
                f"{who_at(run, spans[position])} reaches before the start of a tensor or of shared "
                "memory. Is an index negative?"
            )
            yield finding_at(run, "out-of-bounds", spans[position], message)

    barriers = run.barriers
    outside = (barriers["kind"] == BarrierKind.MBARRIER) & (barriers["address"] >= size)
    uses = np.flatnonzero(np.isin(run.spans["barrier"], np.flatnonzero(outside)))
    for span in uses[:1].tolist():
        cta, low = barriers[["cta", "address"]][run.spans["barrier"][span]].tolist()
        yield _past_the_pool(run, span, int(run.ctas["rank"][cta]), low, low + _BARRIER_BYTES)


def _past_the_pool(run: Run, span: int, rank: int, low: int, high: int) -> Finding:
    message = (
        f"{who_at(run, span)} touches {memory_name(run, rank, Space.SHARED, low, high)}, and the "
        f"CTA has {run.shared_bytes:,} bytes of shared memory."
    )
    found = run.region_at(low)
    if found and found[0].offset + found[0].size > (run.shared_bytes or 0):
        message += f" Is {found[0].name} allocated after pool.commit()?"
    return finding_at(run, "out-of-bounds", span, message)


def tensor_faults(run: Run) -> Iterator[Finding]:
    """Threads' own loads and stores, and bulk copies. Nothing clips these."""
    ops = run.ops[(run.ops["tensor"] != NONE) & (run.ops["map"] == NONE)]
    if not len(ops):
        return
    ranges = run.ranges[run.ranges["space"] == Space.GLOBAL]
    lowest, highest = np.zeros((2, ops["footprint"].max() + 1), np.int64)
    ranges = ranges[ranges["footprint"] < len(lowest)]
    lowest[ranges["footprint"]], highest[ranges["footprint"]] = ranges["low"], ranges["high"]
    np.minimum.at(lowest, ranges["footprint"], ranges["low"])
    np.maximum.at(highest, ranges["footprint"], ranges["high"])
    is_bulk = np.isin(ops["action"], (Action.TMA_LOAD, Action.TMA_STORE))
    # A negative index lands at the far end of the addresses of the tensor before.
    wraps = ops["offset"] >> TENSOR_SHIFT - 1 > 0
    tensor = np.minimum(ops["tensor"] + wraps, len(run.tensors) - 1)
    offset = ops["offset"] - (wraps.astype(np.int64) << TENSOR_SHIFT)
    low = offset + lowest[ops["footprint"]]
    high = offset + np.where(is_bulk, ops["bytes"], highest[ops["footprint"]])
    sizes = np.array([size_of(described) for described in run.tensors.values()])
    bad = np.flatnonzero((low < 0) | (high > sizes[tensor]))
    for row in bad[_first_at_each_site(run, ops["span"][bad])]:
        name, described = list(run.tensors.items())[tensor[row]]
        first, last = (n * 8 // bits_of(described.dtype) for n in (low[row], high[row] - 1))
        verb = "writes" if ops["action"][row] in _WRITES else "reads"
        message = (
            f"{who_at(run, ops['span'][row])} {verb} elements {first:,} to {last:,} of {name}, "
            f"which has {math.prod(described.shape):,}."
        )
        yield finding_at(run, "out-of-bounds", ops["span"][row], message)


def tile_faults(run: Run) -> Iterator[Finding]:
    """TMA clips a box to its tensor, and kernels rely on that. One wholly outside is suspect."""
    for number, described in enumerate(run.maps):
        ops = run.ops[run.ops["map"] == number]
        corners = np.array([ops[f"c{axis}"] for axis in range(len(described.dims))]).T
        outside = (corners >= described.dims) | (corners + described.box <= 0)
        outside[is_four_rows(described, ops["bytes"]), 1:] = False  # a row of -1 is padding
        bad = np.flatnonzero(outside.any(axis=1))
        for row in bad[_first_at_each_site(run, ops["span"][bad])]:
            effect = "stores nothing" if ops["action"][row] in _WRITES else "loads only zeros"
            message = (
                f"The TMA copy of {who_at(run, ops['span'][row])} {effect}: its box at "
                f"{corners[row].tolist()[::-1]} lies outside {described.tensor}, which its map "
                f"sees as {list(described.dims[::-1])}."
            )
            yield finding_at(run, "out-of-bounds", ops["span"][row], message, "warning")
