"""L2 and HBM, which all SMs share."""

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from warpsight.sim.dtypes import bits_of
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.channel import Channel
from warpsight.sim.hardware.clock import Clock
from warpsight.sim.hardware.hbm import Hbm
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
        self.l2 = Channel(gpu["l2_bandwidth"], gpu["clock_max"], clock.slowdown)
        self.stores = Channel(gpu["l2_store_bandwidth"], gpu["clock_max"], clock.slowdown)
        self.hbm = Hbm(gpu, clock.slowdown, found.dirty)
        self.at_full_load, self.crowding = gpu["l2_crowding"], 0
        self.busy_before = 0.0  # L2's, at the last look
        self.l2_latency, self.hbm_latency = gpu.whole("l2_latency"), gpu.whole("hbm_latency")
        self.spread, self.spread_bytes = gpu["hbm_spread"], gpu.whole("hbm_spread_bytes")
        self.head_start = gpu.whole("hbm_head_start")
        self.room = round(gpu["l2_size"] * gpu["l2_reach"])
        self.found = dict(enumerate(found.held, 1))  # by the top bits of an address
        self.held: OrderedDict[int, CachedTile] = OrderedDict()  # by address
        self.merging_sms = gpu.whole("l2_merging_sms")
        self.miss_merging_sms = max(gpu.whole("l2_miss_merging_sms"), self.merging_sms)
        self.asked = self.served = 0.0  # bytes, before and after merging
        self.clock = clock
        self.request_bytes = gpu["l2_request_bytes"]
        self.crowd = 1.0  # how many transfers each simulated one stands for
        self.line_bytes = 0.0  # that the simulated threads loaded by themselves
        self.hbm_bytes = 0.0  # that the whole grid read

    def read(self, sm: int, address: int, size: int, now: int, together: int) -> tuple[int, bool]:
        """When the data reaches the SM, and whether it had to wait for HBM.

        It is part of a request for `together` bytes, which is complete when its slowest line is.
        """
        if now > self.clock.set_at + CLOCK_PERIOD:
            self._follow_clock(now)
        tail = min(1, together / self.spread_bytes)
        filled, cost = self.look_up(sm, address, size, now, tail)
        self.asked += size
        self.served += size * cost
        hit = now + self.l2_latency + self.crowding
        queued = hit + self.l2.delay(size * cost * self.crowd, now)
        return filled if filled > queued else queued, filled > hit

    def read_again(self, size: float, now: int) -> None:
        """Bytes that an SM has just asked for, and asks for once more."""
        self.l2.delay(size * self.crowd, now)

    def _follow_clock(self, now: int) -> None:
        """Requests also meet at L2's banks and links well below the limit, more so under load."""
        load = min((self.l2.busy - self.busy_before) / (now - self.clock.set_at), 1)
        self.crowding, self.busy_before = int(self.at_full_load * load**2), self.l2.busy
        self.clock.update(now, self.crowd, self.l2.busy)
        for channel in (self.l2, self.stores, self.hbm):
            channel.follow_clock(self.clock.slowdown)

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
        return self.hbm.make_room(new, now), self.stores.delay(cost, now)

    def miss_latency(self, tail: float, queue: int = 0) -> int:
        """A request of many lines meets the whole `tail` of slow ones, and a small one a share.

        Of what a load adds it meets more: about a third for 4 lines, and two thirds for 16.
        `queue` is the wait at HBM's limit, which takes the place of its crowding if it is longer.
        """
        hbm, slowdown, met = self.hbm, self.clock.slowdown, math.sqrt(tail)
        unqueued = self.hbm_latency + tail * self.spread + met * hbm.write_delay
        return int(unqueued / slowdown + max(met * hbm.crowding / slowdown, queue)) + self.crowding

    def look_up(self, sm: int, address: int, size: int, now: int, tail: float) -> tuple[int, float]:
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
            held = self.hold(address, size, now + self.miss_latency(tail, self.hbm.read(size, now)))
        if now > held.wanted_at + self.miss_latency(tail):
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
