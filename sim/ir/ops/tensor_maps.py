"""Changing a tensor map on the GPU. TMA reads maps through a proxy of their own, with a cache."""

from warpsight.sim.ir.ops.op import Annotation, Integer, Op, Spaces


class TensorMapReplace(Op, frozen=True):
    """Sets one field of the map at `address`, in global or in shared memory."""

    address: Integer
    field: str  # as PTX names it, such as "global_dim"
    dimension: Integer
    value: Integer

    unit = "load/store"
    writes = Spaces(gmem="address", smem="address")
    writes_map = True


class TensorMapCpFenceProxy(Op, frozen=True):
    """Copies a map from shared to global memory, and releases it to TMA."""

    address: Integer
    source: Integer

    unit = "load/store"
    reads, writes = Spaces(smem="source"), Spaces(gmem="address")
    aligned = "warp"
    writes_map = True


class TensorMapCopied(Annotation, frozen=True):
    """The store or the copy before it moves bytes from `source`, where a map may start."""

    address: Integer
    source: Integer

    writes_map = True


class TensorMapRelease(Op, frozen=True):
    """fence.proxy.tensormap::generic.release, which follows the writes to a map."""

    private = True


class TensorMapAcquire(Op, frozen=True):
    """fence.proxy.tensormap::generic.acquire. After it, TMA sees what has been released."""

    address: Integer

    private = True
