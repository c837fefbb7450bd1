"""Running many tasks at once. Each must do its work through `builder.call`, and only wait here."""

import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from warpsight.jobs import builder

K = TypeVar("K")
T = TypeVar("T")
MAX_WORKERS = 8  # a large simulation can take most of a gigabyte


def in_threads(tasks: Mapping[K, Callable[[], T]]) -> Generator[tuple[K, T], None, None]:
    """Each task's key and result, as it ends. Closing this stops the tasks that are running."""
    from joblib import cpu_count  # it heeds a container's limit, and is slow to load

    cancel = threading.Event()
    pool = ThreadPoolExecutor(min(cpu_count(), MAX_WORKERS), "", builder.CANCEL.set, (cancel,))
    try:
        keys = {pool.submit(task): key for key, task in tasks.items()}
        yield from ((keys[done], done.result()) for done in as_completed(keys))
    finally:
        cancel.set()
        pool.shutdown(cancel_futures=True)
