"""Importing this makes a process ready to build. Only the warm builder does so."""

import inspect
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
for module in ("tvm.script.tirx", "warpsight.standin.capture", "warpsight.jobs.build"):
    import_module(module)
import_module("warpsight.sim.frontends.tirx.names")
inspect.stack()  # its first call maps every module to its file, and no build should pay for that
