"""Running a decoded Program on real tensors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from warpsight.sim.engine.codegen import compile_block
from warpsight.sim.engine.context import Branches
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.observed import pack
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.ir import ops
from warpsight.sim.ir.program import Observed, Program, contains, operations
from warpsight.sim.launch import TensorMap
from warpsight.sim.run import Finding
from warpsight.sim.sampling.weights import weigh
from warpsight.sim.values import accesses, tcgen05, tma, tmem, warp_mma  # noqa: F401  (handlers)
from warpsight.sim.values.faults import no_rule
from warpsight.sim.values.handlers import HANDLERS, NO_EFFECT
from warpsight.sim.values.lowering.lower import lower
from warpsight.sim.values.machine import BATCH, TmemObserver, ValueGpu
from warpsight.sim.values.memory import Bytes
from warpsight.sim.values.provenance import Provenance

MAX_OPERATIONS = 10_000_000  # as timing counts them; a few minutes
MAX_WARP_LAUNCHES = 1_000_000
RESIDENT_WARPS = 4 * BATCH  # enough that each role fills a batch
_NO_RULE = "cp_mask", "ignore_oob", "4x256b", "b6x16_p32", "b4x16_p64"


@dataclass
class Execution:
    fault: Finding | None
    branches: Branches  # how each condition on data went, for timing
    provenance: Provenance  # empty unless it was asked for
    observed: Observed  # empty unless the Program is `observing`
    # By address, the tensor maps that it wrote. None is one that it overwrote, or left unfinished.
    maps: dict[int, TensorMap | None] = field(default_factory=dict)


def require_computable(timed: Program, gpu: GpuFile) -> None:
    """Refuse at once a launch whose values would take many minutes."""
    size = timed.clusters * timed.cluster_size * timed.warps / MAX_WARP_LAUNCHES
    if size <= 1 and (weights := weigh(timed, gpu)):
        size = weights.spans.sum() / MAX_OPERATIONS
    if size > 1:
        halvings = int(np.ceil(np.log2(size)))
        raise InputError(
            f"This launch is {size:,.1f} times the largest whose values Warpsight computes "
            f"({MAX_OPERATIONS:,} operations or {MAX_WARP_LAUNCHES:,} warps). Use a shape with "
            f"1/{2**halvings} of the work, or `warpsight run --no-values` for its time alone."
        )


class Executable:
    """Raises InputError for an instruction that has no rule for its values."""

    def __init__(self, decoded: Program) -> None:
        for op in operations(decoded.body, ops.Op):
            masks_columns = op.has("ws") and any(each != 0 for each in op.extras)
            if masks_columns or (not isinstance(op, ops.LdMatrix) and any(map(op.has, _NO_RULE))):
                raise no_rule(op.spelling, decoded.sites.get(op.site))
        self.lowered = lower(decoded, NO_EFFECT)
        program = self.lowered.program
        self.code = compile_block(program.body, program.array_sizes, HANDLERS)

    def run(
        self,
        memory: Mapping[str, Bytes],
        gpu: GpuFile,
        progress: Callable[[int, int], object] | None = None,
        traces: bool = False,
        on_tmem: TmemObserver | None = None,
    ) -> Execution:
        """Changes `memory`, which holds each tensor's bytes. `traces` fills the provenance."""
        program, machine, fault = self.lowered.program, None, None
        # Once glibc has freed a large block, it keeps the pages of smaller ones for reuse.
        np.empty(30 << 20, np.uint8)
        try:
            with np.errstate(all="ignore"):
                resident = self._resident(gpu)
                machine = ValueGpu(self.lowered, self.code, memory, resident, traces)
                machine.on_tmem = on_tmem
                machine.run(progress)
        except KernelFault as error:
            fault = error.finding(program.sites)
        outcomes = machine.outcomes if machine else {}

        def branches(block: int, warp: int, site: int, occurrence: int) -> bool:
            taken = outcomes.get((block, warp, site), ())
            return occurrence < len(taken) and taken[occurrence]

        if not machine:
            return Execution(fault, branches, Provenance(), {})
        maps = dict(machine.maps.left_behind())
        return Execution(fault, branches, machine.provenance, pack(machine.observed), maps)

    def _resident(self, gpu: GpuFile) -> int:
        """The clusters that run at once. Those that may wait for each other need a whole GPU."""
        program = self.lowered.program
        whole_gpu = gpu.whole("sm_count") // program.cluster_size * occupancy(program, gpu)
        enough = max(RESIDENT_WARPS // (program.cluster_size * program.warps), 1)
        meet = contains(program.body, ops.CoherentLoad) or contains(program.body, ops.Atomic)
        return min(whole_gpu if meet else enough, program.clusters)
