"""What findings call an operation."""

from typing import Any

from warpsight.sim.analysis.wording import who_at
from warpsight.sim.engine.lanes import active
from warpsight.sim.ir import ops
from warpsight.sim.run import Run

_NAMES: dict[type, str] = {
    ops.TmaLoad: "TMA load",
    ops.BulkLoad: "bulk load",
    ops.BulkCopyToPeer: "bulk copy",
    ops.TmaStore: "TMA store",
    ops.BulkStore: "bulk store",
    ops.ClcTryCancel: "CLC query",
    ops.CpAsync: "cp.async",
    ops.Load: "load",
    ops.CoherentLoad: "load",
    ops.LdMatrix: "ldmatrix",
    ops.Store: "store",
    ops.StMatrix: "stmatrix",
    ops.Atomic: "atomic",
    ops.Tcgen05Mma: "MMA",
    ops.Wgmma: "wgmma",
    ops.MmaSync: "mma.sync",
    ops.Tcgen05Cp: "tcgen05.cp",
    ops.Tcgen05Ld: "TMEM load",
    ops.Tcgen05St: "TMEM store",
    ops.MbarrierArrive: "arrival",
}


def name_of(op: Any) -> str:
    """The others go by the start of their PTX spelling, such as "tcgen05.alloc"."""
    return _NAMES.get(type(op)) or ".".join(op.spelling.split(".")[:2]) or type(op).__name__


def called(run: Run, op: Any, span: int) -> str:
    """Such as "TMA load by TMA (warp 4) at ring.py:70"."""
    return f"{name_of(op)} by {who_at(run, span)}"


def lanes_named(mask: int) -> str:
    lanes = active(mask)
    return f"lane {lanes[0]}" if len(lanes) == 1 else f"{len(lanes)} lanes"
