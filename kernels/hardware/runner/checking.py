"""Fresh inputs, poisoned outputs, and the comparison with the reference."""

import runpy
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from warpsight.kernels import references
from warpsight.kernels.hardware.runner.faults import KernelFailure, Unfit

# The largest ‖out − ref‖ / ‖ref‖, by the coarsest type among the tensors: a few of its roundings.
# Other types get the default, which leaves room for TF32.
TOLERANCE = {"float16": 2e-3, "bfloat16": 1.5e-2, "float8_e4m3fn": 0.1, "float8_e5m2": 0.2}
DEFAULT_TOLERANCE = 1e-3
ELEMENT_SLACK = 10  # one element may be this much further off than the whole
INTEGER_POISON = 0x5A
FLOATS, INTEGERS, GIVEN = "normal random floats", "random integers of 0 or 1", "given arrays"


class Problem:
    """A configuration's tensors on the device, and what its outputs must be."""

    def __init__(
        self, specs: dict[str, Any], outputs: list[str], arrays: Mapping[str, Any], device: str
    ) -> None:
        self.tensors = {name: _allocate(name, spec, device) for name, spec in specs.items()}
        self.outputs = {name: self.tensors[name] for name in outputs}
        self.inputs = [t for name, t in self.tensors.items() if name not in self.outputs]
        self.tolerance = max(
            (TOLERANCE.get(spec["dtype"], DEFAULT_TOLERANCE) for spec in specs.values()), default=0
        )
        self._arrays = {name: _like(self.tensors[name], arrays[name]) for name in arrays}
        self.expected: dict[str, Any] = {}
        self.reference: Callable[..., Any] | None = None
        self.library: tuple[str, Callable[..., Any]] | None = None
        self.hard_inputs: dict[str, Callable[..., None]] = {}

    @classmethod
    def of_bundle(cls, folder: Path, manifest: dict[str, Any], device: str) -> "Problem":
        with np.load(folder / "arrays.npz") as arrays:
            problem = cls(manifest["run"]["tensors"], manifest["outputs"], arrays, device)
        stated = manifest["reference"]
        if stated and stated["name"]:
            function = getattr(references, stated["name"])
            library, call = references.LIBRARIES[function]
            problem.reference = partial(function, **stated["keywords"])
            problem.library = library, partial(call, **stated["keywords"])
            problem.hard_inputs = references.HARD_INPUTS.get(function, {})
        elif stated:
            problem.reference = _traced_reference(folder, device)
            problem.library = "torch reference", problem.reference
        return problem

    def filling(self, name: str) -> str:
        """What a tensor is filled with, in words."""
        if name in self._arrays:
            return GIVEN
        return FLOATS if self.tensors[name].is_floating_point() else INTEGERS

    def fillings(self) -> dict[str, list[str]]:
        """The tensors that a launch finds filled, by what they hold."""
        names: dict[str, list[str]] = {}
        for name in self.tensors:
            if name in self._arrays or name not in self.outputs:
                names.setdefault(self.filling(name), []).append(name)
        return names

    def draw(self, harden: Callable[..., None] | None = None) -> None:
        """Draw new inputs, and work out the answer before a kernel can overwrite them."""
        for name, tensor in self.tensors.items():
            if self.filling(name) == GIVEN:
                tensor.copy_(self._arrays[name])
            elif self.filling(name) == FLOATS:
                tensor.copy_(torch.randn(tensor.shape, device=tensor.device))
            else:  # small, in case the kernel uses them as indices
                tensor.copy_(torch.randint(2, tensor.shape, device=tensor.device))
        if harden:
            harden(*self.inputs)
        if self.reference is None:
            return
        try:
            answer = self.reference(*self.inputs)
        except (RuntimeError, TypeError, ValueError, AttributeError, IndexError) as error:
            cause = str(error).partition("\n")[0]
            raise Unfit(f"The reference failed: {cause}") from error
        answers = list(answer) if isinstance(answer, tuple | list) else [answer]
        given, needed = [a.numel() for a in answers], [o.numel() for o in self.outputs.values()]
        if given != needed:
            raise Unfit(f"The reference gives {given} elements, and the outputs hold {needed}.")
        # An answer may be a view of an input.
        self.expected = {name: a.clone() for name, a in zip(self.outputs, answers, strict=True)}

    def arrays_changed(self) -> bool:
        """Whether a given array has been written over, as a counter of tiles is."""
        return not all(torch.equal(self.tensors[n], array) for n, array in self._arrays.items())

    def restore_arrays(self) -> None:
        for name, array in self._arrays.items():
            self.tensors[name].copy_(array)

    def poison(self) -> None:
        for name, tensor in self.outputs.items():
            if name not in self._arrays:  # the kernel starts from those
                tensor.fill_(torch.nan if tensor.is_floating_point() else INTEGER_POISON)

    def check(self, occasion: str) -> float | None:
        """The outputs' relative error, or None with no reference. Raises KernelFailure if wrong."""
        if self.reference is None:
            return None
        worst = 0.0
        for name, output in self.outputs.items():
            error, fault = compare(
                output, self.expected[name].reshape(output.shape), self.tolerance
            )
            if fault:
                raise KernelFailure(
                    f"Wrong result {occasion}: {name} {fault}. No time is reported."
                )
            worst = max(worst, error)
        return worst


