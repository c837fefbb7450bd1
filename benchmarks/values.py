"""How fast values are computed, builds aside. Each row runs in a process of its own.

python benchmarks/values.py
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from warpsight.jobs.verify import build_for_values
from warpsight.kernels.trial_inputs import Inputs
from warpsight.sim.values.execution import Executable

CASES = [
    ("gemm", {"M": 1024, "N": 1024, "K": 1024}),
    ("gemm", {"M": 4096, "N": 4096, "K": 4096}),
    ("fa4", {"seq_len": 1024, "heads": 8}),
]


def row(kernel: str, params: dict[str, int]) -> str:
    _, _, launch, decoded, gpu = build_for_values(kernel, params, None)
    inputs = Inputs(launch, decoded.tensors, list(launch.outputs))
    inputs.draw("random inputs", 0)
    start = time.perf_counter()
    executable = Executable(decoded)
    lowered = time.perf_counter()
    execution = executable.run(inputs.memory, gpu)
    seconds = time.perf_counter() - lowered
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    assert not execution.fault and not inputs.compare(launch.outputs[0])[2].any()
    ratio = f"{seconds / numpy_product(params['M']):.1f}" if kernel == "gemm" else ""
    shape = " ".join(f"{name}={value}" for name, value in params.items())
    times = f"{lowered - start:.2f} | {seconds:.2f} | {ratio}"
    return f"| `{kernel} {shape}` | {times} | {megabytes:,.0f} |"


def numpy_product(size: int) -> float:
    a, b = np.random.default_rng(0).random((2, size, size), np.float32)
    start = time.perf_counter()
    a @ b
    return time.perf_counter() - start


if __name__ == "__main__":
    print("| Kernel | Lowering (s) | Values (s) | Times NumPy's fp32 product | Peak memory (MB) |")
    print("|---|--:|--:|--:|--:|")
    for case in CASES:
        with ProcessPoolExecutor(1) as pool:
            print(pool.submit(row, *case).result(), flush=True)
