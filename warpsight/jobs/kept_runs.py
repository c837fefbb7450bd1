"""Runs on disk, so that a command or a reload does not simulate the same thing twice.

The model is deterministic, so a Run is named by all that it was made from, the model's code too.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from warpsight.jobs import cache
from warpsight.jobs import prepare as plain
from warpsight.sim.engine.context import Branches, never
from warpsight.sim.errors import InputError
from warpsight.sim.formats import runfile
from warpsight.sim.formats.atomic import replacing
from warpsight.sim.run import Run

MAX_BYTES = 200 << 20  # of all kept runs; those that were used last stay
MAX_SPANS = 1_000_000  # a larger run would push out too many others
_CODE = cache.code_digest()  # now, because the files may be edited while an app runs


@dataclass(frozen=True)
class KeepingJob(plain.Job):
    def simulate(self, full: bool = False, branches: Branches = never) -> Run:
        make = partial(super().simulate, full, branches)
        return self._kept("simulate", full, make) if branches is never else make()

    def check(self, full: bool = False) -> Run:
        return self._kept("check", full, partial(super().check, full))

    def _kept(self, work: str, full: bool, make: Callable[[], Run]) -> Run:
        key = msgspec.json.encode((_CODE, np.__version__, work, full, vars(self)))
        path = folder() / f"{hashlib.sha256(key).hexdigest()[:32]}.run"
        with suppress(InputError, OSError):  # it is missing or damaged
            run = runfile.load(path)
            path.touch()
            return run
        run = make()
        if len(run.spans) <= MAX_SPANS:
            with suppress(InputError, OSError):  # the next time then only takes longer
                _keep(run, path)
        return run


def prepare(*arguments: Any) -> KeepingJob:
    """As `prepare.prepare`, for a Job that keeps its Runs."""
    return KeepingJob(**vars(plain.prepare(*arguments)))


def folder() -> Path:
    return cache.directory() / "runs"


def _keep(run: Run, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(runfile.to_bytes(run, with_folders=True))
    total = 0
    for each in sorted(path.parent.glob("*.run"), key=lambda each: -each.stat().st_mtime_ns):
        total += each.stat().st_size
        if total > MAX_BYTES:
            each.unlink()
