"""A kernel together with what its IR does not say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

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
TF32_TYPES = (11, 12)  # in both numberings


class Swizzle(NamedTuple):
    """How the pieces of each row of a tile change places in shared memory. Sizes are in bytes."""

    width: int = 16  # of a row. 16 is no swizzle
    atomicity: int = 16  # the size of a piece

    def __str__(self) -> str:
        pieces = f" in pieces of {self.atomicity} bytes" if self.atomicity > 16 else ""
        return f"the {self.width}-byte swizzle{pieces}" if self.width > 16 else "no swizzle"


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
    # 0 none; 1, 2, 3 for 32, 64, 128 bytes; 4, 5, 6 for 128 in pieces of 32, 32 flipped, and 64
    swizzle: int = 0
    l2_promotion: int = 0
    offset: int = 0  # bytes from the tensor's start to the map's
    rounds_to_tf32: bool = False  # its float32 values, as they are loaded
    fills_with_nan: bool = False  # outside the tensor, in place of zero
    is_dense: bool = True  # it has no element strides and no interleaving

    @property
    def swizzle_bytes(self) -> int:
        """The width of its swizzle, which is 16 if there is none."""
        return 16 << min(self.swizzle, 3)

    @property
    def swizzle_pattern(self) -> Swizzle:
        return Swizzle(self.swizzle_bytes, {4: 32, 5: 32, 6: 64}.get(self.swizzle, 16))

    @property
    def has_elements(self) -> bool:
        """A kernel may make an empty map for an empty sequence, as long as it never uses it."""
        return min(*self.dims, *self.box) > 0


def map_from_arguments(dtype: object, rank: int, *numbers: int) -> TensorMap:
    """From what TVM's encoder takes: four lists of sizes, four modes, and maybe another dtype."""
    sizes = numbers[:rank], numbers[rank : 2 * rank - 1], numbers[2 * rank - 1 : 3 * rank - 1]
    interleave, swizzle, l2_promotion, fill, forced = (*numbers[4 * rank - 1 :], -1)[:5]
    return TensorMap(
        "",
        MAP_DTYPES[forced] if forced >= 0 else str(dtype),
        *sizes,
        swizzle,
        l2_promotion,
        rounds_to_tf32=forced in TF32_TYPES,
        fills_with_nan=bool(fill),
        is_dense=not interleave and all(step <= 1 for step in numbers[3 * rank - 1 : 4 * rank - 1]),
    )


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
