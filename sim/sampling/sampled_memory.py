"""L2 and HBM as a few simulated SMs see them, while all the others are only estimated.

Every tile load of the whole grid is placed in time by the Plan. A load misses if no SM has
touched its tile for as long as it takes the grid to touch an L2's worth of others. Loads that come
while a miss is in flight wait for it too, and share its bytes.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.load_store import SECTOR_BYTES
from warpsight.sim.hardware.memory import Channel, Memory, size_of
from warpsight.sim.ir.program import TENSOR_SHIFT, Program
from warpsight.sim.launch import Tensor
from warpsight.sim.sampling.prepass import Survey
from warpsight.sim.sampling.schedule import Floats, Plan

MAX_LOADS = 150_000  # beyond this, only every nth tile of each stream is looked at
MAX_PERIODS = 400  # over which the grid's traffic is averaged


class Verdict(NamedTuple):
    """How one load fares, and what the whole grid moves for each of its bytes."""

    share: float  # of a miss; 0 for a hit
    from_hbm: float
    from_l2: float
    crowd: float  # the groups of SMs at work


class SampledMemory(Memory):
    def __init__(
        self, gpu: GpuFile, program: Program, survey: Survey, plan: Plan, group: int
    ) -> None:
        super().__init__(gpu)
        self.cluster_size = math.prod(program.cluster)
        self.crowd = crowd = float(plan.busy_groups(np.zeros(1))[0])
        self.unplanned = Verdict(1, crowd, crowd, crowd)
        self.latest: dict[int, Verdict] = {}  # in each tensor
        self.verdicts: dict[int, deque[Verdict]] = {}  # by tile, in order of time
        self.merged_in_plan = 1.0
        own, self.plan = plan.clusters_of(group), plan
        self.work_done = np.append(0, np.cumsum(survey.math[own]) / gpu["tensor_rate"])
        self.work_done_at = np.append(0, np.sort(plan.end[own]))
        self.opening = True  # until HBM first runs out of work
        if len(survey.streams):
            self._judge(list(program.tensors.values()), survey, plan, group)

    def _judge(self, tensors: list[Tensor], survey: Survey, plan: Plan, group: int) -> None:
        cluster, address, cycle, size = _all_loads(survey, plan)
        size = _within_tensors(address, size, tensors)
        gap, duration = _gaps(address, cycle), cycle.max() + 1
        latency = self.hbm_latency + self.spread + 1
        stay = _residence(gap, size, _output_bytes(survey, tensors), self.room, duration)
        shares = _shares(gap > stay, cycle, latency)
        self.hbm_bytes = float(shares @ size)
        neighbours = plan.group[cluster] * self.cluster_size // self.merging_sms
        served = _merged(np.cumsum(gap > latency), neighbours, self.merging_sms) * size
        self.merged_in_plan = float(served.sum() / size.sum())

        # An SM that happens to miss first must not stand for a grid that always does.
        period = (cycle // max(2 * latency, duration / MAX_PERIODS)).astype(int)
        own = np.flatnonzero(plan.group[cluster] == group)
        own_bytes = np.bincount(period[own], size[own], period.max() + 1)[period[own]]
        from_hbm, from_l2 = (np.bincount(period, b)[period[own]] for b in (shares * size, served))
        crowd = plan.busy_groups(cycle[own])
        columns = shares[own], from_hbm / own_bytes, from_l2 / own_bytes, crowd
        verdicts = map(Verdict, *(column.tolist() for column in columns))
        for tile, verdict in zip(address[own].tolist(), verdicts, strict=True):
            self.verdicts.setdefault(tile, deque()).append(verdict)

    @property
    def merged(self) -> float:
        return self.merged_in_plan

    def look_up(
        self, sm: int, address: int, size: int, now: int, latency: int
    ) -> tuple[int, float]:
        tensor = address >> TENSOR_SHIFT
        # A load with no verdict of its own fares like the one before it.
        if verdicts := self.verdicts.get(address - address % SECTOR_BYTES):
            self.latest[tensor] = verdicts.popleft()
        share, from_hbm, from_l2, self.crowd = self.latest.get(tensor, self.unplanned)
        self.opening &= not self.asked or self.hbm.free_at > now
        queue = self.fetch(size * from_hbm, now)
        if self.opening:
            queue = self._served_last(self.hbm, now, queue)
        filled = now + latency + queue - round(self.head_start * (1 - share))
        return filled if share else now, from_l2 / self.crowd

    def wait_to_store(self, size: int, now: int) -> int:
        if self.work_done[-1]:  # loads run ahead of stores, so the MMAs tell better how late it is
            planned = np.interp(self.tensor_cycles - 1, self.work_done, self.work_done_at)
            crowd = float(self.plan.busy_groups(planned))
        else:
            crowd = self.crowd
        for_room = self.hbm.delay(self.write_back.after_store(size * crowd), now)
        for_l2 = self.stores.delay(size * crowd, now)
        return max(
            self._served_last(self.hbm, now, for_room), self._served_last(self.stores, now, for_l2)
        )

    def _served_last(self, channel: Channel, now: int, queue: int) -> int:
        """SMs in step start and store at once, and the last to finish is the last to be served."""
        return queue + int((channel.free_at - now - queue) * (1 - 1 / self.crowd))


def _all_loads(survey: Survey, plan: Plan) -> tuple[np.ndarray, ...]:
    """Each load's cluster, address, cycle and size, ordered by address and then by cycle."""
    cluster, address, stride, count, size = survey.streams.T
    every = np.where((count > 1) & (stride != 0), math.ceil(count.sum() / MAX_LOADS), 1)
    # Streams over the same tiles must keep the same ones, wherever they start.
    first = -(address // np.maximum(np.abs(stride), 1)) * np.sign(stride) % every
    kept = np.maximum(-((first - count) // every), 0)
    stream = np.repeat(np.arange(len(kept)), kept)
    nth = np.arange(len(stream)) - np.repeat(np.cumsum(kept) - kept, kept)
    step = first[stream] + nth * every[stream]

    cluster, address = cluster[stream], address[stream] + step * stride[stream]
    address -= address % SECTOR_BYTES
    fraction = survey.times[stream, 0] + step * survey.times[stream, 1]
    cycle = plan.start[cluster] + fraction * (plan.end - plan.start)[cluster]
    order = np.lexsort((cycle, address))
    return cluster[order], address[order], cycle[order], (size * every)[stream][order]


def _within_tensors(address: Floats, size: Floats, tensors: list[Tensor]) -> Floats:
    """Threads of a CTA may load the same bytes, so cut their tiles down to fit their tensor."""
    tensor = np.clip(address // (1 << TENSOR_SHIFT) - 1, 0, len(tensors) - 1).astype(int)
    touched = np.bincount(tensor, size * (np.diff(address, prepend=-1) != 0), len(tensors))
    return size * np.minimum([*map(size_of, tensors)] / np.maximum(touched, 1), 1)[tensor]


def _output_bytes(survey: Survey, tensors: list[Tensor]) -> float:
    """Stores take room in L2 too. A tensor that nothing loads is taken to be written once."""
    loaded = set((survey.streams[:, 1] >> TENSOR_SHIFT).tolist())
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


def _merged(rush: np.ndarray, neighbours: np.ndarray, most: int) -> Floats:
    """Each load's share of one request, which neighbours in the same rush for a tile make once."""
    _, request, loads = np.unique(rush << 16 | neighbours, return_inverse=True, return_counts=True)
    return 1 / np.minimum(loads[request], most)


def _shares(misses: NDArray[np.bool_], cycle: Floats, latency: float) -> Floats:
    """For each load, 0 if it hits, and else its share of the bytes that come from HBM."""
    fetch = np.cumsum(misses) - 1
    waits = cycle - cycle[misses][fetch] < latency
    return waits / np.bincount(fetch, waits)[fetch]
