"""Telling a user what a slow job is doing, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn
from rich.progress import Progress as Bar
from rich.text import Text

from warpsight.jobs.build import Progress

PATIENCE = 2  # seconds


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """A spinner that disappears afterwards on a terminal, and a line for each step elsewhere."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda step: print(f"{step}…", file=sys.stderr)
        return
    status = console.status("")

    def show(step: str) -> None:
        status.update(Text(f"{step}…"))
        status.start()

    try:
        yield show
    finally:
        status.stop()


@contextmanager
def counting(title: str) -> Iterator[Callable[[int, int], None]]:
    """Is told the steps done and their total. A bar on a terminal, and a few lines elsewhere."""
    console = Console(stderr=True)
    if not console.is_terminal:

        def line(done: int, total: int) -> None:
            if done == total or done % max(total // 4, 4) == 0:
                print(f"{title}: {done} of {total}", file=sys.stderr)

        yield line
        return
    columns = *Bar.get_default_columns(), MofNCompleteColumn()
    with Bar(*columns, console=console, transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def counting_if_slow(title: str) -> Iterator[Callable[[int, int], None]]:
    """As `counting`, but silent for a job that is over in a moment."""
    started, count = time.monotonic(), None
    with ExitStack() as stack:

        def count_if_slow(done: int, total: int) -> None:
            nonlocal count
            if time.monotonic() > started + PATIENCE:
                count = count or stack.enter_context(counting(title))
                count(done, total)

        yield count_if_slow
