"""The one result type, simulated or measured. Every view reads a Run and nothing else."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import PurePath
from typing import Any, Literal

import msgspec
from msgspec import field

from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.program import Region, Site
from warpsight.sim.launch import Param, Tensor, TensorMap
from warpsight.sim.params import spell_call
from warpsight.sim.rules import Kind, Severity
from warpsight.sim.tables import BarrierKind, Table, empty


class Origin(msgspec.Struct, frozen=True):
    """Where a run's numbers come from."""

    kind: Literal["simulated", "measured", "published"]
    device: str
    method: str
    date: str | None = None
    versions: dict[str, str] = {}
    settings: dict[str, float] = {}  # the GPU's parameters that the user changed

    def __str__(self) -> str:
        changes = ", ".join(f"{name}={value:.12g}" for name, value in self.settings.items())
        device = f"{self.device} with {changes}" if changes else self.device
        return f"{self.kind} · {device}" + (f" · {self.date}" if self.date else "")


class Finding(msgspec.Struct, frozen=True):
    """A fault of the kernel. `code` names its rule, which docs/findings.md explains.

    `spans` are the rows of the Run's table that it is about: for a race the earlier access and
    then the later, and for a hang the stuck waits, with the cause first.
    """

    kind: Kind
    severity: Severity
    message: str
    file: str | None = None
    line: int | None = None
    code: str = ""
    spans: tuple[int, ...] = ()
    place: str = ""  # the memory or the barrier, in words

    def summary(self) -> dict[str, Any]:
        """What `--json` prints of it."""
        keys = ("kind", "severity", "message", "file", "line", "code")
        return {key: getattr(self, key) for key in keys}


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    """What `measure` learns beside the time. A spread is the distance between the quartiles."""

    launches: int
    spread_us: float
    spread_cycles: int
    stamped_time_us: float  # of the build that the cycles come from
    library: str | None = None  # what did the same work, in turn with the kernel
    library_time_us: float | None = None
    error: float | None = None  # ‖out − ref‖ / ‖ref‖, or None if there was no reference
    checked_on: list[str] = []  # the kinds of input
    registers: int
    spill_bytes: int
    probe_cost: float | None = None  # the share of `cycles` that the timeline's probes added
    probe_floors: dict[int, int] = {}  # by site, the cycles of each wait that count as busy


class Accesses(msgspec.Struct):
    """Threads' own loads and stores on the SMs followed, counted from the lanes' addresses."""

    sectors: int = 0  # of 32 bytes, in global memory
    sectors_needed: int = 0  # had the same bytes been adjacent
    wavefronts: int = 0  # passes over shared memory's banks
    wavefronts_needed: int = 0  # without bank conflicts

    @classmethod
    def total(cls, parts: Iterable["Accesses"]) -> "Accesses":
        return cls(*map(sum, zip(*map(msgspec.structs.astuple, parts), strict=True)))


class Occupancy(msgspec.Struct, frozen=True):
    """How many CTAs an SM has room for."""

    room: dict[str, int]  # if only "shared memory", "registers", "warps" or "CTA slots" counted
    registers: int  # a thread

    @property
    def ctas(self) -> int:
        return min(self.room.values())


class Traffic(msgspec.Struct, frozen=True):
    """The bytes that the whole grid moves between its SMs and global memory."""

    loaded: int  # from L2
    stored: int
    from_hbm: int  # the loads that L2 had to fetch


class Totals(msgspec.Struct, frozen=True):
    """The figures that add up over the launches of a workload."""

    time_us: float | None
    flops: int | None
    useful_flops: int | None


class ErrorMap(msgspec.Struct, frozen=True):
    """An output folded into a table of `shape`, and cut into cells of `cell` elements.

    The lists have a row for each row of cells. `block` and `site` stored a cell's worst element.
    """

    tensor: str
    shape: tuple[int, int]
    cell: tuple[int, int]
    error: list[list[float | None]]  # the largest, against the size of its neighbours. None is NaN
    wrong: list[list[int]]  # elements
    block: list[list[int]]
    site: list[list[int]]


class Verification(msgspec.Struct, frozen=True):
    """What `verify` learns. Its findings are among the Run's."""

    status: Literal["right", "wrong", "unchecked"]
    relative_error: float | None  # ‖out − ref‖ / ‖ref‖; None with no reference, or with NaNs
    tolerance: float
    seed: int
    maps: list[ErrorMap] = []


class Coverage(msgspec.Struct):
    """What `check` looked at. Without `gaps`, the other CTAs take the same paths as these."""

    checked: int  # CTAs
    ctas: int
    gaps: list[str] = []  # what it did not look at, in words
    silenced: int = 0  # warnings, by comments in the kernel


