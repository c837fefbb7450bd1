"""Simulated time."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from heapq import heappop, heappush
from typing import Any

NEVER = 1 << 62


@contextmanager
def no_cycle_collection() -> Iterator[None]:
    """Events and warps come and go by the million, and the collector would keep rescanning."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class EventQueue:
    """Runs callbacks in the order of their cycle. Ties go to the one that was scheduled first."""

    def __init__(self) -> None:
        self.now = 0
        self.scheduled = 0
        # The entry that never comes spares warps a test for an empty heap.
        self.heap: list[tuple[int, int, Any, tuple[Any, ...]]] = [(NEVER, -1, None, ())]

    def at(self, cycle: int, callback: Callable[..., object], *args: Any) -> None:
        self.scheduled = order = self.scheduled + 1
        heappush(self.heap, (cycle, order, callback, args))

    @property
    def is_empty(self) -> bool:
        return len(self.heap) == 1

    def clear(self) -> None:
        self.heap[:] = [(NEVER, -1, None, ())]

    def run(self) -> None:
        """Run until nothing more is scheduled."""
        heap = self.heap
        while len(heap) > 1:
            self.now, _, callback, args = heappop(heap)
            callback(*args)
