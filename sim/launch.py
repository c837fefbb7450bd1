"""A kernel together with what its IR does not say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import msgspec

Param = bool | int | float | str | None
# CUtensorMapDataType. The last three hold 16 narrow values in 8, 16 and 16 bytes of shared memory.
MAP_DTYPES = (
    *("uint8", "uint16", "uint32", "int32", "uint64", "int64", "float16", "float32", "float64"),
    *(
        "bfloat16",
        "float32",
        "float32",
        "float32",
        "float4_e2m1fn",
        "float4_padded",
        "float6_padded",
    ),
)
# tensormap.replace numbers three of them otherwise.
DEVICE_DTYPES = (*MAP_DTYPES[:8], "float32", "float64", "bfloat16", *MAP_DTYPES[11:])


class Tensor(msgspec.Struct, frozen=True):
    """A contiguous tensor in global memory. `dtype` is TVM's name, such as "float16"."""

    shape: tuple[int, ...]
    dtype: str


class TensorMap(msgspec.Struct, frozen=True):
    """What cuTensorMapEncodeTiled was told. Dimensions come innermost first, as they do there."""

    tensor: str
    dtype: str
    dims: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes, for every dimension but the innermost
    box: tuple[int, ...]
    swizzle: int = 0  # 0 none; 1, 2, 3 for 32, 64, 128 bytes; 4 to 6 for 128 in larger pieces
    l2_promotion: int = 0
    offset: int = 0  # bytes from the tensor's start to the map's

    @property
    def swizzle_bytes(self) -> int:
        """The width of its swizzle, which is 16 if there is none."""
        return 16 << min(self.swizzle, 3)

    @property
    def has_elements(self) -> bool:
        """A kernel may make an empty map for an empty sequence, as long as it never uses it."""
        return min(*self.dims, *self.box) > 0


def map_from_arguments(dtype: object, rank: int, *numbers: int) -> TensorMap:
    """From what TVM's encoder takes: four lists of sizes, four modes, and maybe another dtype."""
    sizes = numbers[:rank], numbers[rank : 2 * rank - 1], numbers[2 * rank - 1 : 3 * rank - 1]
    _, swizzle, l2_promotion, _, *forced = numbers[4 * rank - 1 :]
    dtype = MAP_DTYPES[forced[0]] if forced and forced[0] >= 0 else dtype
    return TensorMap("", str(dtype), *sizes, swizzle, l2_promotion)


@dataclass(frozen=True)
class Launch:
    """A PrimFunc or TIRx-lite kernel, and the facts needed to trace it or to run it.

    Mappings are keyed by the kernel's parameter names. A factory that returns a Launch raises
    ValueError for a shape that its kernel does not accept.
    """

    kernel: Any
    _: KW_ONLY
    tensors: Mapping[str, Tensor] = field(default_factory=dict)
    """Tensors whose shape the signature leaves open, or that only a tensor map points to."""
    tensor_maps: Mapping[str, TensorMap] = field(default_factory=dict)
    """The maps that the kernel takes as parameters."""
    maps_in_memory: Mapping[tuple[str, int], TensorMap] = field(default_factory=dict)
    """The maps that lie in global memory when it starts, by a tensor and a byte offset in it."""
    scalars: Mapping[str, int | float] = field(default_factory=dict)
    """The values of scalar parameters."""
    arrays: Mapping[str, Any] = field(default_factory=dict)
    """NumPy arrays for the integer tensors that control flow or addresses read."""
    roles: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Names for groups of a CTA's warps. Warps left out are named by what they do."""
    registers: int | None = None
    """Registers a thread, as ptxas reports them. Without it, occupancy uses an estimate."""
    useful_flops: int | None = None
    """The FLOPs that the problem needs, where the kernel issues more or uses no tensor core."""
    outputs: tuple[str, ...] = ()
    """The tensors that the kernel writes."""
    reference: Callable[..., Any] | None = None
    """Computes the outputs with torch from the other tensors, given in signature order."""
    then: Sequence[Any] = ()
    """The kernels or Launches that run after this one, in a workload of several."""
    allocations: Mapping[str, int] = field(default_factory=dict)
    """In a workload, tensors with the same number here are the same memory, which L2 may keep."""
    notes: Sequence[str] = ()
    """What every report on this launch must tell its reader."""
