"""Compiling the corpus into a bundle. This needs nvcc, and no GPU."""

import shutil
from fnmatch import fnmatch
from pathlib import Path

from configurations import CONFIGURATIONS, target

from warpsight.jobs.lookup import look_up
from warpsight.kernels.hardware.bundle import add_to_bundle
from warpsight.sim.frontends.tirx.target import load_launch


def build(bundle: Path, only: str) -> None:
    for kernel in (name for name in CONFIGURATIONS if fnmatch(name, only)):
        for params in CONFIGURATIONS[kernel]:
            request = look_up(target(kernel), params)
            launch = load_launch(request.target, request.params)
            added = add_to_bundle(bundle, launch, kernel, request.params, "sm_90a", timeline=False)
            print(added.name, flush=True)
    shutil.copy(Path(__file__).with_name("on_card.py"), bundle)
