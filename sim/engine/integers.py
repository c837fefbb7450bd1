"""The integers that warps leave in memory to steer by. Tensor data is never held."""

from warpsight.sim.dtypes import bits_of
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.lanes import Opaque, Value
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.program import Program

TENSOR_DATA = Opaque()


def tensor_at(program: Program, address: int) -> str:
    number = address >> TENSOR_SHIFT
    if not 0 < number <= len(program.tensors):
        raise KernelFault(
            "out-of-bounds", "A load reaches outside every tensor. Is an index negative?"
        )
    return list(program.tensors)[number - 1]


def given_integer(program: Program, address: int, size: int) -> Value:
    """What some bytes of global memory hold when the kernel starts."""
    name = tensor_at(program, address)
    if name not in program.arrays:
        return TENSOR_DATA
    values, step = program.arrays[name], max(bits_of(program.tensors[name].dtype) // 8, 1)
    first, skipped = divmod(address % (1 << TENSOR_SHIFT), step)
    last = first + (skipped + size - 1) // step
    if last >= len(values):
        raise KernelFault(
            "out-of-bounds", f"A load reads element {last} of {name}'s {len(values)}."
        )
    joined = 0
    for value in reversed(values[first : last + 1]):
        joined = joined << 8 * step | value % (1 << 8 * step)
    return (joined >> 8 * skipped) % (1 << 8 * size)


class Integers:
    """By the byte, because a kernel may write them with one width and read them with another."""

    def __init__(self) -> None:
        self.bytes: dict[int, Value] = {}

    def write(self, address: int, size: int, value: Value) -> None:
        for byte in range(size):
            self.bytes[address + byte] = value >> 8 * byte & 0xFF

    def read(self, address: int, size: int, unwritten: Value = TENSOR_DATA) -> Value:
        """`unwritten` is what those bytes held at first."""
        value = 0
        for byte in range(size):
            held = self.bytes.get(address + byte)
            value |= (unwritten >> 8 * byte & 0xFF if held is None else held) << 8 * byte
        return value
