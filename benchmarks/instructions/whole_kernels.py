"""What an H100 leaves in memory after each of the tests' small wgmma and TMA kernels.

python -m benchmarks.instructions.whole_kernels BUNDLE    # needs nvcc, and no GPU
python BUNDLE/whole_kernels.py BUNDLE RESULTS.npz         # on an H100, with apache-tvm-ffi

RESULTS.npz then replaces tests/sim/values/arithmetic/h100_kernels.npz.
"""

import datetime
import json
import shutil
import sys
from pathlib import Path

import numpy as np


def build(bundle: Path) -> None:
    from tests.sim.values.arithmetic.hopper_kernels import CASES
    from warpsight.kernels.hardware.arguments import describe_arguments
    from warpsight.kernels.hardware.bundle import write_runner
    from warpsight.kernels.hardware.compile import assemble, cuda_source, generate

    write_runner(bundle)
    arguments = {}
    for number, (name, case) in enumerate(CASES.items()):
        launch, tensors = case()
        module = generate(launch.kernel, "sm_90a")
        module.export_library(str(bundle / f"{number}.so"))
        (bundle / f"{number}.cubin").write_bytes(assemble(cuda_source(module), "sm_90a").cubin)
        np.savez(bundle / f"{number}.npz", **tensors)
        arguments[name] = describe_arguments(launch)[0]
    (bundle / "arguments.json").write_text(json.dumps(arguments))
    shutil.copy(__file__, bundle)


def run(bundle: Path, results: Path) -> None:
    import torch

    from warpsight.kernels.hardware.runner.card import Card

    card = Card(bundle)
    found = {
        "card": card.name,
        "driver": card.versions["driver"],
        "date": str(datetime.date.today()),
    }
    cases = json.loads((bundle / "arguments.json").read_text())
    for number, (name, arguments) in enumerate(cases.items()):
        given = np.load(bundle / f"{number}.npz")
        tensors = {key: torch.from_numpy(array).cuda() for key, array in given.items()}
        print(name, flush=True)
        card.load(bundle / str(number), arguments, tensors)()
        found[name] = tensors["Y"].cpu().numpy()
        np.savez_compressed(results, **found)  # a kernel that faults ends the process


if __name__ == "__main__":
    (build if len(sys.argv) == 2 else run)(*map(Path, sys.argv[1:]))
