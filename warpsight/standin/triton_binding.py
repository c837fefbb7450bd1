"""From the arguments of one call of a Triton kernel to a Launch."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from warpsight.sim.dtypes import bits_of
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.ptx.kernel import Argument, Cubin, PtxKernel
from warpsight.sim.frontends.triton.dispatch import write_out_dispatch
from warpsight.sim.frontends.triton.names import regions_of, roles_of, tensor_name
from warpsight.sim.launch import DEVICE_DTYPES, Launch, TensorMap
from warpsight.standin.binding import Place, Tensors
from warpsight.standin.memory import Memory

MAX_GRID = 2**31 - 1, 65535, 65535
_FLOATS = {
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp32": torch.float32,
    "fp64": torch.float64,
}


class Compiled(NamedTuple):
    """What Triton has made of a kernel, for one set of constants and options."""

    name: str
    ptx: str
    allocated: str  # its TTGIR, with the places of buffers and of specialised warps
    gluon: str  # the IR that a Gluon kernel starts from, or ""
    signature: Mapping[str, Any]  # each parameter's type, such as "*fp16", or a tuple of them
    descriptors: Sequence[Mapping[str, Any]]  # the box and the swizzle of each of the host's
    warps: int
    ctas: int  # in a cluster
    shared_bytes: int
    scratch_bytes: int  # of global memory, for each CTA
    library: str  # the folder of Triton's own functions, whose lines are not the user's
    compiler: str
    cubin: Cubin
    assemble: Callable[[str], Cubin]


def bind(
    compiled: Compiled, grid: tuple[int, int, int], args: Sequence[Any], memory: Memory
) -> tuple[Launch, dict[str, Place]]:
    """Triton's grid counts clusters."""
    if not all(0 < size <= most for size, most in zip(grid, MAX_GRID, strict=True)):
        raise ValueError(f"The grid is {grid}, and CUDA allows from 1 to {MAX_GRID}.")
    binder, descriptors = _Binder(memory), iter(compiled.descriptors)
    for name, kind, value in _flattened(compiled.signature, compiled.signature.values(), args):
        if kind.startswith("tensordesc"):
            binder.descriptor(name, value, next(descriptors))
        elif kind.startswith("*"):
            binder.arguments.append(Argument("tensor", binder.tensor(name, value)))
        elif kind != "constexpr":
            binder.scalar(name, kind, value)
    grid = grid[0] * compiled.ctas, grid[1], grid[2]
    scratch = Argument("scratch", value=math.prod(grid) * compiled.scratch_bytes)
    files = re.findall(r'\.file\s+\d+\s+"(.*)"', compiled.ptx)
    kernel = PtxKernel(
        name=compiled.name,
        ptx=compiled.ptx,
        arguments=(*binder.arguments, scratch, Argument("bits")),  # the last is for a profiler
        grid=grid,
        cluster=(compiled.ctas, 1, 1),
        threads=32 * compiled.warps,
        shared_bytes=compiled.shared_bytes,
        files=tuple(file for file in files if not file.startswith(compiled.library)),
        regions=regions_of(compiled.allocated, bool(compiled.gluon), compiled.ctas),
        language="Gluon" if compiled.gluon else "Triton",
        adapt=write_out_dispatch,
        compiler=compiled.compiler,
        cubin=compiled.cubin,
        assemble=compiled.assemble,
    )
    found = binder.found
    launch = Launch(
        kernel,
        tensors=found.described,
        tensor_maps=binder.maps,
        scalars=binder.scalars,
        arrays=found.arrays,
        roles=roles_of(compiled.gluon, compiled.allocated),
        registers=compiled.cubin.registers,
        notes=_notes(compiled),
    )
    return launch, found.places


def _notes(compiled: Compiled) -> list[str]:
    cubin = compiled.cubin
    notes = [f"Compiled by {compiled.compiler}, to {cubin.registers} registers a thread."]
    if cubin.spill_bytes:
        notes.append(
            f"The time may be too short: ptxas keeps {cubin.spill_bytes:,} bytes of each thread "
            "in local memory, and the cost of such spills is not simulated."
        )
    return notes


def _flattened(names: Any, kinds: Any, values: Any) -> Iterator[tuple[str, str, Any]]:
    """A tuple is passed as its members."""
    for name, kind, value in zip(names, kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flattened((f"{name}.{at}" for at in range(len(kind))), kind, value)
        else:
            yield name, kind, value


class _Binder:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.found = memory, Tensors(memory)
        self.arguments: list[Argument] = []
        self.maps: dict[str, TensorMap] = {}
        self.scalars: dict[str, int | float] = {}

    def tensor(self, name: str, value: Any) -> str:
        """Its name in the Launch. One that is given twice, to work in place, has one name."""
        tensor = value if isinstance(value, torch.Tensor) else getattr(value, "base", None)
        if not isinstance(tensor, torch.Tensor):  # `triton.reinterpret` wraps one
            raise InputError(f"The kernel is given {name} as a {type(value).__name__}.")
        if not self.memory.is_on_gpu(tensor):
            raise ValueError(f'{name} is on the CPU. Make it with device="cuda".')
        if self._holds_addresses(tensor):
            raise InputError(
                f"{name} holds the addresses of other tensors, and Warpsight cannot follow those. "
                "Pass the tensors themselves, or one tensor and offsets into it."
            )
        name = tensor_name(name)
        while name in self.found.described:
            name += "_"
        return self.found.name_of(tensor) or self.found.add(name, tensor)

    def _holds_addresses(self, tensor: torch.Tensor) -> bool:
        if tensor.dtype not in (torch.int64, torch.uint64) or not self.memory.has_values(tensor):
            return False
        return any(self.memory.locate(first) for first in tensor.flatten()[:1].tolist())

    def scalar(self, name: str, kind: str, value: Any) -> None:
        self.scalars[name] = float(value) if kind in _FLOATS else int(value)
        if kind in _FLOATS:
            data = torch.tensor([value], dtype=_FLOATS[kind]).view(torch.uint8)
            value = int.from_bytes(data.tolist(), "little")
        self.arguments.append(Argument("bits", value=int(value)))

    def descriptor(self, name: str, given: Any, layout: Mapping[str, Any]) -> None:
        """It is passed as a tensor map, and then its shape and its strides."""
        if given.padding != "zero" or layout["fp4_padded"] or layout.get("is_im2col"):
            raise InputError(
                f"The tensor descriptor {name} pads with NaN, pads fp4 or uses im2col. "
                "Warpsight models none of those."
            )
        dtype, shape, strides = DEVICE_DTYPES[layout["elem_type"]], given.shape, given.strides
        self.maps[name] = TensorMap(
            self.tensor(name, given.base),
            dtype,
            tuple(map(int, reversed(shape))),
            tuple(int(stride) * bits_of(dtype) // 8 for stride in reversed(strides[:-1])),
            tuple(reversed(layout["block_size"])),
            layout["swizzle"],
            l2_promotion=2,  # 128 bytes
            rounds_to_tf32=getattr(given, "round_f32_to_tf32", False),
        )
        sizes = (Argument("bits", value=int(size)) for size in (*shape, *strides))
        self.arguments += [Argument("map", name), *sizes]
