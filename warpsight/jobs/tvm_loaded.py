"""Importing this makes a process ready to build. Only the warm builder does so."""

import sys
from importlib import import_module

from warpsight.sim.frontends.tirx.frames import remember_frame_sources

remember_frame_sources()
if "torch" not in sys.modules:
    # TVM loads torch if it finds it, which takes longer than most kernels take to build.
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import_module("tvm")
    finally:
        del sys.modules["torch"]  # a kernel's own `import torch` still works
for module in (
    "tvm.script.tirx",
    "tvm.backend.cuda.lang.pipeline",
    "tvm.backend.cuda.lang.tile_scheduler",
    "warpsight.standin.capture",
    "warpsight.jobs.build",
    "warpsight.sim.frontends.tirx.names",
    "warpsight.sim.frontends.tirx.old_calls",
):
    import_module(module)
