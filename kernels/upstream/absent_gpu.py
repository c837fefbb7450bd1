"""torch with a GPU that is not there, so that code which prepares a launch runs anywhere.

A small tensor is really computed, on the CPU: that gives lengths and indices. A large one, and
whatever is computed from it, has a shape and an address but no values.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from warpsight.sim.gpu import GpuFile

MAX_FLOATS, MAX_INTEGERS = 1 << 22, 1 << 24  # in a tensor that has values
_SLOW = ("mm", "bmm", "addmm", "baddbmm", "convolution")
_FAKE_SHIFT = 48  # made-up addresses lie above all real ones


class ValuesNeeded(Exception):
    """The code asks for a value of a tensor that has none."""


class Heap:
    """Which tensors have values, and an address for each."""

    def __init__(self) -> None:
        self.owners: dict[int, tuple[int, torch.Tensor]] = {}  # by storage: its address, a view
        self.unwritten: dict[int, torch.Tensor] = {}  # by storage: real memory with no values

    def address(self, tensor: torch.Tensor) -> int:
        storage = tensor.untyped_storage()
        if storage._cdata not in self.owners:
            self.owners[storage._cdata] = len(self.owners) + 1 << _FAKE_SHIFT, tensor
        return self.owners[storage._cdata][0] + tensor.storage_offset() * tensor.element_size()

    def has_values(self, tensor: torch.Tensor) -> bool:
        return not tensor.is_meta and tensor.untyped_storage()._cdata not in self.unwritten

    def forget(self, tensor: torch.Tensor) -> None:
        if not tensor.is_meta:
            self.unwritten[tensor.untyped_storage()._cdata] = tensor


class _Generator(torch.Generator):
    def __new__(cls, device: object = None) -> Any:
        return super().__new__(cls)

    def __init__(self, device: object = None) -> None:
        """Always the CPU's."""


def _is_cuda(value: object) -> bool:
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class _Devices(TorchFunctionMode):
    """Every tensor says that it is on the GPU, and none goes there."""

    def __init__(self, heap: Heap) -> None:
        super().__init__()
        self.answers = {
            torch.Tensor.data_ptr: heap.address,
            torch.Tensor.device.__get__: lambda _: torch.device("cuda", 0),
            torch.Tensor.is_cuda.__get__: lambda _: True,
            torch.Tensor.get_device: lambda _: 0,
            torch.Tensor.record_stream: lambda _: None,
            **dict.fromkeys(
                (torch.Tensor.cuda, torch.Tensor.cpu, torch.Tensor.pin_memory), lambda own: own
            ),
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in self.answers:
            return self.answers[func](args[0])
        if func is torch.device:
            return func(*args, **kwargs or {})
        kwargs = {key: value for key, value in (kwargs or {}).items() if key != "pin_memory"}
        here = args[0].device if args and isinstance(args[0], torch.Tensor) else "cpu"
        if "device" in kwargs and str(kwargs["device"]) not in ("meta", "None"):
            kwargs["device"] = here
        return func(*(here if _is_cuda(arg) else arg for arg in args), **kwargs)


class _Shapes(TorchDispatchMode):
    """Does an operation if its inputs have values and its result is small. Else gives its shape."""

    def __init__(self, heap: Heap) -> None:
        super().__init__()
        self.heap = heap

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        inputs = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if op.is_view:
            return op(*args, **kwargs)
        if op._schema.is_mutable:
            return self._in_place(op, args, kwargs, inputs)
        known = name not in _SLOW and all(map(self.heap.has_values, inputs))
        if name == "_local_scalar_dense" and not known and inputs[0].is_floating_point():
            return 1.0  # a scale; no float steers a kernel
        if known and inputs and math.prod(t.numel() for t in inputs) <= MAX_INTEGERS:
            shapes = None if "new_" not in name else _shapes_only(op, args, kwargs)
        else:
            shapes = _shapes_only(op, args, kwargs)
        if not known and shapes is None:
            raise ValuesNeeded(name)
        if not known or any(map(_is_large, tree_leaves(shapes))):
            return shapes
        result = op(*args, **kwargs)
        if "empty" in name:
            self.heap.forget(result.zero_())
        return result

    def _in_place(self, op: Any, args: Any, kwargs: Any, inputs: list[torch.Tensor]) -> Any:
        target = kwargs.get("out", inputs[0])
        if target.is_meta:
            return target
        if all(self.heap.has_values(other) for other in inputs if other is not target):
            self.heap.unwritten.pop(target.untyped_storage()._cdata, None)
            return op(*args, **kwargs)
        self.heap.forget(target)
        return target


def _shapes_only(op: Any, args: Any, kwargs: Any) -> Any:
    """An operation's result with no values, or None if its shape depends on them."""
    args, kwargs = tree_map_only(torch.Tensor, lambda t: t.to("meta"), (args, kwargs))
    if "device" in kwargs:
        kwargs["device"] = torch.device("meta")
    try:
        return op(*args, **kwargs)
    except (NotImplementedError, RuntimeError):
        return None


def _is_large(tensor: object) -> bool:
    if not isinstance(tensor, torch.Tensor):
        return False
    return tensor.numel() > (MAX_FLOATS if tensor.is_floating_point() else MAX_INTEGERS)


@contextmanager
def absent_gpu(gpu: GpuFile) -> Iterator[Heap]:
    major, minor = divmod(int(gpu.arch[3:-1]), 10)
    card = SimpleNamespace(
        name=f"NVIDIA {gpu.name}",
        major=major,
        minor=minor,
        multi_processor_count=gpu.whole("sm_count"),
        L2_cache_size=gpu.whole("l2_size"),
        shared_memory_per_multiprocessor=gpu.whole("shared_size"),
        shared_memory_per_block_optin=gpu.whole("shared_size") - gpu.whole("shared_reserved"),
        max_threads_per_multi_processor=32 * gpu.whole("sm_warps"),
    )
    stream = mock.MagicMock(cuda_stream=0)
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (major, minor),
        "get_device_name": card.name,
        "get_device_properties": card,
        "is_current_stream_capturing": False,
        **dict.fromkeys(("synchronize", "set_device", "empty_cache", "manual_seed_all")),
        **dict.fromkeys(("current_stream", "Stream", "stream", "device", "Event"), stream),
    }
    heap = Heap()
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, return_value=answer))
        stack.enter_context(mock.patch.object(torch, "Generator", _Generator))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        torch.manual_seed(0)
        with _Devices(heap), _Shapes(heap):
            yield heap
