"""The run that the app opens on. It ships with the package, so that nothing has to be built first.

After a change to the model or to the kernel, `python -m warpsight.viz.welcome` writes it anew.
"""

import os
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from warpsight.jobs.prepare import prepare
from warpsight.sim.formats import runfile
from warpsight.sim.run import Run
from warpsight.viz.start import Choice

FILE = Path(__file__).with_suffix(".run")
# A short K, so that a tile is finished and written back within the first half minute.
CHOICE = Choice("gemm-step7", {"K": 1024, "stages": 3})


@cache
def shipped() -> Run:
    return runfile.load(FILE)


def simulated() -> Run:
    """The same run made now, with its files named from the package and not from this machine."""
    run = prepare(CHOICE.kernel, CHOICE.params).simulate()

    def relative(file: str) -> str:
        return "warpsight/" + "/".join(Path(file).parts[-3:]) if os.sep in file else file

    run.sites = {n: replace(site, file=relative(site.file)) for n, site in run.sites.items()}
    run.sources = {relative(file): text for file, text in run.sources.items()}
    return run


if __name__ == "__main__":
    simulated().save(FILE)
    print(f"Wrote {FILE}")
