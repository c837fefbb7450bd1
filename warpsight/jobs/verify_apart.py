"""`verify` for a caller that lives long, such as the app.

It runs the kernel's own Python and holds all of its tensors, so it gets a process of its own.
"""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from warpsight.jobs.build import Progress
from warpsight.sim.errors import InputError
from warpsight.sim.formats import runfile
from warpsight.sim.launch import Param
from warpsight.sim.params import spell_value
from warpsight.sim.run import Run

MAX_LINES = 40  # of what the child prints, to explain a failure with


def verify_apart(
    kernel: str, params: Mapping[str, Param], gpu: str | None, progress: Progress
) -> Run:
    """What `warpsight verify` would save. If `progress` raises, the child is stopped."""
    pairs = [f"{name}={spell_value(value)}" for name, value in params.items()]
    last_lines: deque[str] = deque(maxlen=MAX_LINES)
    with TemporaryDirectory() as folder:
        file = Path(folder) / "verified.run"
        flags = ["-o", str(file), *(["--gpu", gpu] if gpu else [])]
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "warpsight", "verify", *flags, "--", kernel, *pairs],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONIOENCODING": "utf-8", "TTY_COMPATIBLE": "0"},  # plain lines
            encoding="utf-8",
            errors="replace",
        ) as child:
            try:
                for line in map(str.rstrip, child.stderr or ()):
                    if line.endswith("…"):
                        progress(line.removesuffix("…"))
                    elif line:
                        last_lines.append(line[:1000])
                status = child.wait()
            finally:
                child.kill()
        if file.exists():
            return runfile.load(file)
    _, refused, why = "".join(f"\n{line}" for line in last_lines).rpartition("\nerror: ")
    if refused:
        raise InputError(why)
    last_line = last_lines[-1] if last_lines else ""
    raise InputError(f"Verifying {kernel} crashed with status {status}. {last_line}".strip())
