"""Simulated time, and what a script's timers read from it."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest import mock

from warpsight.sim.frontends.tirx.old_spellings import is_users

NO_TIME_FOR_TORCH = (
    "torch's own operations run on the CPU and take no simulated time. A timer around nothing "
    "else reads nan, so there is no comparison with cuBLAS or cuDNN."
)
NO_TIME_FOR_KERNEL = "A timer around a launch that has no simulated time reads nan."


class Moment(NamedTuple):
    """All that the GPU has done so far."""

    time_us: float = 0
    launches: int = 0
    untimed: int = 0  # those of the launches that have no time
    torch_calls: int = 0


class Clock:
    """Launches run one after another, whatever their streams, and only they take time."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self.now, self.tell = Moment(), tell

    def add_launch(self, time_us: float | None) -> None:
        self.now = self.now._replace(
            time_us=self.now.time_us + (time_us or 0),
            launches=self.now.launches + 1,
            untimed=self.now.untimed + (time_us is None),
        )

    def add_torch_call(self) -> None:
        self.now = self.now._replace(torch_calls=self.now.torch_calls + 1)

    def seconds(self, start: Moment, end: Moment) -> float:
        """NaN where there is no honest answer. It spreads to whatever is computed from it."""
        if end.untimed != start.untimed:
            self.tell(NO_TIME_FOR_KERNEL)
            return math.nan
        if end.torch_calls != start.torch_calls:
            self.tell(NO_TIME_FOR_TORCH)
            if end.launches == start.launches:
                return math.nan
        return (end.time_us - start.time_us) / 1e6


class _Reading(float):
    """The real time. Two that have work for the GPU between them differ by its simulated time."""

    clock: Clock
    moment: Moment

    def __sub__(self, other: Any) -> float:
        is_comparable = isinstance(other, _Reading) and other.clock is self.clock
        if is_comparable and other.moment != self.moment:
            return self.clock.seconds(other.moment, self.moment)
        return super().__sub__(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


@contextmanager
def host_timers(clock: Clock) -> Iterator[None]:
    """For the user's own code only: pytest's durations and a library's time-outs stay real."""

    def timer(real: Callable[[], float]) -> Callable[[], float]:
        def read() -> float:
            if not is_users(sys._getframe(1).f_code.co_filename):
                return real()
            reading = _Reading(real())
            reading.clock, reading.moment = clock, clock.now
            return reading

        return read

    with ExitStack() as stack:
        for name in ("perf_counter", "monotonic", "time"):
            stack.enter_context(mock.patch.object(time, name, timer(getattr(time, name))))
        yield
