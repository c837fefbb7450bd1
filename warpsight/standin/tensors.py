"""Making "cuda" tensors out of the CPU's: every call of torch passes through here."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device
from torch.utils._pytree import tree_leaves

from warpsight.standin.clock import Clock
from warpsight.standin.memory import Memory

CUDA = torch.device("cuda", 0)
_ANSWERS_ON_GPU = {
    Tensor.device.__get__: CUDA,
    Tensor.is_cuda.__get__: True,
    Tensor.is_cpu.__get__: False,
    Tensor.get_device: 0,
    Tensor.record_stream: None,
}
# These bring a tensor's values to the host.
_READING_METHODS = """
    item tolist numpy equal allclose
    __array__ __bool__ __int__ __float__ __index__ __repr__ __format__ __contains__
"""
_READS = {torch.equal, torch.allclose, *(getattr(Tensor, n) for n in _READING_METHODS.split())}


def _is_device(value: object) -> bool:
    return isinstance(value, str | torch.device) or type(value) is int


def _is_cuda(device: Any) -> bool:
    return type(device) is int or str(device).startswith("cuda")


def _tensors_in(*values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


class _Devices(TorchFunctionMode):
    """A result is on the GPU if it was asked for there, or if one of its inputs is."""

    def __init__(self, memory: Memory, clock: Clock, in_charge: Callable[[], bool]) -> None:
        super().__init__()
        self.memory, self.clock, self.in_charge = memory, clock, in_charge

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, memory = dict(kwargs or {}), self.memory
        if func is torch.device or not self.in_charge():
            return func(*args, **kwargs)
        if func in _ANSWERS_ON_GPU and memory.is_on_gpu(args[0]):
            return _ANSWERS_ON_GPU[func]
        if func is Tensor.data_ptr:
            return memory.address(args[0])
        if func is Tensor.pin_memory:
            return args[0]
        if func in (Tensor.cuda, Tensor.cpu):
            return self._moved(args[0], func is Tensor.cuda)
        if func is Tensor.to:
            return self._to(*args, **kwargs)
        if func in _READS:
            for tensor in _tensors_in(args):
                memory.before_reading(tensor)
        kwargs.pop("pin_memory", None)
        return self._call(func, args, kwargs)

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        memory, inputs, device = self.memory, _tensors_in(args, kwargs), kwargs.get("device")
        if device is None and func in default_device._device_constructors():
            device = default_device.CURRENT_DEVICE
        if device is None:
            on_gpu = any(map(memory.is_on_gpu, inputs))
        elif str(device) == "meta":
            return func(*args, **kwargs)
        else:
            on_gpu = _is_cuda(device)
            kwargs["device"] = args[0].device if args and isinstance(args[0], Tensor) else "cpu"
        if not (on_gpu or memory.holds_everything):
            return func(*args, **kwargs)

        versions = _versions(inputs)
        result = memory.compute(func, args, kwargs)
        if func in (torch.as_tensor, torch.asarray) and not any(map(memory.is_on_gpu, inputs)):
            result = result.clone()  # it would share the host's memory
        given = {t.untyped_storage() for t in inputs if t.layout == torch.strided}
        outputs = (t for t in _tensors_in(result) if t.layout == torch.strided)
        new = [t for t in outputs if t.untyped_storage() not in given]
        for tensor in new:
            memory.put_on_gpu(tensor)
        if (new and "empty" not in func.__name__) or versions != _versions(inputs):
            self.clock.add_torch_call()
        return result

    def _to(self, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        device = kwargs.pop("device", None)
        if args and _is_device(args[0]):
            device, *args = args  # type: ignore[assignment]
            args = args[1:] if args and args[0] is None else args  # no dtype either
        elif args and isinstance(args[0], Tensor):
            device = CUDA if self.memory.is_on_gpu(args[0]) else "cpu"
            args = (args[0].dtype, *args[1:])
        if str(device) == "meta":
            return tensor.to(device, *args, **kwargs)
        if device is not None:
            tensor = self._moved(tensor, _is_cuda(device))
        if not args or isinstance(args[0], bool):
            args = (kwargs.pop("dtype", None) or tensor.dtype, *args)
        return self._call(Tensor.to, (tensor, *args), kwargs)

    def _moved(self, tensor: Tensor, to_gpu: bool) -> Tensor:
        if self.memory.holds_everything or self.memory.is_on_gpu(tensor) == to_gpu:
            return tensor
        self.memory.before_reading(tensor)
        copy = tensor.clone()
        if to_gpu:
            self.memory.put_on_gpu(copy)
        self.clock.add_torch_call()
        return copy


def _versions(tensors: list[Tensor]) -> list[int]:
    """These change when a tensor is written in place."""
    return [tensor._version for tensor in tensors if not tensor.is_inference()]


@contextmanager
def cuda_tensors(memory: Memory, clock: Clock, in_charge: Callable[[], bool]) -> Iterator[None]:
    start = threading.Thread.start

    def start_with_mode(thread: Any) -> None:
        """torch keeps its modes for each thread."""
        run = thread.run

        def run_with_mode() -> None:
            with _Devices(memory, clock, in_charge):
                run()

        thread.run = run_with_mode
        start(thread)

    backward = BackwardCFunction.apply

    def backward_with_mode(context: Any, *gradients: Any) -> Any:
        """A user's own backward pass may launch kernels, and torch runs it with no modes."""
        for tensor in _tensors_in(gradients):
            memory.put_on_gpu(tensor)
        with _Devices(memory, clock, in_charge):
            return backward(context, *gradients)

    with (
        mock.patch.object(BackwardCFunction, "apply", backward_with_mode),
        mock.patch.object(threading.Thread, "start", start_with_mode),
        _Devices(memory, clock, in_charge),
    ):
        yield
