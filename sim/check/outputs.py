"""Parts of an output that no CTA of the grid writes."""

import math
from collections.abc import Iterator

import numpy as np

from warpsight.sim.analysis.wording import finding, listed
from warpsight.sim.check.global_accesses import AccessList, Series, Use
from warpsight.sim.dtypes import bits_of
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import Program, operations
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Table


def output_faults(run: Run, accesses: AccessList, program: Program) -> Iterator[Finding]:
    """An error for a tensor that the Launch calls an output. Any other may be a scratch buffer."""
    outputs = program.outputs
    map_sites = {op.site for op in operations(program.body, Op) if op.writes_map}
    stores = [series for series in accesses if series.use != Use.READS]
    for number, (name, tensor) in enumerate(run.tensors.items()):
        shapes = [series for series in stores if series.tensor == number]
        sites = sorted({series.site for series in shapes})
        if any(series.use == Use.REDUCES for series in shapes):
            continue  # it starts from what the host has put there
        if map_sites.intersection(sites):
            continue  # it has room for tensor maps, of which some may not be needed
        is_output = name in outputs if outputs else bool(shapes) or not stores
        if not tensor.shape or not is_output or (not outputs and not shapes and _used(run, number)):
            continue
        bits = bits_of(tensor.dtype)
        size = math.prod(tensor.shape) * bits // 8
        starts, ends = _gaps(shapes, size)
        if not len(starts):
            continue
        first, last = (
            [int(i) for i in np.unravel_index(byte * 8 // bits, tensor.shape)]
            for byte in (starts[0], ends[-1] - 1)
        )
        message = f"Nothing writes {name}."
        if shapes:
            message = (
                f"{(ends - starts).sum() * 8 // bits:,} of the {math.prod(tensor.shape):,} elements"
                f" of {name} are never written, from {name}{first} to {name}{last}. "
                f"Its stores are at {listed(map(run.where, sites))}."
            )
            message += "" if outputs else " That is no fault if another launch writes the rest."
        site = sites[0] if sites else NONE
        yield finding(run, "unwritten-output", site, message, "error" if outputs else "warning")


def _used(run: Run, tensor: int) -> bool:
    return tensor in run.ops["tensor"]


def _gaps(stores: list[Series], size: int) -> tuple[Table, Table]:
    """Where the stretches of bytes start and end that no store covers."""
    starts, ends = [np.array([0, size])], [np.array([0, size])]
    for series in stores:
        starts.append(series.starts().ravel() - (series.tensor + 1 << TENSOR_SHIFT))
        ends.append(starts[-1] + series.shape[1])
    # Sorted apart, the n-th end comes before the next start only where nothing covers the space.
    low, high = (np.sort(np.concatenate(parts).clip(0, size)) for parts in (starts, ends))
    gaps = high[:-1] < low[1:]
    return high[:-1][gaps], low[1:][gaps]
