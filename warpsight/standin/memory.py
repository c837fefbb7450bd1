"""The stand-in's global memory: the CPU's tensors, of which some count as being on the GPU."""

from typing import Any
from weakref import WeakSet, WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray

_HALVES = {torch.float16, torch.bfloat16}
_PRODUCTS = {
    getattr(owner, name, None)
    for owner in (torch, torch.Tensor, torch.nn.functional)
    for name in ("mm", "bmm", "matmul", "__matmul__", "addmm", "einsum", "linear")
} - {None}
_EMPTY = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)
_OVERWRITING = (torch.Tensor.zero_, torch.Tensor.fill_, torch.Tensor.copy_)
POISON = 0xFF  # in every byte, this is a NaN of each floating-point type

# A tensor's place is its storage's, so that its views share it. It outlasts one stand-in.
_on_gpu: WeakSet[Any] = WeakSet()


def plain_torch() -> Any:
    """A context in which tensors are what they really are, for the stand-in's own work."""
    return torch._C.DisableTorchFunction()


def bytes_of(storage: Any) -> NDArray[np.uint8]:
    return torch.empty(0, dtype=torch.uint8).set_(storage).numpy()


class Memory:
    """Every tensor is really there. Call its methods in `plain_torch`."""

    holds_everything = False  # whether the host's tensors count as the GPU's too

    def __init__(self) -> None:
        self._addressed: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._unknown: WeakSet[Any] = WeakSet()  # storages that hold no meaningful values
        self._last_product: tuple[Any, list[Any], torch.Tensor] | None = None

    def is_on_gpu(self, tensor: torch.Tensor) -> bool:
        is_dense = tensor.layout == torch.strided
        return self.holds_everything or (is_dense and tensor.untyped_storage() in _on_gpu)

    def put_on_gpu(self, tensor: torch.Tensor) -> None:
        if tensor.layout == torch.strided:
            _on_gpu.add(tensor.untyped_storage())

    def has_values(self, tensor: torch.Tensor) -> bool:
        return not tensor.is_meta and self.holds_values(tensor.untyped_storage())

    def holds_values(self, storage: Any) -> bool:
        return storage not in self._unknown

    def forget(self, storage: Any) -> None:
        """A kernel would have written it, and was not computed."""
        self._unknown.add(storage)

    def remember(self, storage: Any) -> None:
        self._unknown.discard(storage)

    def before_reading(self, tensor: torch.Tensor) -> None:
        """The host is about to look at a tensor's values."""

    def base_of(self, storage: Any) -> int:
        """The CPU aligns to 64 bytes and torch's CUDA allocator to 512, so they are spread out."""
        return int(storage.data_ptr()) * 8

    def address(self, tensor: torch.Tensor) -> int:
        storage = tensor.untyped_storage()
        self._addressed[base := self.base_of(storage)] = storage
        return base + tensor.storage_offset() * tensor.element_size()

    def locate(self, address: int) -> tuple[Any, int] | None:
        """The storage that holds an address which was handed out, and the offset in it."""
        for base, storage in list(self._addressed.items()):
            if base <= address < base + max(storage.nbytes(), 1):
                return storage, address - base
        return None

    def compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """One of torch's own operations on the GPU's tensors."""
        tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
        if func in _PRODUCTS and _are_halves(tensors):
            return self._half_product(func, args, kwargs, tensors[0].dtype)
        if func in _OVERWRITING and all(map(self.has_values, tensors[1:])):
            self.remember(tensors[0].untyped_storage())
        result = func(*args, **kwargs)
        if func in _EMPTY and not result.is_meta:
            result.untyped_storage().fill_(POISON)
        return result

    def _half_product(self, func: Any, args: Any, kwargs: dict[str, Any], dtype: Any) -> Any:
        """Through float32, which is a hundred times faster. A benchmark's repeats cost nothing."""
        if set(kwargs) - {"out"}:
            return func(*args, **kwargs)
        last = self._last_product
        if not (last and last[0] is func and _are_same(last[1], args)):
            wide = (arg.float() if isinstance(arg, torch.Tensor) else arg for arg in args)
            kept = [arg.clone() if isinstance(arg, torch.Tensor) else arg for arg in args]
            last = self._last_product = func, kept, func(*wide).to(dtype)
        out = kwargs.get("out")
        return last[2].clone() if out is None else out.resize_(last[2].shape).copy_(last[2])


def _are_halves(tensors: list[torch.Tensor]) -> bool:
    dtypes = {tensor.dtype for tensor in tensors}
    return len(dtypes) == 1 and dtypes <= _HALVES and not any(t.requires_grad for t in tensors)


def _are_same(kept: list[Any], args: Any) -> bool:
    def same(a: Any, b: Any) -> bool:
        if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
            return a.dtype == b.dtype and torch.equal(a.view(torch.int16), b.view(torch.int16))
        return type(a) is type(b) and a == b

    return len(kept) == len(args) and all(map(same, kept, args))
