"""Triton's own tutorials on the virtual GPU. They give the table in docs/triton.md.

python benchmarks/triton_tutorials.py TRITON/python/tutorials [NAME ...]

Each file is imported as it is, which runs the checks at its top level, and then some of its own
test functions are called at small sizes. Its benchmarks are skipped, and an autotuner tries only
its first two configurations. The fourth needs `tabulate`.
"""

import ast
import contextlib
import io
import os
import sys
import time
from pathlib import Path
from types import ModuleType
from unittest import mock

import torch
import triton

import warpsight
from warpsight.sim.frontends.tirx.failures import describe

BOTH, HOPPER, BLACKWELL = ("h100", "b200"), ("h100",), ("b200",)
SMALL = 208, 416, 304

# The chips, and what to call after the import.
TUTORIALS = {
    "01-vector-add": (BOTH, lambda t: torch.testing.assert_close(t.output_triton, t.output_torch)),
    "02-fused-softmax": (BOTH, lambda t: None),
    "03-matrix-multiplication": (BOTH, lambda t: None),
    "04-low-memory-dropout": (BOTH, lambda t: torch.testing.assert_close(t.output, t.output2)),
    "05-layer-norm": (BOTH, lambda t: t.test_layer_norm(40, 500, torch.float16)),
    "06-fused-attention": (
        BOTH,
        lambda t: t.test_op(1, 2, 256, 64, True, t.is_blackwell(), "bwd", "triton-fp16"),
    ),
    "07-extern-functions": (
        BOTH,
        lambda t: torch.testing.assert_close(t.output_triton, t.output_torch),
    ),
    "08-grouped-gemm": (BOTH, lambda t: None),
    "09-persistent-matmul": (BOTH, lambda t: t.validate(256, 256, 256, torch.float16)),
    "10-block-scaled-matmul": (
        BLACKWELL,
        lambda t: [t.validate_block_scaled(256, 256, 512, kind) for kind in ("nvfp4", "mxfp8")],
    ),
    "11-programmatic-dependent-launch": (BOTH, lambda t: t.validate(1024)),
    "gluon/01-intro": (BOTH, lambda t: (t.test_copy_scalar(), t.test_memcpy(64, 500))),
    "gluon/02-layouts": (
        BOTH,
        lambda t: (t.test_memcpy_1d(128, 200, 4), t.test_memcpy_2d_inout(300, 400, True, False)),
    ),
    "gluon/03-async-copy": (
        BOTH,
        lambda t: (
            t.test_memcpy_1d_cpasync(200, 128),
            t.test_elementwise_add_pipelined(100, 400, 32, 64, 2),
        ),
    ),
    "gluon/04-tma": (
        BOTH,
        lambda t: (
            t.test_memcpy_1d_tma(64, 500),
            t.test_elementwise_add_pipelined(100, 400, 32, 64, 2),
        ),
    ),
    "gluon/05-wgmma": (
        HOPPER,
        lambda t: (
            t.test_small_mma(64, 32, 32, True, 16, 4),
            t.test_blocked_matmul_pipelined(*SMALL, 64, 64, 64, 4),
        ),
    ),
    "gluon/06-tcgen05": (
        BLACKWELL,
        lambda t: (
            t.test_tmem_example_kernel(64, 64, 4),
            t.test_small_mma(128, 128, 128, True, True, 4),
            t.test_blocked_matmul_pipelined(*SMALL, 64, 64, 64, 4),
        ),
    ),
    "gluon/07-persistence": (
        BOTH,
        lambda t: t.test_persistent_matmul_pipelined(*SMALL, 64, 64, 64, 3, 4, t.schedulers[-1]),
    ),
    "gluon/08-warp-specialization": (
        BLACKWELL,
        lambda t: (
            t.test_elementwise_add_warp_specialized(100, 400, 32, 64, 2, 2, 4),
            t.test_matmul_warp_specialized(*SMALL, 128, 256, 64, 3, 4, 4, t.t7.schedulers[0]),
        ),
    ),
}


def imported(file: Path) -> ModuleType:
    """Less any call of a test at the top level, which is at a large size."""
    source = file.with_suffix(".py")
    tree, module = ast.parse(source.read_text()), ModuleType(file.name)
    tree.body = [s for s in tree.body if not ast.unparse(s).startswith("test_")]
    sys.modules[file.name], module.__file__ = module, str(source)
    exec(compile(tree, source, "exec"), vars(module))
    return module


def attempt(file: Path, chip: str, then) -> str:
    prune, printed = triton.runtime.Autotuner.prune_configs, io.StringIO()
    sys.path.insert(0, str(file.parent))
    with (
        warpsight.virtual_gpu(chip) as gpu,
        mock.patch.object(triton.testing.Mark, "run"),
        mock.patch.object(triton.runtime.Autotuner, "prune_configs", lambda *a: prune(*a)[:2]),
        mock.patch.dict(os.environ, PYTEST_VERSION=""),  # so the sixth has one configuration
        contextlib.redirect_stdout(printed),
    ):
        try:
            then(imported(file))
            outcome = "WRONG" if "❌" in printed.getvalue() else "right"
        except Exception as error:
            outcome = f"FAILS: {describe(error)}"
    for name in [name for name in sys.modules if name[0].isdigit()]:
        del sys.modules[name]  # the next chip imports them anew
    lines = [f"{outcome}, {len(gpu.runs)} distinct launches"]
    for run in gpu.runs:
        lines += [f"{run.kernel}: {found.severity}: {found.message}" for found in run.findings]
        lines += [f"{run.kernel}: {run.notes[-1]}"] * (run.time_us is None)
    return "\n    ".join(lines)


def main(folder: str, *wanted: str) -> None:
    print(f"Triton {triton.__version__}")
    for name, (chips, then) in TUTORIALS.items():
        for chip in chips if not wanted or name.startswith(wanted) else ():
            began = time.process_time()
            outcome = attempt(Path(folder, name).resolve(), chip, then)
            print(f"{name} on {chip}, {time.process_time() - began:.0f} s: {outcome}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
