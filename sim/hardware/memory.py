"""L2 and HBM, which all SMs share."""

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from warpsight.sim.dtypes import bits_of
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.clock import Clock
from warpsight.sim.hardware.write_back import WriteBack
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.program import L2Contents
from warpsight.sim.launch import Tensor

CLOCK_PERIOD = 8192  # cycles between looks at the SM clock and the load


def size_of(tensor: Tensor) -> float:
    """In bytes. A tensor of unknown shape is taken to be too large for any cache."""
    return math.prod(tensor.shape) * bits_of(tensor.dtype) / 8 if tensor.shape else math.inf


def draw(address: Any) -> Any:
    """A number from 0 to 1 that is fixed for an address, or for each of an array of them."""
    return (address % (1 << TENSOR_SHIFT) // 32) ** 0.5 * 1e3 % 1


class Channel:
    """A limit on the average rate. A transfer waits for earlier ones, and is not slowed itself."""

    def __init__(self, gpu: GpuFile, bandwidth: str, crowding: str) -> None:
        self.at_full_load, self.crowding, self.carried = gpu[crowding], 0, 0.0
        self.bytes_per_cycle = gpu[bandwidth] * 1e6 / gpu["clock_max"]  # from TB/s and MHz
        self.at_max_clock = self.bytes_per_cycle
        self.free_at = self.busy = 0.0  # `busy` counts the cycles in which it has worked

    def delay(self, size: float, now: int) -> int:
        start = self.free_at if self.free_at > now else now
        self.free_at = start + size / self.bytes_per_cycle
        self.carried += size
        self.busy += self.free_at - start
        return int(start) - now

    def review(self, cycles: int, slowdown: float) -> None:
        """Requests meet at banks and links well below the limit, more so under load."""
        load = min(self.carried / self.bytes_per_cycle / cycles, 1)
        self.crowding, self.carried = int(self.at_full_load * load**2), 0.0
        self.bytes_per_cycle = self.at_max_clock * slowdown


@dataclass(slots=True)
class CachedTile:
    size: int
    filled_at: int
    wanted_at: int = 0  # when the latest rush for it began
    askers: int = 0  # a bit for each SM that has asked in that rush


class Memory:
    """L2 holds whole tiles, or lines, and evicts the least recently used.

    It acts much smaller than it is. Each half keeps its own copy of what its SMs read, and starts
    to evict before it is full. And one evicted line makes its whole tile wait for HBM.
    """

    def __init__(self, gpu: GpuFile, clock: Clock, found: L2Contents) -> None:
        self.l2 = Channel(gpu, "l2_bandwidth", "l2_crowding")
        self.stores = Channel(gpu, "l2_store_bandwidth", "l2_crowding")
        self.hbm = Channel(gpu, "hbm_bandwidth", "hbm_crowding")
        self.l2_latency, self.hbm_latency = gpu.whole("l2_latency"), gpu.whole("hbm_latency")
        self.spread, self.spread_bytes = gpu["hbm_spread"], gpu["hbm_spread_bytes"]
        self.head_start = gpu.whole("hbm_head_start")
        self.room = round(gpu["l2_size"] * gpu["l2_reach"])
        self.write_back = WriteBack(gpu, found.dirty)
        self.found = dict(enumerate(found.held, 1))  # by the top bits of an address
        self.held: OrderedDict[int, CachedTile] = OrderedDict()  # by address
        self.merging_sms = gpu.whole("l2_merging_sms")
        self.miss_merging_sms = max(gpu.whole("l2_miss_merging_sms"), self.merging_sms)
        self.asked = self.served = 0.0  # bytes, before and after merging
        self.clock = clock
        self.request_bytes = gpu["l2_request_bytes"]
        for channel in (self.l2, self.stores, self.hbm):
            channel.review(1, clock.slowdown)
        self.crowd = 1.0  # how many transfers each simulated one stands for
        self.line_bytes = 0.0  # that the simulated threads loaded by themselves
        self.hbm_bytes = 0.0  # that the whole grid read

    def read(self, sm: int, address: int, size: int, now: int, together: int) -> tuple[int, bool]:
        """When the data reaches the SM, and whether it had to wait for HBM.

        It is part of a request for `together` bytes, which is complete when its slowest line is.
        """
        if now > self.clock.set_at + CLOCK_PERIOD:
            self._follow_clock(now)
        idle = self.hbm_latency + self.spread * min(1, together / self.spread_bytes)
        latency = int((idle + self.hbm.crowding) / self.clock.slowdown) + self.l2.crowding
        filled, cost = self.look_up(sm, address, size, now, latency)
        self.asked += size
        self.served += size * cost
        hit = now + self.l2_latency + self.l2.crowding
        queued = hit + self.l2.delay(size * cost * self.crowd, now)
        return filled if filled > queued else queued, filled > hit

    def read_again(self, size: float, now: int) -> None:
        """Bytes that an SM has just asked for, and asks for once more."""
        self.l2.delay(size * self.crowd, now)

    def _follow_clock(self, now: int) -> None:
        """L2 and HBM have clocks of their own, so they do more in each cycle of a slower SM."""
        cycles = now - self.clock.set_at
        self.clock.update(now, self.crowd, self.l2.busy)
        for channel in (self.l2, self.stores, self.hbm):
            channel.review(cycles, self.clock.slowdown)

    def write(self, address: int, size: int, now: int, lines: int = 0) -> int:
        """When L2 has the data. Each of its `lines` is a request, however little it holds."""
        self.hold(address, size, now)
        new = size * (1 - self.found.get(address >> TENSOR_SHIFT, 0))
        cost = max(size, lines * self.request_bytes)
        return now + self.l2_latency + self.wait_to_store(size, new, cost, now)

    def wait_to_store(self, size: float, new: float, cost: float, now: int) -> int:
        """`new` of its bytes need room in L2, and it takes L2 as long as `cost` bytes."""
        return max(self.queue_store(size, new, cost, now))

    def queue_store(self, size: float, new: float, cost: float, now: int) -> tuple[int, int]:
        """How long it waits for older data to be written back, and for its turn at L2."""
        self.l2.delay(size, now)  # loads and stores use the same slices
        return self.hbm.delay(self.write_back.after_store(new), now), self.stores.delay(cost, now)

    def fetch(self, size: float, now: int) -> int:
        """How long a read of HBM queues. The dirty bytes that it evicts take their turn too."""
        self.l2.delay(size, now)  # filling a line takes a slice as long as reading it
        return self.hbm.delay(size + self.write_back.after_fetch(size), now)

    def look_up(
        self, sm: int, address: int, size: int, now: int, latency: int
    ) -> tuple[int, float]:
        """When L2 has a tile, and the share of its bytes that this request costs L2.

        A tile that is on its way for another SM is no hit: this one waits for it too. And when
        neighbouring SMs want it at once, their requests merge on the way. A miss is open for
        longer, so more of them do.
        """
        if held := self.held.get(address):
            self.held.move_to_end(address)
        elif self.found and draw(address) < self.found.get(address >> TENSOR_SHIFT, 0):
            held = self.hold(address, size, now)
        else:
            self.hbm_bytes += size
            held = self.hold(address, size, now + latency + self.fetch(size, now))
        if now > held.wanted_at + latency:
            held.wanted_at, held.askers = now, 0
        before, held.askers = held.askers, held.askers | 1 << sm
        most = self.miss_merging_sms if held.filled_at > now else self.merging_sms
        neighbours = (1 << most) - 1 << sm - sm % most
        return held.filled_at - (self.head_start if before else 0), not before & neighbours

    @property
    def merged(self) -> float:
        """The bytes that L2 serves for each that the grid asks for."""
        return self.served / self.asked if self.asked else 1.0

    def hold(self, address: int, size: int, filled: int) -> CachedTile:
        if old := self.held.pop(address, None):
            self.room += old.size
        held = self.held[address] = CachedTile(size, filled)
        self.room -= size
        while self.room < 0:
            self.room += self.held.popitem(last=False)[1].size
        return held
