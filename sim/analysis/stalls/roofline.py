"""Where a run stands on its GPU's roofline."""

from dataclasses import dataclass

from warpsight.sim.run import Run


@dataclass(frozen=True)
class Roof:
    """One level of memory."""

    memory: str
    bytes: int  # that the whole grid reads from it and writes to it
    bandwidth: float  # TB/s
    intensity: float  # FLOPs a byte
    limit_tflops: float  # what this memory could feed at that intensity


@dataclass(frozen=True)
class RooflineModel:
    tflops: float  # of the FLOPs issued, useful or not
    peak_tflops: float  # at the highest clock
    roofs: list[Roof]
    is_estimate: bool = False  # the FLOPs are, for a kernel that has no MMA and states none

    @property
    def lowest(self) -> Roof | None:
        """The memory that caps the kernel below the peak, if one does."""
        roof = min(self.roofs, key=lambda roof: roof.limit_tflops)
        return roof if roof.limit_tflops < self.peak_tflops else None


@dataclass(frozen=True)
class MemoryUse:
    """Of one level of memory, over the whole launch."""

    memory: str
    bytes: int
    gb_per_s: float
    share: float  # of its bandwidth


def memory_use(run: Run) -> list[MemoryUse]:
    if not (time_us := run.launch.time_us):
        return []
    return [
        MemoryUse(memory, size, size / time_us / 1e3, size / time_us / 1e6 / bandwidth)
        for memory, size, bandwidth in _levels(run)
    ]


def _levels(run: Run) -> list[tuple[str, int, float]]:
    """Each memory that the run uses, the bytes that it moves, and its bandwidth."""
    if not ((gpu := run.gpu) and (traffic := run.traffic)):
        return []
    levels = (
        ("L2", traffic.loaded + traffic.stored, gpu["l2_bandwidth"]),
        ("HBM", traffic.from_hbm + traffic.stored, gpu["hbm_bandwidth"]),
    )
    return [level for level in levels if level[1]]


def roofline(run: Run) -> RooflineModel | None:
    """None if the run does not know its FLOPs, its time and its bytes."""
    launch = run.launch
    gpu, stated = run.gpu, launch.flops or launch.useful_flops
    flops = stated or run.cuda_core_flops
    if not (gpu and flops and launch.time_us and run.cycles):
        return None
    if (
        launch.flops and run.tensor_utilization
    ):  # this way round, narrow types get their higher peak
        flops_a_cycle = launch.flops / run.tensor_utilization / run.cycles
    else:
        flops_a_cycle = 2 * gpu["fma_rate"] * gpu["sm_count"]
    roofs = [
        Roof(memory, size, bandwidth, flops / size, flops / size * bandwidth)
        for memory, size, bandwidth in _levels(run)
    ]
    peak = flops_a_cycle * gpu["clock_max"] / 1e6
    return RooflineModel(flops / launch.time_us / 1e6, peak, roofs, not stated) if roofs else None
