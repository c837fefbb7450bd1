"""Which benchmarks a card is given."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from warpsight.kernels.calibration.runner import core, grid, memory, starved
from warpsight.kernels.calibration.runner.bench import Bench, Row
from warpsight.kernels.calibration.runner.layout import HOPPER
from warpsight.kernels.hardware.runner.card import local_arch
from warpsight.kernels.hardware.runner.faults import Unfit


def device(bench: Bench) -> list[Row]:
    return [{"name": bench.card.name, "sms": bench.sms, "l2_bytes": bench.l2_bytes}]


def open_suite(bundle: Path, arch: str) -> dict[str, Callable[[], list[Row]]]:
    """By name. `device` is first, and `clock` is last because it heats the card."""
    if (found := local_arch()) != arch:
        raise Unfit(
            f"Wrong GPU: this was compiled for {arch}, and the card is {found}. "
            "Build the bundle again with --gpu."
        )
    bench = Bench(bundle)
    benchmarks = [device, core.pipes, core.barriers]
    benchmarks += [core.wgmma, core.beside] if arch == HOPPER else [core.tcgen05, core.tmem]
    benchmarks += [memory.loads, memory.tma, memory.copies, memory.bandwidth, memory.write_back]
    benchmarks += [memory.stream, memory.scatter, starved.under_load, starved.hbm_load]
    benchmarks += [starved.sharing, starved.capacity, starved.gemm_loads]
    benchmarks += [grid.waves, grid.short_ctas, grid.clock]
    return {benchmark.__name__: partial(benchmark, bench) for benchmark in benchmarks}
