"""How long Warpsight takes over Triton kernels. Run it on an idle machine.

python benchmarks/triton_speed.py

It times `warpsight simulate` with empty caches and again with full ones, and then the computing of
values beside Triton's own interpreter, in CPU time.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples" / "with_triton"
MATMUL = "triton-gemm", "M=4096", "N=4096", "K=4096"
VALUES = """
import contextlib, os, runpy, time, torch, warpsight
from warpsight.kernels.triton.matmul import multiply
softmax = runpy.run_path("SOFTMAX")["softmax_row"]
interpreted = "TRITON_INTERPRET" in os.environ
with contextlib.nullcontext() if interpreted else warpsight.virtual_gpu("h100"):
    device = "cpu" if interpreted else "cuda"
    a, b, c = torch.empty(3, 1024, 1024, dtype=torch.float16, device=device)
    x, y = torch.empty(2, 1024, 1024, device=device)
    launches = {
        "1024³ matmul, pointers": lambda: multiply(a, b, c, "pointers", 128, 128, 64),
        "1024³ matmul, descriptors": lambda: multiply(a, b, c, "descriptors", 128, 128, 64),
        "softmax of 1024 × 1024": lambda: softmax[(1024,)](x, y, 1024, 1024, 1024),
    }
    for name, launch in launches.items():
        for _ in range(2):  # the first compiles, simulates and checks too
            a.normal_(), b.normal_(), x.normal_()
            began = time.process_time()
            launch()
        print(f"  {name}: {time.process_time() - began:.2f} s")
""".replace("SOFTMAX", str(EXAMPLES / "softmax.py"))


def simulations() -> None:
    for style in ("descriptors", "pointers"):
        with tempfile.TemporaryDirectory() as folder:
            empty = {"WARPSIGHT_CACHE": folder, "TRITON_CACHE_DIR": folder}
            for name in ("first", "cached"):
                command = [sys.executable, "-m", "warpsight", "simulate", *MATMUL, f"style={style}"]
                began = time.perf_counter()
                subprocess.run(command, env=os.environ | empty, capture_output=True, check=True)
                print(f"4096³, {style}, {name}: {time.perf_counter() - began:.1f} s")


def values() -> None:
    for name, extra in {"Warpsight": {}, "Triton's interpreter": {"TRITON_INTERPRET": "1"}}.items():
        print(name, flush=True)
        subprocess.run([sys.executable, "-c", VALUES], env=os.environ | extra, check=True)


if __name__ == "__main__":
    simulations()
    values()
