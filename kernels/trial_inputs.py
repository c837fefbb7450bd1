"""A Launch's tensors on the CPU, filled and judged as `measure` fills and judges them on a GPU."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from warpsight.kernels import references
from warpsight.kernels.hardware.runner.checking import Problem, differences
from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.arrays import checked_arrays
from warpsight.sim.frontends.tirx.failures import describe
from warpsight.sim.launch import Launch, Tensor

MAX_BYTES = 2 << 30  # of all tensors. A reference in fp32 needs several times as much


class Inputs:
    def __init__(self, launch: Launch, tensors: dict[str, Tensor], outputs: list[str]) -> None:
        arrays = checked_arrays(launch.arrays, tensors)
        specs = {name: _spec(name, tensor, arrays.get(name)) for name, tensor in tensors.items()}
        sizes = (
            math.prod(s["shape"]) * getattr(torch, s["dtype"]).itemsize for s in specs.values()
        )
        if (size := sum(sizes)) > MAX_BYTES:
            raise InputError(
                f"The tensors take {size / 2**30:,.1f} GB, and `verify` takes at most "
                f"{MAX_BYTES >> 30}. Use a smaller shape, or `run --no-values` for its time alone."
            )
        # A reference gets the inputs in the order of the signature.
        self.problem = Problem(specs, outputs, arrays, "cpu")
        self.problem.reference = launch.reference
        function: Any = getattr(launch.reference, "func", launch.reference)
        self.kinds = {"random inputs": None, **references.HARD_INPUTS.get(function, {})}

    @property
    def memory(self) -> dict[str, NDArray[np.uint8]]:
        tensors = self.problem.tensors.items()
        return {name: tensor.reshape(-1).view(torch.uint8).numpy() for name, tensor in tensors}

    def draw(self, kind: str, seed: int) -> None:
        with _seeded(seed):
            try:
                self.problem.draw(self.kinds[kind])
            except Unfit as error:
                raise InputError(str(error)) from error
            except Exception as error:  # it is the user's code
                raise InputError(f"The reference failed: {describe(error)}") from error
        self.problem.poison()

    def is_nan(self, name: str) -> NDArray[np.bool_]:
        return self.problem.tensors[name].float().isnan().numpy()

    def compare(self, name: str) -> tuple[float, NDArray[np.float32], NDArray[np.bool_], str]:
        """The output's relative error, each element's, the wrong ones, and the first in words."""
        output = self.problem.outputs[name]
        expected = self.problem.expected[name].reshape(output.shape)
        error, each, wrong = differences(output, expected, self.problem.tolerance)
        if not wrong.any() and not error <= self.problem.tolerance:  # all are a little off
            wrong = each > self.problem.tolerance
        first = tuple(map(int, np.unravel_index(int(wrong.flatten().byte().argmax()), wrong.shape)))
        got, want = (torch.atleast_1d(x)[first].item() for x in (output, expected))
        words = f"{name}{list(first)} is {got:.6g} and should be {want:.6g}"
        return error, each.numpy(), wrong.numpy(), words


def _spec(name: str, tensor: Tensor, array: Any) -> dict[str, Any]:
    shape = tensor.shape or (array.shape if array is not None else ())
    if not shape:
        raise InputError(
            f"The signature leaves the shape of {name} open. State it in Launch.tensors."
        )
    if isinstance(getattr(torch, tensor.dtype, None), torch.dtype) and bits_of(tensor.dtype) >= 8:
        return {"shape": shape, "dtype": tensor.dtype}
    bits = math.prod(shape) * bits_of(tensor.dtype) * lanes_of(tensor.dtype)
    return {"shape": (-(-bits // 8),), "dtype": "uint8"}


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
