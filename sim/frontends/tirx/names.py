"""Names for the buffers and barriers in shared memory, which the IR mostly loses."""

import inspect
import linecache
import math
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any
from unittest import mock

import tvm
import tvm_ffi
from tvm import tirx
from tvm.backend.cuda.lang.alloc_pool import SMEMPool
from tvm.script.parser.core.parser import Parser

from warpsight.sim.dtypes import bits_of
from warpsight.sim.frontends.tirx.lines import quick_lines
from warpsight.sim.frontends.tirx.sites import is_library, site_of
from warpsight.sim.ir.program import Region

_DEEPEST = 3  # attributes to follow, as in scheduler.ring.full.buf


@contextmanager
def watching_allocations() -> Iterator[dict[Any, str]]:
    """While a kernel is built, learn which of its Python variables hold each pool buffer."""
    names: dict[Any, str] = {}
    scopes: dict[int, FrameType | dict[str, Any]] = {}
    allocate = SMEMPool.alloc

    def spy(*args: Any, **kwargs: Any) -> Any:
        frames = [frame for frame, _ in traceback.walk_stack(None)]
        owners = (frame.f_locals.get("self") for frame in frames)
        if parser := next((owner for owner in owners if isinstance(owner, Parser)), None):
            scopes[id(parser)] = _watch_table(parser, scopes)
        else:  # a frame that we hold keeps its locals after it returns
            scopes.update({id(f): f for f in reversed(frames) if _is_kernel_code(f)})
        return allocate(*args, **kwargs)

    with mock.patch.object(SMEMPool, "alloc", spy), quick_lines():
        yield names
    for scope in scopes.values():
        variables = scope if isinstance(scope, dict) else scope.f_locals
        found = [pair for name, value in variables.items() for pair in _buffers_in(name, value)]
        # Of several names for one buffer, take the first. A frame does not keep that order, but
        # an alias tends to be longer.
        for path, buffer in found if scope is variables else sorted(found, key=lambda f: len(f[0])):
            names.setdefault(buffer, path)


def _is_kernel_code(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return frame.f_code.co_name != "<module>" and not is_library(file) and file != __file__


def _watch_table(parser: Any, scopes: dict[int, Any]) -> dict[str, Any]:
    """Every variable that a TVMScript parser binds from now on. It keeps them in its own table."""
    if id(parser) in scopes:
        return scopes[id(parser)]
    bound: dict[str, Any] = {}
    add = parser.var_table.add

    def spy(name: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        bound.setdefault(name, value)
        return add(name, value, *args, **kwargs)

    parser.var_table.add = spy
    return bound


def _buffers_in(path: str, value: Any, depth: int = _DEEPEST) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tirx.Var):
        yield re.sub(r"\._?buf(fer)?$", "", path).removeprefix("self."), value
    elif depth and isinstance(value, list | tuple):
        for index, item in enumerate(value[:8]):
            yield from _buffers_in(f"{path}{index}", item, depth - 1)
    elif depth and not isinstance(value, tvm_ffi.Object) and not inspect.ismodule(value):
        for attribute, item in list(getattr(value, "__dict__", {}).items()):
            yield from _buffers_in(f"{path}.{attribute}", item, depth - 1)


def pool_regions(func: Any, names: dict[Any, str]) -> tuple[list[Region], int]:
    """The buffers of an unlowered function's dynamic shared pool, and the pool's size."""
    regions: list[Region] = []
    sizes: list[int] = []

    def declared(node: Any) -> None:
        buffer = node.buffer
        if str(buffer.ty.storage_scope) != "shared.dyn":
            return
        numbers = [buffer.elem_offset, *buffer.shape]
        if not all(isinstance(number, tirx.IntImm) for number in numbers):
            return
        first, *shape = map(int, numbers)
        dtype = str(buffer.dtype)
        offset, size = (count * bits_of(dtype) // 8 for count in (first, math.prod(shape)))
        if isinstance(node, tirx.AllocBuffer):
            sizes.append(size)
        name = names.get(buffer) or str(buffer.name) or _name_in_source(node, func)
        slots = math.prod(shape) if dtype == "uint64" else shape[0] if len(shape) > 2 else 1
        if name and size:
            regions.append(Region(name, offset, size, slots, dtype))

    def attribute(node: Any) -> None:
        if node.attr_key == "tirx.dyn_smem_bytes":
            sizes.insert(0, int(node.value))

    visitors = [((tirx.DeclBuffer, tirx.AllocBuffer), declared), (tirx.AttrStmt, attribute)]
    tvm_ffi.structural_walk(func.body, visitors)
    return regions, max(sizes[:2], default=0)


def _name_in_source(declaration: Any, func: Any) -> str:
    """For a kernel built unwatched: the name that starts its first line, as in `full.init`."""
    statements = [declaration]

    def uses(statement: Any) -> Any:
        buffers: list[Any] = []
        tvm_ffi.structural_walk(statement, (tvm.ir.TensorLoad, lambda x: buffers.append(x.source)))
        if any(declaration.buffer.same_as(buffer) for buffer in buffers):
            statements.append(statement)
            return tvm_ffi.VisitInterrupt()
        return None

    if not site_of(declaration).file:
        tvm_ffi.structural_walk(func.body, (tirx.Evaluate, uses))
    site = site_of(statements[-1])
    start = re.match(r"\s*([\w.]+?)(\s*=|\.init\()", linecache.getline(site.file, site.line))
    return start[1] if start else ""
