"""What `build` runs in the warm builder: building and tracing one kernel."""

import gc
import sys
import sysconfig
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from warpsight.jobs import cache
from warpsight.jobs.builder import Progress
from warpsight.jobs.fork_server import STARTED
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.old_spellings import is_users
from warpsight.sim.launch import Param

_TRITON = "warpsight.jobs.triton_loaded"
# What the builder may keep loaded once a kernel has needed it: each is slow, and holds no kernel.
SLOW_MODULES = (
    "torch",
    "torch._dynamo",
    "pytest",
    "warpsight.standin.shapes",
    "warpsight.standin.cuda",
    "warpsight.standin.tensors",
    _TRITON,
)


class Refusal(msgspec.Struct, tag=True):
    message: str
    files: list[str]  # of the user's, that were read until then


class Built(msgspec.Struct, tag=True):
    entry: cache.CachedBuild
    files: list[str]


def build_here(
    target: str, params: Mapping[str, Param], arch: str, decoded: bool, progress: Progress
) -> bytes:
    """A Built or a Refusal as JSON, so that a new Program is just what the cache will give."""
    gc.disable()  # this process is short, and would spend a tenth of its time there
    opened = _watch_opened_sources()
    outcome: Built | Refusal
    try:
        entry = _build(target, params, arch, decoded, progress)
        outcome = Built(entry, sorted(opened))
    except InputError as error:
        outcome = Refusal(str(error), sorted(opened))
    return msgspec.json.encode(outcome)


def _build(
    target: str, params: Mapping[str, Param], arch: str, decoded: bool, progress: Progress
) -> cache.CachedBuild:
    from warpsight.jobs.steered import trace_target  # these load tvm
    from warpsight.sim.frontends.tirx.names import watching_allocations
    from warpsight.sim.frontends.tirx.tracer import decode
    from warpsight.standin.capture import load_launch

    progress("Building the kernel (first build only)")
    started, preloaded = time.time(), _editable_files(target)
    with watching_allocations() as buffer_names:
        launch = load_launch(target, params, arch)
    progress("Tracing its IR (first build only)")
    if decoded:
        program = decode(launch, arch, buffer_names)
    else:
        program = trace_target(target, params, launch, arch, buffer_names, progress)
    files = {*program.sources, *_editable_files(target)}
    read_at = dict.fromkeys(files, started) | dict.fromkeys(preloaded, STARTED)
    slow_modules = [name for name in SLOW_MODULES if name in sys.modules and name != _TRITON]
    slow_modules += [_TRITON] * (program.language != "TIRx")
    return cache.CachedBuild(cache.digests_as_read(read_at), program, slow_modules)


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


def _watch_opened_sources() -> set[str]:
    """Unlike `sys.modules`, this has a module that fails to import, which is the one to mend."""
    opened: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (file := str(arguments[0])).endswith(".py") and is_users(file):
            opened.add(str(Path(file).absolute()))

    sys.addaudithook(note)
    return opened
