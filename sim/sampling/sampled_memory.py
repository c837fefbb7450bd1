"""L2 and HBM as a few simulated SMs see them, while all the others are only estimated.

Every tile load of the whole grid is placed in time by the Schedule. A load misses if no SM has
touched its tile for as long as it takes the grid to touch an L2's worth of others. Loads that come
while a miss is in flight wait for it too, and share its bytes.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.channel import Channel
from warpsight.sim.hardware.clock import Clock
from warpsight.sim.hardware.load_store import SECTOR_BYTES
from warpsight.sim.hardware.memory import Memory, draw, size_of
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.program import L2Contents, Program
from warpsight.sim.launch import Tensor
from warpsight.sim.sampling.prepass import Prepass
from warpsight.sim.sampling.schedule import Floats, Schedule

MAX_LOADS = 150_000  # beyond this, only every nth tile of each stream is looked at
MAX_PERIODS = 400  # over which the grid's traffic is averaged


class Outlook(NamedTuple):
    """How one load fares, and what the whole grid moves for each of its bytes."""

    share: float  # of a miss; 0 for a hit
    from_hbm: float
    from_l2: float
    crowd: float  # the groups of SMs at work


class SampledMemory(Memory):
    def __init__(
        self,
        program: Program,
        prepass: Prepass,
        schedule: Schedule,
        group: int,
        gpu: GpuFile,
        clock: Clock,
        found: L2Contents,
    ) -> None:
        super().__init__(gpu, clock, found)
        self.cluster_size = program.cluster_size
        self.crowd = crowd = float(schedule.busy_groups(np.zeros(1))[0])
        self.unplanned = Outlook(1, crowd, crowd, crowd)
        self.latest = {  # in each tensor
            tensor: Outlook(held < 1, crowd * (1 - held), crowd, crowd)
            for tensor, held in self.found.items()
        }
        self.outlooks: dict[int, deque[Outlook]] = {}  # by tile, in order of time
        self.merged_in_schedule = 1.0
        own, self.schedule = schedule.clusters_of(group), schedule
        self.work_done = np.append(0, np.cumsum(prepass.math[own]) / gpu["tensor_rate"])
        self.work_done_at = np.append(0, np.sort(schedule.end[own]))
        self.opening = True  # until HBM first runs out of work
        if len(prepass.streams):
            self._judge(list(program.tensors.values()), prepass, schedule, group)

    def _judge(
        self, tensors: list[Tensor], prepass: Prepass, schedule: Schedule, group: int
    ) -> None:
        cluster, address, cycle, size = _all_loads(prepass, schedule)
        size = _within_tensors(address, size, tensors)
        gap, duration = _gaps(address, cycle), cycle.max() + 1
        latency = self.hbm_latency + self.spread + 1
        stay = _residence(gap, size, _output_bytes(prepass, tensors), self.room, duration)
        held = np.array([self.found.get(tensor, 0) for tensor in range(len(tensors) + 2)])
        is_held = draw(address) < held.take(address >> TENSOR_SHIFT, mode="clip")
        shares = np.where(is_held, 0, _shares(gap > stay, cycle, latency))
        self.hbm_bytes = float(shares @ size)
        most = np.where(shares > 0, self.miss_merging_sms, self.merging_sms)
        neighbours = schedule.group[cluster] * self.cluster_size // most
        served = _merged(2 * np.cumsum(gap > latency) + (shares > 0), neighbours, most) * size
        self.merged_in_schedule = float(served.sum() / size.sum())

        # An SM that happens to miss first must not stand for a grid that always does.
        period = (cycle // max(2 * latency, duration / MAX_PERIODS)).astype(int)
        own = np.flatnonzero(schedule.group[cluster] == group)
        own_bytes = np.bincount(period[own], size[own], period.max() + 1)[period[own]]
        from_hbm, from_l2 = (np.bincount(period, b)[period[own]] for b in (shares * size, served))
        crowd = schedule.busy_groups(cycle[own])
        columns = shares[own], from_hbm / own_bytes, from_l2 / own_bytes, crowd
        outlooks = map(Outlook, *(column.tolist() for column in columns))
        for tile, outlook in zip(address[own].tolist(), outlooks, strict=True):
            self.outlooks.setdefault(tile, deque()).append(outlook)

    @property
    def merged(self) -> float:
        return self.merged_in_schedule

    def look_up(self, sm: int, address: int, size: int, now: int, tail: float) -> tuple[int, float]:
        tensor = address >> TENSOR_SHIFT
        # A load with no outlook of its own fares like the one before it.
        if outlooks := self.outlooks.get(address - address % SECTOR_BYTES):
            self.latest[tensor] = outlooks.popleft()
        share, from_hbm, from_l2, self.crowd = self.latest.get(tensor, self.unplanned)
        self.opening &= not self.asked or self.hbm.free_at > now
        # Later the SMs drift apart, so others have loaded while this one did not.
        queue = self.hbm.read(size * from_hbm, now, 0 if self.opening else self.hbm.window)
        if self.opening:
            queue = self._served_last(self.hbm, now, queue)
        filled = now + self.miss_latency(tail, queue) - round(self.head_start * (1 - share))
        return filled if share else now, from_l2 / self.crowd

    def wait_to_store(self, size: float, new: float, cost: float, now: int) -> int:
        if self.work_done[-1]:  # loads run ahead of stores, so the MMAs tell better how late it is
            planned = np.interp(self.clock.tensor_cycles - 1, self.work_done, self.work_done_at)
            crowd = float(self.schedule.busy_groups(planned))
        else:
            crowd = self.crowd
        for_room, for_l2 = self.queue_store(size * crowd, new * crowd, cost * crowd, now)
        return max(
            self._served_last(self.hbm, now, for_room), self._served_last(self.stores, now, for_l2)
        )

    def _served_last(self, channel: Channel, now: int, queue: int) -> int:
        """SMs in step start and store at once, and the last to finish is the last to be served."""
        return queue + int((channel.free_at - now - queue) * (1 - 1 / self.crowd))


def _all_loads(prepass: Prepass, schedule: Schedule) -> tuple[np.ndarray, ...]:
    """Each load's cluster, address, cycle and size, ordered by address and then by cycle."""
    cluster, address, stride, count, size = prepass.streams.T
    every = np.where((count > 1) & (stride != 0), math.ceil(count.sum() / MAX_LOADS), 1)
    # Streams over the same tiles must keep the same ones, wherever they start.
    first = -(address // np.maximum(np.abs(stride), 1)) * np.sign(stride) % every
    kept = np.maximum(-((first - count) // every), 0)
    stream = np.repeat(np.arange(len(kept)), kept)
    nth = np.arange(len(stream)) - np.repeat(np.cumsum(kept) - kept, kept)
    step = first[stream] + nth * every[stream]

    cluster, address = cluster[stream], address[stream] + step * stride[stream]
    address -= address % SECTOR_BYTES
    fraction = prepass.times[stream, 0] + step * prepass.times[stream, 1]
    cycle = schedule.start[cluster] + fraction * (schedule.end - schedule.start)[cluster]
    order = np.lexsort((cycle, address))
    return cluster[order], address[order], cycle[order], (size * every)[stream][order]


def _within_tensors(address: Floats, size: Floats, tensors: list[Tensor]) -> Floats:
    """Threads of a CTA may load the same bytes, so cut their tiles down to fit their tensor."""
    tensor = np.clip(address // (1 << TENSOR_SHIFT) - 1, 0, len(tensors) - 1).astype(int)
    touched = np.bincount(tensor, size * (np.diff(address, prepend=-1) != 0), len(tensors))
    return size * np.minimum([*map(size_of, tensors)] / np.maximum(touched, 1), 1)[tensor]


def _output_bytes(prepass: Prepass, tensors: list[Tensor]) -> float:
    """Stores take room in L2 too. A tensor that nothing loads is taken to be written once."""
    loaded = set((prepass.streams[:, 1] >> TENSOR_SHIFT).tolist())
    outputs = (tensor for i, tensor in enumerate(tensors, 1) if i not in loaded and tensor.shape)
    return sum(map(size_of, outputs))


def _gaps(address: Floats, cycle: Floats) -> Floats:
    """The cycles since each load's tile was last touched."""
    return np.where(np.diff(address, prepend=-1) != 0, np.inf, np.diff(cycle, prepend=0.0))


def _residence(gap: Floats, size: Floats, stored: float, room: int, duration: float) -> float:
    """How long an untouched tile stays in L2: the window in which `room` bytes are touched."""
    low, high = 0.0, duration
    for _ in range(12):
        window = (low + high) / 2
        touched = (size @ np.minimum(gap, window) + stored * window) / duration
        low, high = (window, high) if touched < room else (low, window)
    return duration if size[np.isinf(gap)].sum() + stored <= room else high


def _merged(rush: np.ndarray, neighbours: np.ndarray, most: np.ndarray) -> Floats:
    """Each load's share of one request, which neighbours in the same rush for a tile make once."""
    _, request, loads = np.unique(rush << 16 | neighbours, return_inverse=True, return_counts=True)
    return 1 / np.minimum(loads[request], most)


def _shares(misses: NDArray[np.bool_], cycle: Floats, latency: float) -> Floats:
    """For each load, 0 if it hits, and else its share of the bytes that come from HBM."""
    fetch = np.cumsum(misses) - 1
    waits = cycle - cycle[misses][fetch] < latency
    return waits / np.bincount(fetch, waits)[fetch]
