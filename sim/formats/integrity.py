"""What a Run from outside must satisfy before a view may index or divide by its numbers."""

from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np
from msgspec.structs import asdict

from warpsight.sim.dtypes import bits_of
from warpsight.sim.run import ErrorMap, Run
from warpsight.sim.tables import COLUMNS, NONE, Action, BarrierKind, Cause, Signal, Space

# Columns that count the rows of a table, or the items of a list, of the Run.
REFERENCES = {
    "blocks": {"cta": "ctas", "map": "maps"},
    "stores": {"map": "maps"},
    "warps": {"cta": "ctas", "role": "roles"},
    "spans": {"warp": "warps", "barrier": "barriers", "signal": "signals", "op": "ops"},
    "ops": {
        "span": "spans",
        "after": "ops",
        "barrier": "barriers",
        "tensor": "tensors",
        "map": "maps",
    },
    "barriers": {"cta": "ctas"},
    "signals": {"barrier": "barriers", "span": "spans", "op": "ops"},
    "owed": {"warp": "warps", "barrier": "barriers"},
}
# A row means nothing without its owner, so these references cannot be NONE.
OWNERS = {("warps", "cta"), ("spans", "warp"), ("signals", "barrier")}
CODES: dict[str, dict[str, Collection[int]]] = {
    "spans": {"action": list(Action), "cause": list(Cause)},
    "ops": {"action": list(Action)},
    "barriers": {"kind": list(BarrierKind)},
    "signals": {"kind": list(Signal)},
    "ranges": {"space": list(Space)},
}
LONGEST = 2**45  # time; analyses lay all SMs' times end to end, which must fit 63 bits
# The lowest and highest value of a column of this name, in any table.
BOUNDS = {
    "sm": (0, 2**17),
    "block": (0, 2**31),
    **dict.fromkeys(("start", "end", "issue", "free", "time"), (-LONGEST, LONGEST)),
}
TOTALS = ("time_us", "cycles", "clock_mhz", "flops", "useful_flops", "tensor_utilization")
SMALLEST, LARGEST = 1e-15, 2**62  # of a total that is not zero
MAX_CELLS = 256  # along a side of an error map; a page draws every one


def first_fault(run: Run) -> str | None:
    """The first number that is out of range, in words, or None if all are sound."""
    maps = run.verification.maps if run.verification else []
    faults = chain(_in_tables(run), _in_header(run), *(_in_error_map(run, each) for each in maps))
    return next(faults, None)


def _in_tables(run: Run) -> Iterator[str]:
    for table, references in REFERENCES.items():
        for column, target in references.items():
            values, count = getattr(run, table)[column], len(getattr(run, target))
            lowest = 0 if (table, column) in OWNERS else NONE
            if len(bad := values[(values < lowest) | (values >= count)]):
                yield f"{table}.{column} refers to row {bad[0]} of {target}, which has {count}"
    for table, codes in CODES.items():
        for column, known in codes.items():
            values = getattr(run, table)[column]
            if len(bad := values[~np.isin(values, list(known))]):
                yield f"{table}.{column} holds the unknown code {bad[0]}"
    for table, columns in COLUMNS.items():
        for column in (name for name in BOUNDS if name in (columns.names or ())):
            values, (low, high) = getattr(run, table)[column], BOUNDS[column]
            if len(bad := values[(values < low) | (values > high)]):
                yield f"{table}.{column} holds {bad[0]:,}, which no GPU could give"
    if missing := set(np.unique(run.spans["site"]).tolist()) - {NONE, *run.sites}:
        yield f"spans.site refers to site {min(missing)}, which the run does not list"


def _in_header(run: Run) -> Iterator[str]:
    for found in run.findings:
        if not all(0 <= span < len(run.spans) for span in found.spans):
            yield "a finding refers to a row of spans that the run does not have"
    for name, value in asdict(run.launch).items() if run.longest_launch else ():
        if value and not SMALLEST <= value <= LARGEST:
            yield f"longest_launch.{name} is {value}, which no GPU could give"
    totals = {name: getattr(run, name) for name in TOTALS}
    for counts in filter(None, (run.traffic, run.accesses)):
        totals |= asdict(counts)
    totals["cuda_core_flops"] = run.cuda_core_flops
    for site, counts in run.accesses_by_site.items():
        totals |= {f"{name} at site {site}": count for name, count in asdict(counts).items()}
    if run.occupancy and not 0 < min(run.occupancy.room.values(), default=0) <= LARGEST:
        yield "its occupancy leaves no room for a CTA"
    for name, value in totals.items():
        if value and not SMALLEST <= value <= LARGEST:
            yield f"its {name} is {str(value)[:30]}, which no GPU could give"
    sizes: dict[str, tuple[int, ...]] = {}
    for region in (region for region in run.regions if region.size):
        sizes[f"region {region.name!r}"] = region.slots, region.size, region.offset + 1
    for name, tensor in run.tensors.items():
        sizes[f"tensor {name!r}"] = bits_of(tensor.dtype), *(n + 1 for n in tensor.shape)
    for number, tiling in enumerate(run.maps):
        sizes[f"tensor map {number}"] = bits_of(tiling.dtype), *tiling.dims, *tiling.box
    for name, numbers in sizes.items():
        if not all(0 < number <= LARGEST for number in numbers):
            yield f"its {name} has a size that cannot be"


def _in_error_map(run: Run, errors: ErrorMap) -> Iterator[str]:
    name = f"its error map of {errors.tensor[:60]!r}"
    if not all(0 < size <= LARGEST for size in (*errors.shape, *errors.cell)):
        yield f"{name} has a size that cannot be"
        return
    rows, columns = (-(-size // step) for size, step in zip(errors.shape, errors.cell, strict=True))
    if max(rows, columns) > MAX_CELLS:
        yield f"{name} has more than {MAX_CELLS} cells along a side"
    for field in ("error", "wrong", "block", "site"):
        table = getattr(errors, field)
        if len(table) != rows or any(len(row) != columns for row in table):
            yield f"{name} does not have {rows} rows of {columns} cells in `{field}`"
    if not all(NONE <= block <= BOUNDS["block"][1] for block in chain(*errors.block)):
        yield f"{name} names a block that no grid has"
    if missing := set(chain(*errors.site)) - {NONE, *run.sites}:
        yield f"{name} refers to site {min(missing)}, which the run does not list"
