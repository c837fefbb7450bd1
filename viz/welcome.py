"""The run that the app opens on. It ships with the package, so that nothing has to be built first.

After a change to the model or to the kernel, `python -m warpsight.viz.welcome` writes it anew.
"""

from functools import cache
from pathlib import Path

from warpsight.jobs.checked import checked_run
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
    """The same run, made now."""
    return checked_run(prepare(CHOICE.kernel, CHOICE.params))


if __name__ == "__main__":
    simulated().save(FILE)
    print(f"Wrote {FILE}")
