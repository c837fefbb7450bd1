"""Bundles: folders of compiled kernels that run on a GPU machine without TVM.

    warpsight measure hopper-gemm stages=2,3,4 --bundle DIR      # here; call it again to add more
    python DIR --out results                                     # there; see `python DIR --help`

or, from Python:

    add_to_bundle(Path("DIR"), launch, "my-gemm", {"stages": 4}, arch="sm_90a")

The GPU machine needs torch for CUDA 13, NumPy, and for TIRx apache-tvm-ffi. It writes a run file
for each configuration whose result is right. Unlike a run file, a bundle is a program.
"""

import hashlib
import math
import re
import shutil
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tvm

from warpsight.kernels.hardware.architecture import choose_arch
from warpsight.kernels.hardware.arguments import describe_arguments, evaluate, given_arrays
from warpsight.kernels.hardware.compile import (
    assemble,
    cuda_source,
    generate,
    nvcc_version,
    require_nvcc,
)
from warpsight.kernels.hardware.cubins import write_cubins
from warpsight.kernels.hardware.portable import export_reference
from warpsight.kernels.hardware.recording import plan_recording
from warpsight.kernels.hardware.runner.layout import CONFIGURATIONS, MANIFEST, RUNTIME_LIBRARIES
from warpsight.kernels.hardware.stamps import add_stamps, launch_extents
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.ptx.kernel import PtxKernel
from warpsight.sim.frontends.tirx.failures import describe
from warpsight.sim.frontends.tirx.lower import lower
from warpsight.sim.frontends.tirx.target import as_launch
from warpsight.sim.launch import Launch, Param, Tensor

_MAIN = """from warpsight.kernels.hardware.runner.batch import main

if __name__ == "__main__":
    raise SystemExit(main())
"""


def add_to_bundle(
    bundle: Path,
    launch: Launch,
    kernel: str,
    params: Mapping[str, Param],
    arch: str | None = None,
    timeline: bool = True,
    buffer_names: Mapping[Any, str] | None = None,
) -> Path:
    """Compile one configuration into `bundle`, and return its folder there.

    `kernel` and `params` name it, and it replaces an earlier one of that name. Without `arch`, it
    is compiled for the chip that its instructions need. Without `timeline`, it gets no probes.
    `buffer_names`, from `watching_allocations`, name the barriers in the timeline.
    """
    launch = as_launch(launch, {}, kernel)
    if not (is_ptx := isinstance(launch.kernel, PtxKernel)):
        require_nvcc()
    folder = bundle / CONFIGURATIONS / _folder_name(kernel, params)
    try:
        _require_bundle_or_nothing(bundle)
        with tempfile.TemporaryDirectory() as scratch:  # a failure leaves nothing half written
            if is_ptx:
                manifest = write_cubins(Path(scratch), launch)
            else:
                manifest = _write_builds(Path(scratch), launch, arch, timeline, buffer_names)
            manifest |= _write_problem(Path(scratch), launch, manifest["run"]["tensors"])
            manifest["run"] |= {"kernel": kernel, "params": dict(params)}
            Path(scratch, MANIFEST).write_bytes(msgspec.json.encode(manifest))
            write_runner(bundle, () if is_ptx else RUNTIME_LIBRARIES)
            with tempfile.TemporaryDirectory(dir=bundle) as near:  # the disk may be another one
                copy = shutil.copytree(scratch, Path(near, "copy"))
                shutil.copymode(bundle, copy)
                shutil.rmtree(folder, ignore_errors=True)
                copy.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write the bundle {bundle}: {error.strerror or error}.") from error
    return folder


def _require_bundle_or_nothing(bundle: Path) -> None:
    is_bundle = (bundle / CONFIGURATIONS).is_dir() and (bundle / "__main__.py").is_file()
    if bundle.exists() and not is_bundle and any(bundle.iterdir()):
        raise InputError(f"{bundle} holds other files and is not a bundle. Name a new folder.")


def _folder_name(kernel: str, params: Mapping[str, Param]) -> str:
    words = [kernel, *(f"{key}={value}" for key, value in params.items() if value is not None)]
    spelt = "_".join(words)
    name = re.sub(r"[^\w.-]", "-", spelt, flags=re.ASCII)
    if len(name) > 180 or name != spelt.replace("=", "-").replace(":", "-"):
        return f"{name[:180]}_{hashlib.sha256(spelt.encode()).hexdigest()[:8]}"
    return name


