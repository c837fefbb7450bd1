"""Tables of what to do for each operation. The hardware has one, and each prepass its own."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from warpsight.sim.ir.ops import Op

Function = TypeVar("Function", bound=Callable[..., Any])


class Handler(NamedTuple):
    function: Callable[..., Any]
    operands: tuple[str, ...]


class Handlers(dict[type, Handler]):
    """A handler takes the warp, and then those of the operation's operands that it names."""

    def of(self, *kinds: type) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            _, *names = inspect.signature(function).parameters
            for kind in kinds:
                if issubclass(kind, Op) and (stray := set(names) - set(kind.__struct_fields__)):
                    raise TypeError(f"{kind.__name__} has no operand {min(stray)!r}.")
                self[kind] = Handler(function, tuple(names))
            return function

        return register

    def describe(self, function: object, args: tuple[Any, ...]) -> tuple[type, dict[str, Any]]:
        """The operation that a call is for, and its operands by name."""
        kind, handler = next(item for item in self.items() if item[1].function is function)
        return kind, dict(zip(handler.operands, args, strict=True))
