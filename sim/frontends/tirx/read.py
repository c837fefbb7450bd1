"""Reading a lowered PrimFunc into a Program's statements, arithmetic and all."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace
from tvm import tirx

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.errors import InputError, unknown
from warpsight.sim.frontends.arrays import require_in_range
from warpsight.sim.frontends.tirx import encoders, intrinsics, ptx, reductions  # noqa: F401
from warpsight.sim.frontends.tirx.expressions import (
    ExpressionReader,
    InMemory,
    InRegisters,
    dtype_of,
)
from warpsight.sim.frontends.tirx.sites import SITE_ATTRIBUTE, site_of
from warpsight.sim.ir.casts import constant
from warpsight.sim.ir.expr import (
    PARAMETER_MAPS,
    RANK_SHIFT,
    TENSOR_SHIFT,
    Apply,
    Expr,
    Missing,
    Ref,
)
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import Block, For, If, Region, Site, While
from warpsight.sim.launch import Launch, Tensor, TensorMap

MAX_REGISTERS, MIN_CTAS = "tirx.max_registers", "tirx.launch_bounds_min_blocks_per_sm"
_OWN_SHARED_MEMORY = apply("lshift", Apply("rank"), RANK_SHIFT)


class Reader(ExpressionReader):
    """Reads the statements, and collects what they say about the launch on the way."""

    def __init__(self, launch: Launch, sites: dict[int, Site], pool_bytes: int) -> None:
        super().__init__(sites)
        self.launch = launch
        self.extents: dict[str, int] = {}  # by thread tag, such as "blockIdx.x"
        self.tensors: dict[str, Tensor] = {}
        self.maps: list[TensorMap] = []
        self.variable_types: dict[int, str] = {}
        self.array_sizes: dict[int, int] = {}
        self.shared_bytes = pool_bytes
        self.static_regions: list[Region] = []  # shared buffers outside the dynamic pool
        self.has_pool = False
        self.limits: dict[str, int] = {}  # that the kernel puts on its registers, by attribute
        self.labels: list[str] = []  # the open profiler ranges

    def read(self, func: Any) -> Block:
        for param in func.params:
            self._parameter(param)
        return self.block(func.body)

    def _parameter(self, param: Any) -> None:
        name, kind = str(param.name), type(param.ty).__name__
        if type(getattr(param.ty, "element_type", None)).__name__ == "TensorMapType":
            self.values[param] = self._given_map(name)
        elif kind == "BufferType":
            self.buffers[param] = InMemory("global", self._tensor(name, self._shape(param)))
        elif kind == "PointerType":
            array = self.launch.arrays.get(name)
            dtype = "uint8" if array is None else str(np.asarray(array).dtype)
            self.values[param] = self._tensor(name, Tensor((), dtype))
        elif (value := self.launch.scalars.get(name)) is not None and is_float(dtype_of(param)):
            self.values[param] = constant(value, dtype_of(param))
        elif isinstance(value, int):
            require_in_range(name, value, dtype_of(param))
            self.values[param] = value

    def _shape(self, buffer: Any) -> Tensor:
        """A buffer's shape, or () if it is left open. A given shape binds its symbols."""
        if given := self.launch.tensors.get(str(buffer.name)):
            for dim, size in zip(buffer.shape, given.shape, strict=False):
                if type(dim).__name__ == "Var":
                    self.values[dim] = size
        for dim in buffer.shape:
            if type(dim).__name__ == "Var" and dim.name in self.launch.scalars:
                self.values[dim] = int(self.launch.scalars[dim.name])
        dims = [self.expr(dim) for dim in buffer.shape]
        known = tuple(dim for dim in dims if isinstance(dim, int))
        return Tensor(known if len(known) == len(dims) else (), str(buffer.dtype))

    def _tensor(self, name: str, declared: Tensor) -> int:
        self.tensors.setdefault(name, self.launch.tensors.get(name, declared))
        return list(self.tensors).index(name) + 1 << TENSOR_SHIFT

    def _given_map(self, name: str) -> Expr:
        tensor_map = self.launch.tensor_maps.get(name)
        if tensor_map is None:
            return Missing(f"the tensor map {name!r}. Describe it in Launch(tensor_maps=...)")
        self._tensor(tensor_map.tensor, Tensor((), tensor_map.dtype))
        self.maps.append(tensor_map)
        return PARAMETER_MAPS[len(self.maps) - 1]

    def maps_in_memory(self) -> dict[int, TensorMap]:
        """By their addresses. They follow the other maps, whose numbers are fixed by now."""
        found = {}
        for (holder, offset), described in self.launch.maps_in_memory.items():
            if holder not in self.tensors:
                raise unknown("tensor in Launch.maps_in_memory:", holder, self.tensors)
            self._tensor(described.tensor, Tensor((), described.dtype))
            found[self._tensor(holder, self.tensors[holder]) + offset] = described
        self.maps += dict.fromkeys(each for each in found.values() if each.has_elements)
        return found

    def constant(self, node: Any, what: str) -> int:
        value = self.expr(node)
        if not isinstance(value, int):
            raise InputError(f"{what} depends on {intrinsics.why_unknown(value, self.out)}.")
        return value

    def block(self, node: Any) -> Block:
        with self.nested() as statements:
            if node is not None:
                self.statement(node)
        return tuple(statements)

    def call(self, node: Any) -> Expr:
        name = str(node.op.name).removeprefix("tirx.").removeprefix("prim.")
        if name.startswith("ptx."):
            ptx.read_call(self, name.removeprefix("ptx."), list(node.args))
            return 0
        return intrinsics.decode(self, name, node)

    def statement(self, node: Any) -> None:
        match kind := type(node).__name__:
            case "SeqStmt":
                for child in node.seq:
                    self.statement(child)
            case "AttrStmt":
                self._attribute(node)
            case "AllocBuffer":
                self._allocate(node.buffer)
            case "DeclBuffer":
                self._declare(node.buffer, node.data)
            case "Bind":
                self._bind(node)
            case "BufferStore":
                self.store(node.buffer, node.indices[0], lambda: self.expr(node.value))
            case "Evaluate":
                self.expr(node.value)
            case "IfThenElse":
                condition = self.expr(node.condition)
                branches = self.block(node.then_case), self.block(node.else_case)
                self.emit(If(self.site, condition, *branches))
            case "For":
                self._for(node)
            case "While":
                self._while(node)
            case "Break" | "Continue" | "Return":
                intrinsics.jump(self, kind.lower())
            case "AssertStmt":
                pass  # only host code has these, and they change no value
            case _:
                raise self.refuse(f"a {kind} statement")

    def _bind(self, node: Any) -> None:
        """A binding is not numbered, so a load in it gets a site here, on the binding's line."""
        before = len(self.out)
        self.values[node.var] = self.keep(self.expr(node.value))
        for position, s in enumerate(self.out[before:], before):
            if isinstance(s, Op) and (place := site_of(node)).file:
                site = max(self.sites, default=0) + 1
                self.sites[site] = replace(place, label=self.labels[-1] if self.labels else "")
                self.out[position] = replace(s, site=site)

    def _attribute(self, node: Any) -> None:
        outer = self.site
        if node.attr_key == SITE_ATTRIBUTE:
            self.site = int(node.value)
            place = self.sites[self.site]
            if not place.file and outer >= 0:  # library code: blame the line around it
                place = self.sites[outer]
            self.sites[self.site] = replace(place, label=self.labels[-1] if self.labels else "")
        elif node.attr_key in (MAX_REGISTERS, MIN_CTAS):
            self.limits[str(node.attr_key)] = int(node.value)
        elif node.attr_key == "thread_extent":
            tag = str(node.node.thread_tag)
            self.extents[tag] = self.constant(node.value, f"The extent of {tag}")
            self.values[node.node.var] = self._launch_index(tag, node)
        self.statement(node.body)
        self.site = outer

    def _launch_index(self, tag: str, node: Any) -> Expr:
        family, _, axis_name = tag.partition(".")
        axis = "xyz".index(axis_name)
        if family == "blockIdx":
            return Apply("block", (axis,))
        inner = node.body  # the other axes may be declared further in
        while type(inner).__name__ == "AttrStmt" and inner.attr_key == "thread_extent":
            self.extents[str(inner.node.thread_tag)] = self.constant(inner.value, "The launch")
            inner = inner.body
        sizes = self.dims(family)
        linear = Apply("thread" if family == "threadIdx" else "rank")
        index = apply("floordiv", linear, math.prod(sizes[:axis]))
        return index if math.prod(sizes[axis + 1 :]) == 1 else apply("mod", index, sizes[axis])

    def dims(self, family: str) -> tuple[int, int, int]:
        x, y, z = (self.extents.get(f"{family}.{axis}", 1) for axis in "xyz")
        return x, y, z

    def _allocate(self, buffer: Any) -> None:
        scope, dtype = str(buffer.ty.storage_scope), str(buffer.dtype)
        count = math.prod(self.constant(dim, "A buffer's size") for dim in buffer.shape)
        size = count * bits_of(dtype) * lanes_of(dtype) // 8
        if scope == "local":
            var = self.new_variable()
            self.buffers[buffer] = InRegisters(var, dtype)
            self.variable_types[var] = dtype
            if count > 1:
                self.array_sizes[var] = count
        elif scope == "shared.dyn" and not self.has_pool:
            self.has_pool = True
            self.buffers[buffer] = InMemory("shared", _OWN_SHARED_MEMORY)
        elif scope.startswith("shared"):
            offset = self.shared_bytes + -self.shared_bytes % int(buffer.data_alignment)
            self.shared_bytes = offset + size
            slots = count if dtype == "uint64" else 1
            self.static_regions.append(Region(str(buffer.name), offset, size, slots, dtype))
            self.buffers[buffer] = InMemory("shared", apply("add", _OWN_SHARED_MEMORY, offset))
        else:
            raise self.refuse(f"a buffer in {scope!r} memory")

    def _declare(self, buffer: Any, pointer: Any) -> None:
        scope = str(buffer.ty.storage_scope)
        if pointer is None or scope == "tmem":
            return  # TMEM is only reached through instructions, which carry its address
        if type(pointer).__name__ == "Call" and pointer.op.name == "tirx.buffer_data":
            self.buffers[buffer] = self.buffers[pointer.args[0]]
        elif scope == "local":
            raise self.refuse("a view of registers through a pointer")
        else:
            space = "shared" if scope.startswith("shared") else "global"
            self.buffers[buffer] = InMemory(space, self.keep(self.expr(pointer)))

    def _for(self, node: Any) -> None:
        start = self.expr(node.min)
        stop = apply("add", start, self.expr(node.extent))
        step = 1 if node.step is None else self.expr(node.step)
        var = self.new_variable()
        self.values[node.loop_var] = Ref(var)
        asked = node.kind == tirx.ForKind.UNROLLED or "pragma_unroll" in node.annotations
        unroll = True if asked else None
        if "disable_unroll" in node.annotations:
            unroll = False
        self.emit(For(self.site, var, start, stop, step, self.block(node.body), unroll))

    def _while(self, node: Any) -> None:
        with self.nested() as head:
            condition = self.expr(node.condition)
        self.emit(While(self.site, tuple(head), condition, self.block(node.body)))
