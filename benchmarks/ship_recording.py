"""Make a measured run of a catalogue kernel one of those that come with Warpsight.

    python benchmarks/ship_recording.py gemm.run h100-gemm-deep

The measurements stay as they are. The paths of the machine that built the kernel are cut off, and
shared memory takes the names that the tracer gives it today.
"""

import sys
from pathlib import Path, PurePath

from msgspec.structs import replace

import warpsight
from warpsight.jobs.prepare import prepare
from warpsight.kernels import recordings
from warpsight.sim.ir.program import Site


def within_package(file: str) -> str:
    parts = PurePath(file).parts
    return "/".join(["warpsight", *parts[parts.index("kernels") :]]) if file else file


def moved(site: Site) -> Site:
    return replace(site, file=within_package(site.file))


def main(source: str, name: str) -> None:
    run = warpsight.load(source)
    run.sites = {number: moved(site) for number, site in run.sites.items()}
    run.sources = {within_package(file): text for file, text in run.sources.items()}
    run.regions = prepare(run.kernel, run.params).program.regions
    run.save(Path(recordings.__file__).with_name(f"{name}.run"))


if __name__ == "__main__":
    main(*sys.argv[1:])
