"""Telling a user what a slow job is doing, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn
from rich.progress import Progress as Bar
from rich.text import Text

from warpsight.jobs.build import Progress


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
