"""Tensor maps that lie in memory, where a kernel can copy them and change their fields.

A map's 128 bytes are opaque, so they are not modelled. Its fields are kept beside the memory, by
its address. When TMA first uses a map that is new, that map is appended to the Program's `maps`.
From there on it is a number, like a map that the kernel takes as a parameter.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from warpsight.sim.engine.faults import KernelFault, NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.errors import InputError
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import TENSOR_SHIFT, is_shared, parameter_map
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import DEVICE_DTYPES, TF32_TYPES, TensorMap
from warpsight.sim.tables import NONE

if TYPE_CHECKING:
    from warpsight.sim.engine.context import Context

Fields = dict[tuple[str, int], Any]  # by their names in tensormap.replace, and their dimension
Place = tuple[int, int]  # a block if it is in shared memory, and an address
MAP_HANDLERS = Handlers()  # all that these operations do to the maps
# A field with another value than this asks for a layout that Warpsight does not model.
_ONLY = {"element_stride": 1, "interleave_layout": 0}
_WIDEST_SWIZZLE = 3


class UnknownMap(InputError):
    """Warpsight cannot say what a tensor map holds."""


def fields_of(described: TensorMap, program: Program) -> Fields:
    start = list(program.tensors).index(described.tensor) + 1 << TENSOR_SHIFT
    each: dict[str, Sequence[Any]] = {
        "global_address": [start + described.offset],
        "rank": [len(described.dims) - 1],
        "dtype": [described.dtype],  # the host knows more of them than `elemtype` does
        "swizzle_mode": [min(described.swizzle, _WIDEST_SWIZZLE)],
        "swizzle_atomicity": [max(described.swizzle - _WIDEST_SWIZZLE, 0)],
        "fill_mode": [int(described.fills_with_nan)],
        "rounds_to_tf32": [described.rounds_to_tf32],
        "is_dense": [described.is_dense],
        "l2_promotion": [described.l2_promotion],
        "global_dim": described.dims,
        "global_stride": described.strides,
        "box_dim": described.box,
    }
    return {(name, i): value for name, values in each.items() for i, value in enumerate(values)}


def describe(fields: Fields, program: Program) -> TensorMap:
    """The inverse of `fields_of`. Raises UnknownMap, with words that go on from "The map"."""

    def values(name: str, count: int = 1) -> tuple[Any, ...]:
        if not all((name, i) in fields for i in range(count)):
            raise UnknownMap(f"has no {name} that Warpsight knows of")
        return tuple(fields[name, i] for i in range(count))

    (address,), rank = values("global_address"), values("rank")[0] + 1
    number, offset = divmod(address, 1 << TENSOR_SHIFT)
    if not 0 < number <= len(program.tensors):
        raise UnknownMap("is given an address that lies in none of the launch's tensors")
    for (name, i), value in fields.items():
        is_wide = name == "swizzle_mode" and value > _WIDEST_SWIZZLE
        if is_wide or (i < rank and value != _ONLY.get(name, value)):
            raise UnknownMap(f"has {value} as its {name}, which Warpsight does not model")
    typed = ("elemtype", 0) in fields or ("dtype", 0) not in fields
    swizzle, atomicity = (fields.get((f"swizzle_{name}", 0), 0) for name in ("mode", "atomicity"))
    rounds = values("elemtype")[0] in TF32_TYPES if typed else fields["rounds_to_tf32", 0]
    return TensorMap(
        list(program.tensors)[number - 1],
        DEVICE_DTYPES[values("elemtype")[0]] if typed else fields["dtype", 0],
        values("global_dim", rank),
        values("global_stride", rank - 1),
        values("box_dim", rank),
        swizzle + atomicity * (swizzle == _WIDEST_SWIZZLE),  # only that one has larger pieces
        fields.get(("l2_promotion", 0), 0),
        offset,
        rounds,
        bool(fields.get(("fill_mode", 0))),
        fields.get(("is_dense", 0), True),
    )


class MapMemory:
    """The maps as some warps see them.

    With `alone`, they are those of one warp that runs by itself while others may change maps too.
    It can then be sure only of the maps that it has written itself.
    """

    def __init__(self, program: Program, alone: bool = False) -> None:
        self.program, self.alone = program, alone
        self._written: dict[Place, Fields] = {}
        self._numbers: dict[Place, int] = {}

    def fields(self, place: Place) -> Fields:
        """Empty where there is no map."""
        if place in self._written:
            return self._written[place]
        number = parameter_map(place[1])
        given = self.program.maps_in_memory.get(place[1])
        described = given if number is None else self.program.maps[number]
        return fields_of(described, self.program) if described else {}

    def write(self, place: Place, fields: Fields) -> None:
        self._written[place] = fields
        self._numbers.pop(place, None)

    def number(self, block: int, address: int, required: bool) -> int:
        """Of the map at an address. One that is not `required` is NONE if it cannot be used."""
        if (number := parameter_map(address)) is not None:
            return number
        if (place := place_of(block, address)) not in self._numbers:
            if self.alone and place not in self._written:
                raise NeedsData(NONE)
            try:
                self._numbers[place] = self._numbered(place)
            except (UnknownMap, KernelFault) as error:
                if self.alone:
                    raise NeedsData(NONE) from error
                if required:
                    raise
        return self._numbers.get(place, NONE)

    def _numbered(self, place: Place) -> int:
        if is_shared(place[1]):
            raise KernelFault(
                "tensor-map",
                "TMA is given a tensor map in shared memory, from where it cannot read one. Copy "
                "it to global memory with tensormap.cp_fenceproxy.",
            )
        name, maps = place_name(self.program, place[1]), self.program.maps
        if not (fields := self.fields(place)):
            raise UnknownMap(
                f"TMA reads a tensor map at {name}, and Warpsight knows of none there. If that "
                "address is right and no barrier is missing, name a function that makes all the "
                "launches, or describe the map in Launch(maps_in_memory=...)."
            )
        try:
            described = describe(fields, self.program)
        except UnknownMap as error:
            raise UnknownMap(f"The tensor map at {name} {error}.") from error
        if not described.has_elements:
            sizes = f"{list(described.dims[::-1])} and the box {list(described.box[::-1])}"
            message = f"The tensor map at {name} has the sizes {sizes}, and none may be 0."
            raise KernelFault("tensor-map", message)
        if described not in maps:
            maps.append(described)
        return maps.index(described)

    def left_behind(self) -> Iterator[tuple[int, TensorMap | None]]:
        """Each address in global memory that was written, and the map that is now there."""
        for (_, address), fields in self._written.items():
            if address >> TENSOR_SHIFT:
                try:
                    yield address, describe(fields, self.program)
                except UnknownMap:
                    yield address, None


def place_of(block: int, address: int) -> Place:
    return block if is_shared(address) else NONE, address


def place_name(program: Program, address: int) -> str:
    number, offset = divmod(address, 1 << TENSOR_SHIFT)
    if not 0 < number <= len(program.tensors):
        return f"address {address:#x}"
    return f"byte {offset:,} of {list(program.tensors)[number - 1]}"


@MAP_HANDLERS.of(ops.TensorMapReplace)
def replace_field(warp: Context, address: int, field: str, dimension: int, value: int) -> None:
    place = place_of(warp.linear_block, address)
    warp.maps.write(place, warp.maps.fields(place) | {(field, dimension): value})


@MAP_HANDLERS.of(ops.TensorMapCpFenceProxy, ops.TensorMapCopied)
def copy_map(warp: Context, address: int, source: int) -> None:
    to, block = place_of(warp.linear_block, address), warp.linear_block
    if (fields := warp.maps.fields(place_of(block, source))) or warp.maps.fields(to):
        warp.maps.write(to, fields)
