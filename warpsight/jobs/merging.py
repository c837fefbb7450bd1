"""Putting together runs that each followed other SMs of one launch."""

import numpy as np
from msgspec.structs import replace

from warpsight.sim.formats.integrity import REFERENCES
from warpsight.sim.run import Run
from warpsight.sim.tables import COLUMNS, NONE, Table

# Footprints and patterns are numbered, but are not rows: by table, the columns that hold one.
_NUMBERED = {
    "spans": {"footprint": "footprints"},
    "ops": {"footprint": "footprints"},
    "ranges": {"footprint": "footprints", "pattern": "patterns"},
    "patterns": {"pattern": "patterns"},
}


def merged(first: Run, second: Run) -> Run:
    """`first` with the CTAs that `second` followed. Both list the same blocks."""
    offsets = {name: len(getattr(first, name)) for name in COLUMNS}
    offsets["footprints"] = 1 + max(
        int(table["footprint"].max(initial=NONE)) for table in (first.spans, first.ops)
    )
    roles = list(dict.fromkeys([*first.roles, *second.roles]))

    def renumbered(name: str) -> Table:
        table = getattr(second, name).copy()
        for column, target in (REFERENCES.get(name, {}) | _NUMBERED.get(name, {})).items():
            table[column][table[column] != NONE] += offsets.get(target, 0)
        if name == "warps":
            table["role"] = [roles.index(second.roles[role]) for role in table["role"]]
        return table

    tables = {name: np.concatenate([getattr(first, name), renumbered(name)]) for name in COLUMNS}
    tables["blocks"] = np.where(second.blocks["cta"] != NONE, renumbered("blocks"), first.blocks)
    tables["stores"] = first.stores
    return replace(first, roles=roles, **tables)
