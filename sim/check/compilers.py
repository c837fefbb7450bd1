"""Findings that are the compiler's business, and that a kernel's author can do nothing about.

Triton and Gluon give several threads the same element wherever a tile is smaller than its layout,
and all of them store it. They cut a wide tile into several boxes for TMA, and at a tensor's edge
some boxes lie outside. Neither writes tcgen05 fences, or a fence after an mbarrier's init. In
Triton the compiler also places every barrier and fence, and its pipelines read ahead, into memory
that holds nothing yet.
"""

from warpsight.sim.check.order import Order
from warpsight.sim.ir import ops
from warpsight.sim.run import Finding

_NEVER_WRITTEN = "fence-before-sync", "fence-after-sync", "init-fence"
_NOTE = (
    "The check passes over what only the compiler controls: {}, and stores in which several "
    "threads write the same bytes of shared memory."
)
NOTES = {
    "Gluon": _NOTE.format("tcgen05 fences, the fence after a barrier's init"),
    "Triton": _NOTE.format("fences, reads of unwritten buffers"),
}


def is_compilers_business(found: Finding, language: str, order: Order) -> bool:
    if language not in NOTES:
        return False
    if found.code in ("race", "lane-race"):
        first, *others = (order.op[span] for span in found.spans)
        is_store = isinstance(first, ops.Store | ops.StMatrix | ops.CpAsync)
        return is_store and all(other.site == first.site for other in others)
    is_warning = found.severity == "warning"
    if found.code in ("out-of-bounds", "setmaxnreg"):
        return is_warning  # for the first, a box of TMA's that lies wholly outside its tensor
    if language == "Gluon":
        is_reuse = found.code == "reuse-fence"
        return found.code in _NEVER_WRITTEN or (is_reuse and _reads_tmem_address(found, order))
    is_doubt = is_warning and (found.kind == "barrier" or found.code == "mma-order")
    return is_doubt or found.kind == "fence" or found.code == "uninitialized"


def _reads_tmem_address(found: Finding, order: Order) -> bool:
    """The compiler passes it through the first bytes of shared memory, as it allocates TMEM."""
    kinds = ops.Tcgen05Alloc | ops.Tcgen05Relinquish
    sites = [op.site for op in order.op if isinstance(op, kinds)]
    return bool(sites) and min(sites) < order.op[found.spans[0]].site < max(sites)