def write_runner(bundle: Path, libraries: tuple[str, ...] = RUNTIME_LIBRARIES) -> None:
    package = Path(__file__).parents[2]
    runner = sorted((package / "kernels/hardware/runner").glob("*.py"))
    (bundle / CONFIGURATIONS).mkdir(parents=True, exist_ok=True)
    (bundle / "__main__.py").write_text(_MAIN)
    imported = ("kernels/references.py", "sim/tables.py", "sim/errors.py", "sim/formats/atomic.py")
    for source in [*runner, *(package / name for name in imported)]:
        relative = source.relative_to(package.parent)
        (bundle / relative).parent.mkdir(parents=True, exist_ok=True)
        for parent in relative.parents[:-1]:
            (bundle / parent / "__init__.py").touch()
        shutil.copyfile(source, bundle / relative)
    for library in libraries:
        shutil.copyfile(Path(tvm.__path__[0], "lib", library), bundle / library)


def _write_problem(folder: Path, launch: Launch, tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Write the reference and the arrays. Returns their part of the manifest."""
    reference = None
    if launch.reference:
        if not launch.outputs:
            raise InputError("The Launch has a reference. Name what it computes in `outputs`.")
        inputs = [tensor for name, tensor in tensors.items() if name not in launch.outputs]
        reference = export_reference(launch.reference, inputs, folder)
    np.savez(folder / "arrays.npz", **given_arrays(launch, tensors))
    return {"outputs": launch.outputs, "reference": reference}


def _write_builds(
    folder: Path,
    launch: Launch,
    arch: str | None,
    timeline: bool,
    buffer_names: Mapping[Any, str] | None,
) -> dict[str, Any]:
    """Compile a TIRx kernel. Returns the manifest."""
    arguments, tensors = describe_arguments(launch)
    arch = choose_arch(launch.kernel, arch)
    lowered = lower(launch.kernel, arch)
    extents = launch_extents(lowered)
    grid, cluster, block = (
        _dimensions(extents, axis, launch) for axis in ("blockIdx", "clusterCtaIdx", "threadIdx")
    )
    variants = {"plain": lowered, "stamped": add_stamps(lowered)}
    threads, manifest = math.prod(block), {}
    if timeline:
        plan = plan_recording(launch, arch, grid, cluster, threads, buffer_names)
        variants |= plan.builds
        manifest["probes"] = plan.probes
    return manifest | {
        "arch": arch,
        "arguments": arguments,
        "variants": _write_variants(folder, variants, arch),
        "versions": {name: version(name) for name in ("warpsight", "apache-tvm", "tirx-kernels")}
        | {"nvcc": nvcc_version()},
        "run": {  # the fields of RunInfo that are known before the run
            "useful_flops": launch.useful_flops,
            "grid": grid,
            "cluster": cluster,
            "threads": threads,
            "tensors": tensors,
        },
    }


def _dimensions(extents: dict[str, Any], axis: str, launch: Launch) -> list[int]:
    sizes = []
    for name in (f"{axis}.x", f"{axis}.y", f"{axis}.z"):
        size = evaluate(extents[name], launch) if name in extents else 1
        if size is None:
            raise InputError(
                f"The extent of {name} is {extents[name]}. Give its variables in Launch.scalars."
            )
        sizes.append(size)
    return sizes


def _write_variants(folder: Path, variants: dict[str, Any], arch: str) -> dict[str, Any]:
    """Write NAME.so, the host code, and NAME.cubin for each build of the kernel."""
    with ThreadPoolExecutor() as pool:
        jobs = {}
        for name, func in variants.items():
            module = generate(func, arch)
            jobs[name] = pool.submit(assemble, cuda_source(module), arch)
            try:
                module.export_library(str(folder / f"{name}.so"))
            except RuntimeError as error:
                raise InputError(f"Cannot link the host code: {describe(error)}") from error
    reports = {}
    for name, job in jobs.items():
        compiled = job.result()
        (folder / f"{name}.cubin").write_bytes(compiled.cubin)
        reports[name] = {
            "registers": compiled.registers,
            "spill_bytes": compiled.spill_bytes,
            "serialized": bool(compiled.serialized),
        }
    return reports
