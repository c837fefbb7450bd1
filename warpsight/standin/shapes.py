"""Memory for code that only has to reach its launches, which it then does at any size.

A small tensor is really computed, on the CPU: that gives lengths and indices. A large one, and
whatever is computed from it, has a shape and an address but no values.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple
from weakref import WeakSet

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from warpsight.standin.memory import Memory

_FAKE_SHIFT = 48  # made-up addresses lie above all real ones


class Effort(NamedTuple):
    """Which tensors get values."""

    max_floats: int
    max_integers: int
    skipped: tuple[str, ...]  # the operations that are never computed


QUICK = Effort(1 << 22, 1 << 24, ("mm", "bmm", "addmm", "baddbmm", "convolution"))
THOROUGH = Effort(1 << 26, 1 << 26, ())  # for a kernel that the quick way leaves without a time


class ValuesNeeded(Exception):
    """The code asks for a value of a tensor that has none."""


class ShapesOnly(Memory):
    """`on_missing` is called before the host reads a tensor that has no values."""

    max_drawn = 0  # uniform random numbers, and masks, have values up to this size too

    def __init__(
        self, on_missing: Callable[[], None], holds_everything: bool, effort: Effort
    ) -> None:
        super().__init__()
        self.on_missing, self.holds_everything = on_missing, holds_everything
        self._bases: dict[Any, int] = {}  # by storage
        self.effort = effort
        self.unwritten: WeakSet[Any] = WeakSet()  # storages as `torch.empty` made them

    def forget(self, storage: Any) -> None:
        super().forget(storage)
        self.unwritten.discard(storage)

    def can_compute_on(self, storage: Any) -> bool:
        """Whether it holds all that it would hold on a card."""
        is_known = self.holds_values(storage) or storage in self.unwritten
        return storage.device.type != "meta" and is_known

    def base_of(self, storage: Any) -> int:
        return self._bases.setdefault(storage, len(self._bases) + 1 << _FAKE_SHIFT)

    def before_reading(self, tensor: torch.Tensor) -> None:
        if not self.has_values(tensor):
            self.on_missing()

    def compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        try:
            with _Shapes(self):
                return func(*args, **kwargs)
        except ValuesNeeded:
            self.on_missing()
            raise


def seeded_shapes(
    stack: ExitStack,
    on_missing: Callable[[], None],
    holds_everything: bool = False,
    effort: Effort = QUICK,
) -> ShapesOnly:
    """With a fixed seed while `stack` lasts, so that every build draws the same indices."""
    stack.enter_context(torch.random.fork_rng(devices=[]))
    torch.manual_seed(0)
    return ShapesOnly(on_missing, holds_everything, effort)


class _Shapes(TorchDispatchMode):
    """Does an operation if its inputs have values and its result is small. Else gives its shape."""

    def __init__(self, memory: ShapesOnly) -> None:
        super().__init__()
        self.memory, self.effort = memory, memory.effort

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        inputs = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if op.is_view:
            return op(*args, **kwargs)
        if op._schema.is_mutable:
            return self._in_place(op, args, kwargs, inputs)
        known = name not in self.effort.skipped and all(map(self.memory.has_values, inputs))
        if name == "_local_scalar_dense" and not known and inputs[0].is_floating_point():
            return 1.0  # a scale; no float steers a kernel
        if known and inputs and math.prod(t.numel() for t in inputs) <= QUICK.max_integers:
            shapes = None if "new_" not in name else _shapes_only(op, args, kwargs)
        else:
            shapes = _shapes_only(op, args, kwargs)
        if not known and shapes is None:
            raise ValuesNeeded(name)
        if not known or any(self._is_large(result, name) for result in tree_leaves(shapes)):
            return shapes
        result = op(*args, **kwargs)
        if "empty" in name:
            self.memory.forget(result.zero_().untyped_storage())
            self.memory.unwritten.add(result.untyped_storage())
        return result

    def _is_large(self, tensor: object, made_by: str) -> bool:
        if not isinstance(tensor, torch.Tensor):
            return False
        limit = self.effort.max_floats if tensor.is_floating_point() else self.effort.max_integers
        if made_by == "rand" or tensor.dtype == torch.bool:
            limit = max(limit, self.memory.max_drawn)
        return tensor.numel() > limit

    def _in_place(self, op: Any, args: Any, kwargs: Any, inputs: list[torch.Tensor]) -> Any:
        target = kwargs.get("out", inputs[0])
        if target.is_meta:
            return target
        if all(self.memory.has_values(other) for other in inputs if other is not target):
            self.memory.remember(target.untyped_storage())
            return op(*args, **kwargs)
        self.memory.forget(target.untyped_storage())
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
