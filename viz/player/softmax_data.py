"""Every number of online softmax that js/softmax.js plays."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from warpsight.sim.tables import Table
from warpsight.sim.teaching.softmax import (
    ALPHA,
    BLOCK,
    CLASSIC,
    WARP_ROWS,
    Inputs,
    Walk,
    exact_attention,
    walk,
)
from warpsight.viz.palette import PALETTE

COLUMNS_SHOWN = 2  # of O


def softmax_data(inputs: Inputs, threshold: float, votes: Sequence[Table]) -> dict[str, Any]:
    """One row of each warp, and the kernel's `votes` under the classic and the conditional rule.

    Scores and references are multiplied by α.
    """
    walks = walk(inputs, CLASSIC), walk(inputs, threshold)
    exact, scores = exact_attention(inputs), inputs.scores * ALPHA
    # Show the row of each warp whose maximum climbs furthest after the first block.
    climb = (scores.max(axis=1) - scores[:, :BLOCK].max(axis=1)).reshape(-1, WARP_ROWS)
    shown = climb.argmax(axis=1) + np.arange(len(climb)) * WARP_ROWS
    return {
        "threshold": threshold,
        "warpRows": WARP_ROWS,
        "palette": {name: colour._asdict() for name, colour in PALETTE.items()},
        "firstWarp": int(climb.max(axis=1).argmax()),
        "rules": [
            {
                "votes": cast.reshape(len(cast), -1).tolist(),
                "error": error if math.isfinite(error := each.error(exact)) else None,
            }
            for each, cast in zip(walks, votes, strict=True)
        ],
        "rows": [
            {
                "number": row,
                "scores": scores[row].astype(float).round(2).reshape(-1, BLOCK).tolist(),
                "exact": _finite(exact[row, :COLUMNS_SHOWN]),
                "rules": [_states(each, row) for each in walks],
            }
            for row in shown.tolist()
        ],
    }


def _states(of: Walk, row: int) -> list[dict[str, Any]]:
    return [
        {
            "reference": float(state.reference[row] * ALPHA),
            "factor": float(state.factor[row]),
            "total": float(state.total[row]),
            "output": _finite(state.output[row, :COLUMNS_SHOWN]),
        }
        for state in of.states
    ]


def _finite(values: Table) -> list[float | None]:
    """JSON has no infinity, so an overflow goes as null."""
    return [value if math.isfinite(value) else None for value in values.tolist()]
