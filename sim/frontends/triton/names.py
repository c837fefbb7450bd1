"""Names for a Triton kernel's buffers, barriers and warps, from the text of its IR.

Gluon's author names them all. In plain Triton the compiler makes them, so a buffer is named after
the tensor that fills it, as `a_tile`, and a barrier after what it guards, as `a_full`.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain

from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.dtypes import bits_of
from warpsight.sim.ir.program import Region

_VALUE = re.compile(r"%[\w.$-]+")
_OPERATION = re.compile(r"\s*(?:(%[\w.$-]+)(?::\d+)? = )?(?:tt\.func|[\w.]+)(.*)")
_ALLOCATION = re.compile(r"local_alloc.*allocation\.offset = (\d+).*memdesc<((?:\d+x)+)(\w+)")
_SIGNALLED_BY_MMA = re.compile(r"tc_gen5_(mma|commit)")


@dataclass(eq=False)
class _Buffer:
    variable: str  # that the source assigns on the line where it is made, or ""
    offset: int
    shape: list[int]
    element: str
    is_ring: bool = False
    tensors: list[str] = field(default_factory=list)  # whose tiles it holds or guards
    use: str = ""

    @property
    def size(self) -> int:
        return math.prod(self.shape) * bits_of(self.element) // 8

    @property
    def is_barrier(self) -> bool:
        return self.element == "i64" and self.shape[-1] == 1

    def serves(self, tensor: object, use: str) -> None:
        if isinstance(tensor, str) and self.use in ("", use):
            self.tensors, self.use = list(dict.fromkeys([*self.tensors, tensor])), use

    def name(self, is_gluon: bool) -> str:
        if is_gluon and self.variable:
            return self.variable
        if self.use:
            return "_".join([*self.tensors, self.use])
        return "handed_over" if self.is_barrier else self.variable or "tile"


def tensor_name(parameter: str) -> str:
    """Both `a_ptr` and `desc_a` give `a`."""
    return re.sub(r"(?i)(?<=.)_(ptr|desc)$|^desc_(?=.)", "", parameter)


def regions_of(allocated: str, is_gluon: bool, ctas: int) -> tuple[Region, ...]:
    """Buffers take turns at the same bytes. The rings get to name those, and then the largest."""
    regions: list[Region] = []
    taken: Counter[str] = Counter()
    for buffer in sorted(_buffers(allocated), key=lambda each: (not each.is_ring, -each.size)):
        start, end = buffer.offset, buffer.offset + buffer.size
        is_spread = ctas > 1 and not buffer.is_barrier  # the IR gives the whole cluster's shape
        if is_spread or any(r.offset < end and start < r.offset + r.size for r in regions):
            continue
        taken[name := buffer.name(is_gluon)] += 1
        name += f"_{taken[name]}" if taken[name] > 1 else ""
        slots = buffer.shape[0] if buffer.is_ring else 1
        regions.append(Region(name, start, buffer.size, slots, _dtype(buffer)))
    return tuple(sorted(regions, key=lambda region: region.offset))


def _dtype(buffer: _Buffer) -> str:
    family = {"b": "bfloat", "f": "float"}.get(buffer.element[0], "uint")
    return f"{family}{bits_of(buffer.element)}"


def _buffers(allocated: str) -> list[_Buffer]:
    """One pass over the text, which follows each value back to a buffer or to a parameter."""
    buffers: list[_Buffer] = []
    origin: dict[str, _Buffer | str | None] = {}
    captured: list[_Buffer | str | None] = []  # what the specialised warps are handed
    waited: _Buffer | None = None  # the barrier of the last wait
    for line in allocated.splitlines():
        if line.lstrip().startswith("^"):  # the arguments of a block reuse names
            origin |= dict.fromkeys(_VALUE.findall(line))
        if not (found := _OPERATION.match(line)):
            continue
        result, values = found[1], _VALUE.findall(found[2])
        operands = [origin.get(value) for value in values]
        used = [each for each in operands if isinstance(each, _Buffer)]
        first = operands[0] if operands else None
        if "tt.func" in line:
            origin |= {value: tensor_name(value[1:]) for value in values}
        elif "ttg.warp_specialize(" in line:
            captured = operands
        elif re.match(r"\s*partition\d", line):
            origin |= zip(values, captured, strict=False)
            waited = None
        elif "tensormap_create" in line:
            origin[values[0]] = operands[1]
        elif allocation := _ALLOCATION.search(line):
            variable = re.sub(r"^\d+$|_\d+$", "", result[1:])
            shape = [int(size) for size in allocation[2].split("x")[:-1]]
            buffers.append(first := _Buffer(variable, int(allocation[1]), shape, allocation[3]))
        elif "memdesc_index" in line and used:
            used[0].is_ring = True
        elif "wait_barrier" in line and used:
            waited = used[0]
        elif re.search(r"async_(tma_)?(copy|reduce|gather|scatter)", line):
            for buffer in used:
                buffer.serves(first, "full" if buffer.is_barrier else "tile")
            if waited and captured and any(buffer.is_barrier for buffer in used):
                waited.use = "" if waited.use == "mma_done" else waited.use
                waited.serves(first, "empty")
        elif _SIGNALLED_BY_MMA.search(line):
            for buffer in used:
                buffer.use = buffer.use or "mma_done" * buffer.is_barrier
        if result:
            origin[result] = first
    return buffers


def roles_of(source: str, allocated: str) -> dict[str, list[int]]:
    """Gluon's partitions, by their functions. Other warps get their names from what they do."""
    called = re.findall(r'(?:default|num_warps\(\d+\)) \{\s+.*tt\.call @"?([^\s"(]+)', source)
    functions = (name.replace("__main__", "").split("__")[0].split(".")[-1] for name in called)
    if len(starts := re.findall(r"warpGroupStartIds = array<i32: ([\d, ]+)>", allocated)) != 1:
        return {}
    firsts = [int(first) for first in starts[0].split(",")]
    counts = map(int, re.findall(r"num_warps\((\d+)\)", allocated))
    groups = (range(first, first + count) for first, count in zip(firsts, counts, strict=True))
    roles: dict[str, list[int]] = {}
    for name, warps in zip(functions, chain([range(min(firsts))], groups), strict=False):
        roles[f"{name} {len(roles)}" if name in roles else name] = list(warps)
    if roles and (padding := [warp for warps in groups for warp in warps]):
        roles[IDLE] = padding  # the compiler fills up the last warpgroup
    return roles