def differences(output: Any, expected: Any, tolerance: float) -> tuple[float, Any, Any]:
    """The relative error of the whole and of each element, and which elements are wrong."""
    if not output.is_floating_point():
        wrong = torch.atleast_1d(output != expected.to(output.dtype))
        return 0.0, wrong.float(), wrong
    got, want = torch.atleast_1d(output.float(), expected.float())
    same = (got == want) | (got.isnan() & want.isnan())  # infinities may be the right answer
    finite = want.nan_to_num(0, 0, 0)
    difference = (got - want).masked_fill_(same, 0)
    error = float(difference.norm() / finite.norm().clamp_min(1e-30))
    # Rounding errors grow with the size of an element's neighbours, even if it is near zero.
    squares = finite.square()
    scale = squares.mean(-1, keepdim=True).maximum(squares.mean()).sqrt() + finite.abs()
    each = difference.abs_() / scale.clamp_min_(1e-38)
    return error, each, ~(each <= ELEMENT_SLACK * tolerance)


def compare(output: Any, expected: Any, tolerance: float) -> tuple[float, str | None]:
    """The relative error, and what is wrong if anything is."""
    error, _, wrong = differences(output, expected, tolerance)
    got, want = torch.atleast_1d(output.float() if output.is_floating_point() else output, expected)
    if count := int(wrong.sum()):
        first = tuple(map(int, np.unravel_index(int(wrong.flatten().byte().argmax()), got.shape)))
        poisoned = int((got.isnan() & wrong).sum())
        return error, (
            f"differs from the reference in {count:,} of {got.numel():,} elements"
            + (f", of which {poisoned:,} are NaN or were never written" if poisoned else "")
            + f"; the first is {list(first)}, {got[first].item():.6g} for {want[first].item():.6g}"
        )
    if not error <= tolerance:
        return error, f"has a relative error of {error:.1e}, where {tolerance:.1e} is allowed"
    return error, None


def _allocate(name: str, spec: dict[str, Any], device: str) -> Any:
    dtype = getattr(torch, spec["dtype"], None)
    if not isinstance(dtype, torch.dtype):
        raise Unfit(f"torch has no type {spec['dtype']}, so it cannot make {name}.")
    return torch.empty(spec["shape"], dtype=dtype, device=device)


def _like(tensor: Any, array: Any) -> Any:
    return torch.from_numpy(np.array(array)).reshape(tensor.shape).to(tensor)


def _traced_reference(folder: Path, device: str) -> Callable[..., Any]:
    """The function that `portable.py` wrote. It was traced on the CPU, and names that device."""
    names = {"device": lambda *_, **__: torch.device(device)}
    forward = runpy.run_path(str(folder / "reference.py"), names)["forward"]
    constants = torch.load(folder / "constants.pt", map_location=device, weights_only=True)
    return partial(forward, SimpleNamespace(**constants))
