"""The child process of `build`: builds and traces one kernel, and prints the result."""

import gc
import json
import os
import sys
import sysconfig
import threading
import time
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

import msgspec

from warpsight.jobs import cache
from warpsight.jobs.build import RESULT, STEP
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.frames import remember_frame_sources
from warpsight.sim.launch import Param


def _build(target: str, params: Mapping[str, Param], arch: str, decoded: bool) -> cache.CachedBuild:
    _tell(STEP, "Loading TVM (first build only)")
    _import_tvm_without_torch()
    from warpsight.sim.frontends.tirx.names import watching_allocations
    from warpsight.sim.frontends.tirx.tracer import decode, trace
    from warpsight.standin.capture import load_launch

    _tell(STEP, "Building the kernel (first build only)")
    started = time.time()
    with watching_allocations() as buffer_names:
        launch = load_launch(target, params, arch)
    _tell(STEP, "Tracing its IR (first build only)")
    program = (decode if decoded else trace)(launch, arch, buffer_names)
    files = {*program.sources, *_editable_files(target)}
    return cache.CachedBuild(cache.digests_as_of(started, files), program)


def _import_tvm_without_torch() -> None:
    """TVM loads torch if it finds it, which takes longer than most kernels take to build."""
    sys.modules["torch"] = None  # type: ignore[assignment]
    import_module("tvm")
    del sys.modules["torch"]  # a kernel's own `import torch` still works


def _editable_files(target: str) -> set[str]:
    """The loaded modules that shape the Program, less Python's own and installed libraries."""
    own_packages = "warpsight", target.partition(":")[0].partition(".")[0]
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    files = set()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        matters = name.partition(".")[0] in own_packages or not file.startswith(libraries)
        if matters and Path(file).is_file():
            files.add(file)
    return files


def _tell(kind: str, text: str) -> None:
    with open(1, "w", encoding="utf-8", errors="replace", closefd=False) as pipe:
        pipe.write(f"\n{kind}{text}\n")  # the kernel's code may have left a line open


def _end_with_parent() -> None:
    """However the parent ends, its end of our standard input closes."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # so that an `input()` does not wait for ever

    def watch() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    _end_with_parent()
    gc.disable()  # this process is short, and would spend a tenth of its time there
    remember_frame_sources()
    target, params, arch, decoded = json.loads(sys.argv[1])
    outcome: cache.CachedBuild | str
    try:
        outcome = _build(target, params, arch, decoded)
    except InputError as error:
        outcome = str(error)
    _tell(RESULT, msgspec.json.encode(outcome).decode())
    os._exit(0)  # unloading tvm in good order takes a second


if __name__ == "__main__":
    main()
