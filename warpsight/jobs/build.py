"""Getting a kernel's Program: from the cache, or else from a child process.

Building runs the kernel's own Python, displaces debuggers, sets environment variables and can
crash inside TVM. None of that should happen to the caller.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping

import msgspec

from warpsight.jobs import cache
from warpsight.sim.errors import InputError
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param

Progress = Callable[[str], object]  # is told each step of a slow job as it starts
# These start the child's own lines, among whatever the kernel's code prints.
STEP, RESULT = "warpsight step: ", "warpsight result: "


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
    if program := cache.read(target, params, arch, decoded):
        return program
    entry = _ask_child(target, params, arch, progress, decoded)
    if isinstance(entry, str):
        raise InputError(entry)
    cache.write(target, params, arch, entry, decoded)
    return entry.program


def _ask_child(
    target: str, params: Mapping[str, Param], arch: str, progress: Progress | None, decoded: bool
) -> cache.CachedBuild | str:
    """The result comes through a pipe, so a build needs no disk and leaves no file behind."""
    job = json.dumps([target, dict(params), arch, decoded])
    last_line = ""
    with subprocess.Popen(
        [sys.executable, "-P", "-B", "-m", "warpsight.jobs.child", job],
        stdin=subprocess.PIPE,  # never written: the child ends when this closes
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            for line in child.stdout or ():
                if line.startswith(RESULT):
                    return msgspec.json.decode(
                        line.removeprefix(RESULT), type=cache.CachedBuild | str
                    )
                if not line.startswith(STEP):
                    last_line = line.strip()[:300] or last_line
                elif progress:
                    progress(line.removeprefix(STEP).strip())
            status = child.wait()
        finally:
            child.kill()
    if status < 0:
        return (
            f"Building {target} crashed ({signal.strsignal(-status)}) in TVM or the kernel's own "
            "code. Call it under `python -X faulthandler` to see the line."
        )
    return f"Building {target} crashed with status {status}. {last_line}".strip()
