"""How a kernel's test is made to run with no GPU library."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torch import Tensor

Data = dict[str, Any]  # a test's tensors, or its configuration
TOLERANCE = 0.01
OUR_TOLERANCE = f"The tolerance is ours: a relative error of {TOLERANCE:.0%}."


class Reference(NamedTuple):
    """With no argument, the test runs as it is."""

    is_ours: bool = False  # whether the formula that decides is ours, or the package's own
    library: Mapping[str, Any] = {}  # stand-ins for a library's functions, by their names
    # Stand-ins for functions of the test. Each first gets that function's module, unchanged.
    test: Mapping[str, Callable[..., Any]] = {}
    imports: tuple[str, ...] = ()  # modules with such functions, which the test imports late
    resized: Mapping[str, Any] = {}  # where the smallest takes too long, or computes nothing
    config: str = ""  # one of the benchmark's, where listing those of the test takes minutes
    remark: str = ""


def skip(*_: Any, **__: Any) -> None:
    """For a step that concerns only the library."""


def later(function: Callable[..., None]) -> Callable[..., Callable[[], None]]:
    """A test often compiles its reference first, and launches it afterwards."""
    return lambda *args: lambda: function(*args)


def assert_near(actual: Tensor, expected: Tensor, name: str) -> None:
    error = float((actual.double() - expected.double()).norm() / expected.double().norm())
    assert error < TOLERANCE, f"{name} has a relative error of {error:.2g}"


def _own_outputs(_: Any, data: Data) -> None:
    own = [key for key in data if key.startswith("tirx")]
    data.update({key.replace("tirx", "source", 1): data[key] for key in own})


def _with_formula(module: Any, *args: Any, **options: Any) -> None:
    module.validate_outputs(*args, **options | {"with_oracle": True})


# Some tests hold the kernel against cuDNN's, and both against a formula in torch. The kernel's own
# outputs then take the place of cuDNN's, which leaves the formula.
FORMULA_ONLY = Reference(
    test={
        "compile_reference": later(_own_outputs),
        "_compile_reference": later(_own_outputs),
        "validate_outputs": _with_formula,
    }
)
