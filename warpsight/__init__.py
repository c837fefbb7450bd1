"""See what a GPU does while it runs a TIRx kernel, and why it waits.

What this module exports is the public interface. Everything in its subpackages may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from warpsight.api import check, compare, load, simulate, verify, virtual_gpu
    from warpsight.sim.errors import InputError, KernelError
    from warpsight.sim.launch import Launch, Tensor, TensorMap
    from warpsight.sim.run import Run

__all__ = [
    "InputError",
    "KernelError",
    "Launch",
    "Run",
    "Tensor",
    "TensorMap",
    "check",
    "compare",
    "load",
    "simulate",
    "verify",
    "virtual_gpu",
]


def __getattr__(name: str) -> object:
    """Load on first use: a build needs no model, and a command must first catch Ctrl-C."""
    if name in __all__:
        for home in ("sim.errors", "sim.launch", "api"):
            if hasattr(module := import_module(f"warpsight.{home}"), name):
                return getattr(module, name)
    if name in ("load_ipython_extension", "unload_ipython_extension"):
        return getattr(import_module("warpsight.notebook"), name)
    raise AttributeError(f"module 'warpsight' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
