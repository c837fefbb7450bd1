"""Noticing that a kernel's file, or a module of the user's that it imports, has been saved."""

import time
from contextlib import suppress
from pathlib import Path

from warpsight.jobs.build import files_of
from warpsight.jobs.lookup import look_up
from warpsight.sim.errors import InputError


class Watch:
    """Make one just before a build, so that a save during the build counts too."""

    def __init__(self, kernel: str) -> None:
        self.target = ""  # stays empty for a kernel that has no files of the user's
        with suppress(InputError):
            if not (target := look_up(kernel, {}).target).startswith("warpsight."):
                self.target = target
        self.started = time.time_ns()
        self.seen = self._save_times()

    def has_changed(self) -> bool:
        times = self._save_times()
        # The build has shown which modules the kernel imports.
        for file in times.keys() - self.seen.keys():
            if not self.started <= times[file] <= time.time_ns():
                self.seen[file] = times[file]
        return any(saved != self.seen.get(file) for file, saved in times.items())

    def _save_times(self) -> dict[str, int]:
        where = self.target.rpartition(":")[0]
        times = {}
        for file in files_of(self.target) | ({where} if where.endswith(".py") else set()):
            with suppress(OSError):  # an editor may remove a file for a moment while it saves
                times[file] = Path(file).stat().st_mtime_ns
        return times
