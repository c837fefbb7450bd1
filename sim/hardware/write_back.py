"""The bytes in L2 that HBM does not have yet, and when they are written back."""

import math

from warpsight.sim.gpu import GpuFile


class WriteBack:
    """L2 keeps a store until it needs the room. So a kernel pays for what the one before it wrote,
    and its own last stores cost it nothing.

    HBM must turn its bus round to write, so a written byte takes longer than a read one. Bytes are
    counted here as the bytes of reads that take as long.
    """

    def __init__(self, gpu: GpuFile, dirty_share: float = 1) -> None:
        self.capacity, self.write_cost = gpu["l2_size"], gpu["hbm_write_cost"]
        self.most_dirty = gpu["l2_size"] * gpu["l2_dirty_share"]
        self.dirty = self.most_dirty * dirty_share

    def after_fetch(self, size: float) -> float:
        """The bytes to write back. Old lines tend to go first, but not strictly.

        On the H100, none is left once twice L2's size has been read, and a quarter half way there.
        """
        if not self.dirty:
            return 0
        left = math.sqrt(self.dirty / self.most_dirty) - size / (2 * self.capacity)
        evicted = self.dirty - self.most_dirty * max(left, 0) ** 2
        self.dirty -= evicted
        return evicted

    def after_store(self, size: float) -> float:
        evicted = self.after_fetch(size)
        size *= self.write_cost
        excess = max(self.dirty + size - self.most_dirty, 0)
        self.dirty += size - excess
        return evicted + excess
