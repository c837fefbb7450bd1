"""The registers that a CTA's warps hand each other with setmaxnreg."""

from warpsight.sim.engine.recorder import Range, Recorder
from warpsight.sim.engine.warp import Warp
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.program import Program
from warpsight.sim.tables import NONE, Action, Cause, Space

REGISTER_STEP = 8  # a thread's count is a multiple of this


def registers_at_launch(program: Program, gpu: GpuFile) -> int:
    """For each thread. ptxas gives a kernel that uses setmaxnreg all that its bounds allow."""
    schedulers = gpu.whole("schedulers")
    warps_on_each = -(-program.warps * program.min_ctas // schedulers)
    share = gpu.whole("registers") // schedulers // warps_on_each // 32
    return min(share, program.max_registers + 1) // REGISTER_STEP * REGISTER_STEP


def _registers(count: int) -> list[Range]:
    return [Range(NONE, Space.REGISTERS, True, 0, count)]


class RegisterPool:
    """It starts empty. A warp that asks for more waits until others have given enough back."""

    def __init__(self, record: Recorder, at_launch: int, issue: int) -> None:
        self.record, self.at_launch, self.issue = record, at_launch, issue
        self.spare = 0  # for each of a warp's 32 threads
        self.held: dict[Warp, int] = {}
        self.waiting: list[tuple[Warp, int]] = []

    def resize(self, warp: Warp, count: int) -> None:
        if not self._take(warp, count):
            self.waiting.append((warp, count))
            warp.block(Action.SETMAXNREG)
            return
        self._record(warp, count)
        for other, wanted in list(self.waiting):
            if self._take(other, wanted):
                self.waiting.remove((other, wanted))
                other.wake(warp.now - self.issue, Cause.OTHER_WARPS)
                self._record(other, wanted)

    def _take(self, warp: Warp, count: int) -> bool:
        more = count - self.held.get(warp, self.at_launch)
        if more > self.spare:
            return False
        self.spare, self.held[warp] = self.spare - more, count
        return True

    def _record(self, warp: Warp, count: int) -> None:
        place = self.record.footprint(_registers, count)
        warp.spend(Action.SETMAXNREG, self.issue, footprint=place)
