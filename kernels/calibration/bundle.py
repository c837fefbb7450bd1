"""A calibration bundle: the microbenchmarks, compiled, and the code that runs them.

It is a bundle of `warpsight measure` with another entry point, so `python DIR -o FILE.toml` runs
it on a machine without TVM.
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tvm

from warpsight.kernels.calibration import (
    barriers,
    beside,
    blackwell,
    chase,
    copies,
    pipes,
    ring,
    threads,
    waves,
    wgmma,
)
from warpsight.kernels.calibration.runner.layout import MANIFEST, PIPE_TESTS, ROW_BYTES, ROW_COLUMNS
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.hardware.bundle import add_to_bundle
from warpsight.kernels.hardware.compile import require_nvcc
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.lower import HOPPER
from warpsight.sim.frontends.tirx.target import load_launch
from warpsight.sim.gpu import FORMAT, GpuFile
from warpsight.sim.launch import Launch, Param, Tensor, TensorMap

_MAIN = """from warpsight.kernels.calibration.runner.main import main

if __name__ == "__main__":
    raise SystemExit(main())
"""


def microbenchmarks(arch: str) -> dict[str, Callable[[], Any]]:
    """What builds each kernel, by its name in the bundle."""
    common: dict[str, Callable[[], Any]] = {
        "ring": partial(ring.ring, arch == HOPPER),
        "copies": copies.copies,
        "barriers": barriers.barriers,
        **{f"pipes-{name}": partial(pipes.pipes, name) for name in PIPE_TESTS},
        "stream": threads.stream,
        "scatter": threads.scatter,
        "short-ctas": threads.short_ctas,
        "chase": chase.chase,
        "waves": waves.waves,
    }
    if arch == HOPPER:
        return common | {"wgmma": wgmma.wgmma, "beside": beside.beside}
    return common | {
        "tcgen05-1": partial(blackwell.tcgen05, 1),
        "tcgen05-2": partial(blackwell.tcgen05, 2),
        "tmem": blackwell.tmem,
    }


def clock_loads(arch: str) -> list[tuple[str, dict[str, Param]]]:
    """The clock sinks with all that draws power, so real GEMMs load it, one of them starved."""
    name = "hopper-gemm" if arch == HOPPER else "gemm"
    size: dict[str, Param] = dict.fromkeys("MNK", 4096)
    changes: list[dict[str, Param]] = [
        {"dtype": "fp16"},
        {"dtype": "bf16"},
        {"dtype": "fp16", "stages": 2},
    ]
    if arch == HOPPER:  # one whose tensor cores are mostly idle, and one that L2 holds up
        few_rows: dict[str, Param] = {"M": 64, "tile_m": 64, "tile_n": 64, "cluster": 1}
        changes = [{"dtype": "fp16"} | few_rows, *changes]
        changes.append({"dtype": "fp16", "tile_n": 128, "stages": 6})
    return [(name, size | change) for change in changes]


def as_launch(kernel: Any) -> Launch:
    """The runner chooses the scalars and the maps. These only let the kernel be compiled."""
    any_map = TensorMap("pool", "float16", (ROW_COLUMNS, 1), (ROW_BYTES,), (ROW_COLUMNS, 1))
    types = {str(param.name): param.ty for param in kernel.params}
    return Launch(
        kernel,
        tensors={"pool": Tensor((1, ROW_COLUMNS), "float16")},
        tensor_maps={n: any_map for n, ty in types.items() if isinstance(ty, tvm.ir.PointerType)},
        scalars={n: 1 for n, ty in types.items() if isinstance(ty, tvm.ir.PrimType)},
    )


def write_bundle(bundle: Path, gpu: GpuFile, report: Callable[[str], object]) -> None:
    """Compile everything for the architecture of `gpu`. It replaces an earlier such bundle."""
    try:
        if bundle.exists() and not (bundle / MANIFEST).is_file() and any(bundle.iterdir()):
            raise InputError(
                f"{bundle} holds other files and is not a calibration bundle. Name a new folder."
            )
        require_nvcc()
        bundle.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:  # a failure leaves nothing half written
            folder = Path(scratch, "bundle")
            for name, build in microbenchmarks(gpu.arch).items():
                report(f"Compiling {name}")
                add_to_bundle(folder, as_launch(build()), name, {}, gpu.arch, timeline=False)
            gemms = []
            for name, params in clock_loads(gpu.arch):
                report(" ".join(["Compiling", name, *(f"{k}={v}" for k, v in params.items())]))
                entry = CATALOGUE[name]
                launch = load_launch(entry.factory, entry.complete(params))
                gemms.append(add_to_bundle(folder, launch, name, params, gpu.arch, False).name)
            write_runner(folder, gpu, gemms)
            shutil.copytree(folder, bundle, dirs_exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the bundle {bundle}: {error.strerror or error}.") from error


def write_runner(bundle: Path, gpu: GpuFile, gemms: list[str]) -> None:
    """`gemms` are the configurations that load the clock."""
    package = bundle / "warpsight/kernels/calibration"
    ignore = shutil.ignore_patterns("__pycache__")
    runner = Path(__file__).with_name("runner")
    shutil.copytree(runner, package / "runner", ignore=ignore, dirs_exist_ok=True)
    (package / "__init__.py").touch()
    (bundle / "__main__.py").write_text(_MAIN)
    shipped = {name: {"value": p.value, "unit": p.unit} for name, p in gpu.parameters.items()}
    manifest = {"format": FORMAT, "arch": gpu.arch, "gemms": gemms, "shipped": shipped}
    (bundle / MANIFEST).write_text(json.dumps(manifest))
