"""Getting a kernel's Program: from the cache, or else from the warm builder.

Building runs the kernel's own Python, displaces debuggers, sets environment variables and can
crash inside TVM. None of that should happen to the caller.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import msgspec

from warpsight.jobs import builder, cache
from warpsight.jobs.builder import Progress
from warpsight.jobs.child import SLOW_MODULES, Built, Refusal, build_here
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.old_spellings import is_users
from warpsight.sim.frontends.tirx.versions import require_tvm
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param

__all__ = ["Progress", "build", "files_of", "keep_warm", "with_tvm"]

T = TypeVar("T")
_TVM = "warpsight.jobs.tvm_loaded"
_needed: set[str] = set()  # the slow modules that kernels have imported so far
_files: defaultdict[str, set[str]] = defaultdict(set)
_loaded: set[str] = set()  # that the builder has been asked to load


def build(
    target: str,
    params: Mapping[str, Param],
    arch: str,
    progress: Progress | None = None,
    decoded: bool = False,
) -> Program:
    """The Program of "file.py:name" or "package.module:name".

    It is the Program to time. With `decoded` it is that of the first launch with all of its
    arithmetic, from which values are computed.
    """
    if entry := cache.read(target, params, arch, decoded):
        _files[target].update(filter(is_users, entry.digests or ()))
    else:
        work = partial(build_here, target, dict(params), arch, decoded)
        reply = with_tvm(work, f"Building {target}", progress)
        outcome = msgspec.json.decode(reply, type=Built | Refusal)
        _files[target].update(outcome.files)
        if isinstance(outcome, Refusal):
            raise InputError(outcome.message)
        cache.write(target, params, arch, entry := outcome.entry, decoded)
    _needed.update(entry.slow_modules)
    return entry.program


def with_tvm(
    function: Callable[[Progress], T],
    doing: str,
    progress: Progress | None = None,
    torch: bool = False,
) -> T:
    """As `builder.call`, for a function that builds kernels. `torch` keeps that loaded too."""
    if progress and not _loaded:
        progress("Loading TVM (first build only)")
    _needed.update(["torch"] * torch)
    _loaded.update(_modules())
    return builder.call(partial(_with_our_tvm, function), doing, _modules(), progress)


def keep_warm() -> None:
    """Load in the background all that the kernels so far need, so that the next build is quick."""
    if not _loaded.issuperset(_modules()):
        _loaded.update(_modules())
        builder.preload(_modules())


def files_of(target: str) -> set[str]:
    """The user's source files that this process's builds of `target` have read, even in vain."""
    return set(_files[target])


def _with_our_tvm(function: Callable[[Progress], T], progress: Progress) -> T:
    require_tvm()
    return function(progress)


def _modules() -> list[str]:
    return [_TVM, *(name for name in SLOW_MODULES if name in _needed)]
