"""Telling the user how far the computing of a kernel's values has come."""

import time
from collections.abc import Callable

from warpsight.jobs.builder import Progress

Count = Callable[[int, int], object]  # is told the clusters that are done, and their total


def now_and_then(progress: Progress, doing: str) -> Count:
    """Tells of a long run's progress every two seconds."""
    progress(doing)
    last = time.monotonic()

    def count(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > 2:
            last = time.monotonic()
            progress(f"{doing}: {done / total:.0%}")

    return count
