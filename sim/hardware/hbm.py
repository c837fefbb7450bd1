"""HBM: how long a read takes, by how busy it has lately been with reads and with writes."""

import math

from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.channel import Channel
from warpsight.sim.hardware.write_back import WriteBack

ROUND_TRIPS = 2  # over which the load is averaged, so that one stage of a ring is not taken for it


class Hbm(Channel):
    """Reads meet at its banks well below the limit, and they wait whenever a bank turns to write.

    Its load is the share of the last few round trips for which it has worked.
    """

    def __init__(self, gpu: GpuFile, slowdown: float, dirty_share: float) -> None:
        super().__init__(gpu["hbm_bandwidth"], gpu["clock_max"], slowdown)
        self.write_back = WriteBack(gpu, dirty_share)
        self.at_full_load, self.behind_writes = gpu["hbm_crowding"], gpu["hbm_write_delay"]
        self.window = ROUND_TRIPS * (gpu["hbm_latency"] + gpu["hbm_spread"]) + 1
        self.load = self.write_load = 0.0
        self.seen_at = 0
        # What the load, and the writes in it, added to the latest read. In cycles at `clock_max`.
        self.crowding = self.write_delay = 0.0

    def read(self, size: float, now: int, leeway: float = 0) -> int:
        """How long it queues. The dirty bytes that it evicts take their turn too."""
        return self._carry(size, self.write_back.after_fetch(size), now, leeway)

    def make_room(self, size: float, now: int) -> int:
        """How long a store of bytes that are new to L2 waits for older ones to be written back."""
        return self._carry(0, self.write_back.after_store(size), now, 0)

    def _carry(self, read: float, written: float, now: int, leeway: float) -> int:
        if now > self.seen_at:
            left = math.exp((self.seen_at - now) / self.window)
            self.load, self.write_load, self.seen_at = self.load * left, self.write_load * left, now
        full = self.bytes_per_cycle * self.window
        own, own_writes = (read + written) / full, written / full
        # In a sample one transfer stands for many, of which half are ahead of it.
        load, write_load = self.load + own / 2, self.write_load + own_writes / 2
        if load > 1:
            load, write_load = 1, write_load / load
        self.crowding = self.at_full_load * load**3
        self.write_delay = self.behind_writes * write_load
        self.load += own
        self.write_load += own_writes
        return self.delay(read + written, now, leeway)
