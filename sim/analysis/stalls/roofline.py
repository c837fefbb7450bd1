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

    @property
    def lowest(self) -> Roof | None:
        """The memory that caps the kernel below the peak, if one does."""
        roof = min(self.roofs, key=lambda roof: roof.limit_tflops)
        return roof if roof.limit_tflops < self.peak_tflops else None


def roofline(run: Run) -> RooflineModel | None:
    """None if the run does not know its FLOPs, its time and its bytes."""
    launch = run.launch
    gpu, traffic, flops = run.gpu, run.traffic, launch.flops or launch.useful_flops
    if not (gpu and traffic and flops and launch.time_us and run.cycles):
        return None
    if (
        launch.flops and run.tensor_utilization
    ):  # this way round, narrow types get their higher peak
        flops_a_cycle = launch.flops / run.tensor_utilization / run.cycles
    else:
        flops_a_cycle = 2 * gpu["fma_rate"] * gpu["sm_count"]
    levels = (
        ("L2", traffic.loaded + traffic.stored, gpu["l2_bandwidth"]),
        ("HBM", traffic.from_hbm + traffic.stored, gpu["hbm_bandwidth"]),
    )
    roofs = [
        Roof(memory, size, bandwidth, flops / size, flops / size * bandwidth)
        for memory, size, bandwidth in levels
        if size
    ]
    peak = flops_a_cycle * gpu["clock_max"] / 1e6
    return RooflineModel(flops / launch.time_us / 1e6, peak, roofs) if roofs else None
