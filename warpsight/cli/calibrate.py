"""`warpsight calibrate`: microbenchmarks to a GPU file, here or elsewhere."""

import json
import shlex
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from warpsight.cli.options import Json, local_arch
from warpsight.cli.output import check_destinations
from warpsight.jobs.build import Progress, with_tvm
from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import REFERENCE_GPU, GpuFile, load_gpu


def command(
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE.toml", help="Write the GPU file here."),
    ] = None,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a bundle for a GPU elsewhere. Runs nothing."),
    ] = None,
    gpu: Annotated[
        str | None, typer.Option(help="The bundle's chip: b200, h100, h200. Default: h100.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure a real GPU's parameters, for use with --gpu."""
    if bundle:
        if output:
            raise InputError("--bundle runs nothing. The bundle takes -o when it is run.")
        _build(bundle, _reference(load_gpu(gpu or "h100").arch))
        how = f"Copy {bundle} to the GPU machine and run: python {shlex.quote(str(bundle))}"
        print(json.dumps({"bundle": str(bundle)}) if as_json else f"{how} -o FILE.toml")
        return
    if gpu:
        raise InputError("--gpu goes with --bundle. Without that, this machine's GPU is used.")
    if not output:
        raise InputError("Name the file to write with -o FILE.toml, or use --bundle DIR.")
    check_destinations(output)

    from warpsight.kernels.calibration.runner.main import calibrate

    shipped = _reference(local_arch())
    with tempfile.TemporaryDirectory(prefix="warpsight-") as scratch:
        _build(Path(scratch), shipped)
        try:
            raise typer.Exit(calibrate(Path(scratch), output, as_json))
        except Unfit as error:
            raise InputError(str(error)) from error


def _reference(arch: str) -> GpuFile:
    """The shipped file that will fill in whatever the written one leaves out."""
    if arch not in REFERENCE_GPU:
        raise InputError(f"This GPU is {arch}. Warpsight models {' and '.join(REFERENCE_GPU)}.")
    return load_gpu(REFERENCE_GPU[arch])


def _build(bundle: Path, shipped: GpuFile) -> None:
    work = partial(_compile, bundle, shipped)
    with_tvm(work, "Compiling the microbenchmarks", partial(typer.echo, err=True))


def _compile(bundle: Path, shipped: GpuFile, progress: Progress) -> None:
    from warpsight.kernels.calibration.bundle import write_bundle  # this loads tvm

    write_bundle(bundle, shipped, progress)
