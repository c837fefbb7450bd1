"""What one launch leaves in L2 for the next. It is estimated from the sizes of whole tensors."""

from collections.abc import Hashable, Iterator, Sequence

from msgspec.structs import replace

from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.memory import size_of
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.program import L2Contents, Program

ESTIMATED = (
    "What earlier launches leave in L2 is estimated from the sizes of their tensors, as if each "
    "launch used every tensor whole."
)


class L2History:
    """The launches since L2 was last flushed."""

    def __init__(self, gpu: GpuFile) -> None:
        self.capacity, self.reach = gpu["l2_size"], gpu["l2_size"] * gpu["l2_reach"]
        self.most_dirty = self.capacity * gpu["l2_dirty_share"]
        self.launches = 0
        self.last_use: dict[Hashable, tuple[int, float]] = {}  # the launch, and the bytes
        self.written = 0.0  # by the last launch

    def add(self, program: Program, outputs: Sequence[str]) -> None:
        """`outputs` are the tensors that it writes."""
        self.launches += 1
        sizes = _sizes(program)
        self.last_use |= {key: (self.launches, size) for key, size in sizes.values()}
        self.written = sum(dict(sizes[name] for name in outputs).values())

    def found_by(self, program: Program) -> L2Contents:
        if not self.launches:
            return L2Contents()
        sizes = _sizes(program)
        own = sum(dict(sizes.values()).values())
        held = tuple(
            self._kept(max(self._used_since(self.last_use[key][0]), own))
            if key in self.last_use
            else 0.0
            for key, _ in sizes.values()
        )
        from_flush = max(1 - self._used_since(0) / self.capacity, 0)
        dirty = min(from_flush + self.written / max(self.most_dirty, 1), 1)
        return L2Contents(held, round(dirty, 2))

    def _used_since(self, launch: int) -> float:
        return sum(size for used, size in self.last_use.values() if used >= launch)

    def _kept(self, used: float) -> float:
        """A tensor stays whole while the bytes in use are within reach, and is gone at capacity."""
        share = (self.capacity - used) / max(self.capacity - self.reach, 1)
        return 1.0 if used <= self.reach else round(max(share, 0), 2)


def in_turn(programs: Sequence[Program], gpu: GpuFile) -> Iterator[Program]:
    """A workload's launches, each with what it finds in L2. A warm workload has run before."""
    history = L2History(gpu)
    for program in programs if gpu["l2_warm"] else ():
        history.add(program, _outputs(program))
    for program in programs:
        yield replace(program, found=history.found_by(program))
        history.add(program, _outputs(program))


def _outputs(program: Program) -> list[str]:
    pointers = Pointers(program.body, list(program.tensors))
    return pointers.names_of(pointers.written(program.maps))


def _sizes(program: Program) -> dict[str, tuple[Hashable, float]]:
    """Where nothing else is known, tensors of the same name and shape are the same."""
    return {
        name: (program.allocations.get(name, (name, tensor)), size_of(tensor))
        for name, tensor in program.tensors.items()
    }
