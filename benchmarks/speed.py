"""How long simulating takes, and how near representative SMs come to all of them.

    python benchmarks/speed.py

The first run also builds the kernels, which is not timed.
"""

import os
import platform
import shutil
import subprocess
import sys
import time

import warpsight
from warpsight.jobs import kept_runs
from warpsight.kernels.published import published_runs

LARGEST_IN_FULL = 4096
# Ten times the work of the defaults, and then sizes at which a run is not followed to its end.
LARGE = [
    ("gemm", {"K": 40960}),
    ("gemm", {"M": 40960}),
    ("fa4", {"seq_len": 4096, "batch": 10}),
    ("gemm", {"M": 32768, "N": 32768, "K": 32768}),
    ("fa4", {"seq_len": 65536}),
    ("fa4", {"seq_len": 65536, "causal": True}),
]


def timed(kernel: str, params: dict, full: bool = False) -> tuple[warpsight.Run, float]:
    began = time.perf_counter()
    run = warpsight.simulate(kernel, full=full, **params)
    return run, time.perf_counter() - began


def whole_command(title: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of `warpsight simulate`, when it has to simulate."""
    shutil.rmtree(kept_runs.folder(), ignore_errors=True)
    began = time.perf_counter()
    command = [sys.executable, "-m", "warpsight", "simulate", *title.split()]
    with_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as an installed package has
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=with_bytecode)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, title
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main() -> None:
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores; the best of two runs\n")
    print(
        "| Configuration | Simulation, s | Whole command, s | Peak memory, MB |\n|---|--:|--:|--:|"
    )
    for kernel, params in [*((r.kernel, r.params) for r in published_runs().values()), *LARGE]:
        title = warpsight.simulate(kernel, **params).title
        seconds = min(timed(kernel, params)[1] for _ in range(2))
        command, memory = min(whole_command(title) for _ in range(2))
        print(f"| `{title}` | {seconds:.2f} | {command:.2f} | {memory:.0f} |", flush=True)

    print("\n| Configuration | `--full`, s | Default against `--full`, cycles |\n|---|--:|--:|")
    for row in published_runs().values():
        if row.params.get("seq_len", row.params.get("M")) > LARGEST_IN_FULL:
            continue
        sample, _ = timed(row.kernel, row.params)
        whole, seconds = timed(row.kernel, row.params, full=True)
        assert sample.cycles and whole.cycles
        difference = sample.cycles / whole.cycles - 1
        print(f"| `{sample.title}` | {seconds:.1f} | {difference:+.1%} |", flush=True)


if __name__ == "__main__":
    main()
