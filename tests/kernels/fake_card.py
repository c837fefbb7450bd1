"""A stand-in for the GPU, so that the runner's logic is tested on any machine.

Its "kernel" multiplies A·Bᵀ with torch, and misbehaves as the configuration's `fault` says.
"""

import ctypes
import json
import os
import time

import numpy as np
import torch

from warpsight.kernels.hardware.runner.layout import (
    CONFIGURATIONS,
    FIRST_EVENT,
    MANIFEST,
    RECORD,
    STAMP,
    WARP_ENTRY,
    WARP_EXIT,
)
from warpsight.sim.tables import Action

SIZE = 16
PROBES = {
    "events": [
        {"site": 7, "action": Action.MBARRIER_WAIT, "rehearsed": True, "tested": False, "map": -1}
    ],
    "recorded": [0],
    "role_of_warp": [[0]],
    "notes_tiles": False,
    "run": {"roles": ["worker"], "sites": {7: {"file": "kernel.py", "line": 12}}},
    "notes": [],
}


def add_configuration(bundle, name, fault=None, dtypes=("float16",) * 3, arrays=None, **changes):
    folder = bundle / CONFIGURATIONS / name
    folder.mkdir(parents=True)
    report = {"registers": 32, "spill_bytes": 0, "serialized": False}
    manifest = {
        "arch": "sm_90a",
        "arguments": [{"kind": "scalar", "value": fault}],
        "outputs": ["D"],
        "reference": {"name": "matmul", "keywords": {}},
        "variants": {"plain": report, "stamped": report},
        "versions": {"nvcc": "13.0"},
        "run": {
            "kernel": name,
            "params": {},
            "useful_flops": 2 * SIZE**3,
            "grid": [2, 1, 1],
            "cluster": [1, 1, 1],
            "threads": 32,
            "tensors": {
                name: {"shape": [SIZE, SIZE], "dtype": dtype}
                for name, dtype in zip("ABD", dtypes, strict=True)
            },
        },
    }
    (folder / MANIFEST).write_text(json.dumps(manifest | changes))
    np.savez(folder / "arrays.npz", **(arrays or {}))


class FakeCard:
    device, name, arch = "cpu", "Fake H100", "sm_90a"
    library_us = 8.0

    def __init__(self, bundle):
        self.versions = {"process": str(os.getpid())}
        self.broken = False
        self.times = [0.0]
        torch.set_num_threads(1)  # on a busy machine, a pool of threads can stall for seconds

    def load(self, build, arguments, tensors):
        fault, launches = arguments[0]["value"], 0
        a, b, d = tensors.values()

        def launch(*instruments):
            nonlocal launches
            launches += 1
            product = a.float() @ b.float().T
            rows = SIZE - 1 if fault == "skips a row" else SIZE
            d[:rows] = product[:rows] + (d if fault == "adds to D" else 0)
            if fault == "counts in A":
                a.add_(1)
            if fault == "one element" or (fault == "race" and launches > 1):
                d[3, 5] += 1
            if fault == "hang":
                time.sleep(600)
            if fault == "abort":
                os._exit(9)
            self.broken = fault == "illegal access"
            self.times[-1] = 10.5 if instruments else 10.0
            if instruments:
                # Two SMs at 1.5 GHz whose counters disagree. The second starts 1 µs late.
                rows = [(500, 7000, 3500, 9000, 0), (90_000, 8000, 96_000, 12_000, 4)]
                stamps = np.array(rows, STAMP)
                stamps["exit_clock"][1] += 150 * (build.name == "probed")
                ctypes.memmove(instruments[-1], stamps.ctypes.data, stamps.nbytes)
            if len(instruments) > 1:
                log, capacity = instruments[:2]
                wait = FIRST_EVENT, 600, 630 if build.name == "rehearsed" else 1600, 1024
                rows = [(WARP_ENTRY, 0, 500, 1024), wait, (WARP_EXIT, 0, 3500, 0)][:capacity]
                records = np.array(rows, RECORD)
                ctypes.memmove(log, records.ctypes.data, records.nbytes)

        return launch

    def synchronize(self):
        if self.broken:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def flush(self):
        self.times.append(self.library_us)  # unless a kernel says otherwise

    def time(self, launch_all, calls):
        self.times.clear()
        launch_all()
        return self.times[:calls]
