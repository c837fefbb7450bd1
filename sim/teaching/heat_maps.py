"""S, P and O as shades from 0 to 1, with a task's rows down and its blocks side by side."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.tables import Table
from warpsight.sim.teaching.fa4_values import Computed
from warpsight.sim.teaching.softmax import ALPHA

# In doublings. They are fixed, so that the pictures of two thresholds can be compared.
WEIGHT_RANGE, OUTPUT_RANGE = (-6, 8), (0, 12)


class HeatMap(NamedTuple):
    name: str
    meaning: str
    shades: Table
    low: str  # what a shade of 0 stands for
    high: str


def heat_maps(computed: Computed, rows: int, columns: int) -> list[HeatMap]:
    """Each cell stands for the largest of `rows` × `columns` values, so one outlier still shows."""

    def largest(tiles: Table) -> Table:
        wide = np.hstack(list(tiles))
        return wide.reshape(len(wide) // rows, rows, -1, columns).max(axis=(1, 3))

    def in_doublings(name: str, meaning: str, tiles: Table, low: int, high: int) -> HeatMap:
        sizes = np.nan_to_num(largest(np.abs(tiles)), nan=np.inf)  # an overflow leaves NaN
        shades = (np.log2(sizes.clip(2.0**low, 2.0**high)) - low) / (high - low)
        return HeatMap(name, meaning, shades, _power(low), _power(high))

    scores = largest(computed.scores * ALPHA)
    highest = float(np.ceil(scores.max()))
    return [
        HeatMap("S", "scaled scores", scores.clip(0) / highest, "0", f"{highest:g}"),
        in_doublings("P", "weights", computed.weights, *WEIGHT_RANGE),
        in_doublings("O", "size of the output", computed.outputs, *OUTPUT_RANGE),
    ]


def _power(exponent: int) -> str:
    return f"{2**exponent:,}" if exponent >= 0 else f"1/{2**-exponent:,}"
