"""Compiling the corpus into a bundle. This needs nvcc or Triton, and no GPU."""

import shutil
from fnmatch import fnmatch
from pathlib import Path
from types import ModuleType

import with_triton

from warpsight.jobs.lookup import look_up
from warpsight.kernels.hardware.bundle import add_to_bundle


def build(corpus: ModuleType, bundle: Path, only: str) -> None:
    from warpsight.standin.capture import load_launch  # it loads tvm

    for kernel in (name for name in corpus.CONFIGURATIONS if fnmatch(name, only)):
        for params in corpus.CONFIGURATIONS[kernel]:
            request = look_up(corpus.target(kernel), params)
            launch = load_launch(request.target, request.params, "sm_90a")
            if corpus is with_triton:
                launch = with_triton.with_reference(kernel, launch)
            added = add_to_bundle(bundle, launch, kernel, request.params, "sm_90a", timeline=False)
            print(added.name, flush=True)
    shutil.copy(Path(__file__).with_name("on_card.py"), bundle)