class RunInfo(msgspec.Struct, kw_only=True, eq=False):
    """All of a Run but its tables. What a run cannot know is None."""

    kernel: str
    params: dict[str, Param] = {}
    origin: Origin
    gpu: GpuFile | None = None

    time_us: float | None = None
    cycles: int | None = None  # from the first CTA's entry to the last CTA's exit
    clock_mhz: float | None = None
    flops: int | None = None  # issued to the tensor cores by the whole grid
    useful_flops: int | None = None
    # In a workload of several launches, those totals are of all, and the rest is of this one.
    longest_launch: Totals | None = None
    tensor_utilization: float | None = None
    cuda_core_flops: int | None = None  # an estimate: two for each lane of a float instruction
    accesses: Accesses | None = None
    accesses_by_site: dict[int, Accesses] = {}
    occupancy: Occupancy | None = None
    traffic: Traffic | None = None
    measurement: Measurement | None = None
    verification: Verification | None = None
    coverage: Coverage | None = None

    grid: tuple[int, int, int] | None = None
    cluster: tuple[int, int, int] | None = None
    threads: int | None = None
    shared_bytes: int | None = None  # of each CTA
    roles: list[str] = []
    sites: dict[int, Site] = {}
    sources: dict[str, str] = {}  # the text of each site's file
    tensors: dict[str, Tensor] = {}  # a `tensor` column counts these in order
    maps: list[TensorMap] = []
    regions: list[Region] = []  # of shared memory

    findings: list[Finding] = []
    notes: list[str] = []  # what a reader must know about how the numbers were made


class Run(RunInfo, kw_only=True, eq=False):
    """One execution of a kernel. `sim/tables.py` describes the tables; any may be empty."""

    blocks: Table = field(default_factory=partial(empty, "blocks"))
    stores: Table = field(default_factory=partial(empty, "stores"))
    ctas: Table = field(default_factory=partial(empty, "ctas"))
    warps: Table = field(default_factory=partial(empty, "warps"))
    spans: Table = field(default_factory=partial(empty, "spans"))
    ops: Table = field(default_factory=partial(empty, "ops"))
    barriers: Table = field(default_factory=partial(empty, "barriers"))
    signals: Table = field(default_factory=partial(empty, "signals"))
    ranges: Table = field(default_factory=partial(empty, "ranges"))
    patterns: Table = field(default_factory=partial(empty, "patterns"))
    owed: Table = field(default_factory=partial(empty, "owed"))

    @property
    def title(self) -> str:
        """The kernel and its parameters, as they are typed on the command line."""
        return spell_call(self.kernel, self.params)

    @property
    def tflops(self) -> float | None:
        """TFLOP/s, of useful work where the Launch states it."""
        flops = self.useful_flops or self.flops
        return flops / self.time_us / 1e6 if flops and self.time_us else None

    @property
    def launch(self) -> Totals:
        """Of the one launch that the cycles and the tables are about."""
        return self.longest_launch or Totals(self.time_us, self.flops, self.useful_flops)

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def where(self, site: int) -> str:
        """A site as "file.py:61". Another tool's trace has only the name of a range."""
        place = self.sites.get(site, Site("", 0))
        return f"{PurePath(place.file).name}:{place.line}" if place.file else place.label or "?"

    def source_line(self, site: int) -> str:
        place = self.sites.get(site)
        if place is None:
            return ""
        lines = self.sources.get(place.file, "").split("\n")
        return lines[place.line - 1].strip() if 0 < place.line <= len(lines) else ""

    def region_at(self, address: int) -> tuple[Region, int] | None:
        """The smallest named part of shared memory that holds `address`, and the slot in it."""
        holding = [r for r in self.regions if r.offset <= address < r.offset + r.size]
        if not holding:
            return None
        region = min(holding, key=lambda r: r.size)
        return region, (address - region.offset) * region.slots // region.size

    def barrier_name(self, barrier: int, with_slot: bool = True) -> str:
        """A row of `barriers` as the kernel names it, such as "kv_load.full[2]"."""
        row = self.barriers[barrier]
        address = int(row["address"])
        if row["kind"] == BarrierKind.CLUSTER:
            return "cluster barrier"
        if row["kind"] == BarrierKind.NAMED:
            if address == 0:
                return "CTA barrier"
            return f"named barrier {address}" if with_slot else "named barrier"
        found = self.region_at(address)
        if found is None or "float" in found[0].dtype:  # a tile has those bytes at another time
            return f"mbarrier at {address}"
        region, slot = found
        return f"{region.name}[{slot}]" if with_slot and region.slots > 1 else region.name

    # These import on use, because the modules that they call build on this one.

    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        from warpsight.sim.analysis.reports.summary import summarize

        return summarize(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a run file. If that fails, an earlier file of that name stays whole."""
        from warpsight.sim.formats.runfile import save

        save(self, path)

    def _repr_mimebundle_(self, **arguments: Any) -> Any:
        """In a notebook a Run shows its player, and where widgets cannot run, its report."""
        from warpsight.viz.player.widget import run_bundle

        return run_bundle(self, **arguments)

    def __repr__(self) -> str:
        from warpsight.sim.analysis.reports.text import as_text

        return as_text(self)
