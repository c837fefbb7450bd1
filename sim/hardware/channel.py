"""A path with a limit on its bandwidth, such as L2's or HBM's."""


class Channel:
    """A limit on the average rate. A transfer waits for earlier ones, and is not slowed itself."""

    def __init__(self, terabytes_a_second: float, clock_max: float, slowdown: float) -> None:
        self.at_max_clock = terabytes_a_second * 1e6 / clock_max
        self.free_at = self.busy = 0.0  # `busy` counts the cycles in which it has worked
        self.follow_clock(slowdown)

    def follow_clock(self, slowdown: float) -> None:
        """It has a clock of its own, so it does more in each cycle of a slower SM."""
        self.bytes_per_cycle = self.at_max_clock * slowdown

    def delay(self, size: float, now: int, leeway: float = 0) -> int:
        """It may use up to `leeway` past cycles, if they were idle."""
        earliest = now - leeway
        start = self.free_at if self.free_at > earliest else earliest
        self.free_at = start + size / self.bytes_per_cycle
        self.busy += self.free_at - start
        return int(start) - now if start > now else 0
