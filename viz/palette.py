"""Colours, which mean the same in every picture."""

from collections.abc import Mapping
from typing import NamedTuple

from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.tables import Action


class Colour(NamedTuple):
    meaning: str
    light: str  # on a light background
    dark: str
    hatched: bool = False  # so that it reads without colour too


# A bar that holds several of these stacks them in this order, from the top.
PALETTE = {
    "tma": Colour("TMA", "#5b9cf5", "#5a9bf2"),
    "shared": Colour("Shared memory", "#b08af0", "#ab86ee"),
    "tensor": Colour("Tensor core", "#6cc04a", "#6fc24e"),
    "tmem": Colour("TMEM", "#f5b53a", "#eeb03c"),
    "compute": Colour("CUDA cores", "#35bdbd", "#38bcbc"),
    "sync": Colour("Barriers, other", "#a3adbd", "#8e99ab"),
    "waiting": Colour("Waiting", "#dc3d43", "#f2555a", hatched=True),
}

_ACTIONS = {
    "tma": (Action.TMA_LOAD, Action.TMA_STORE, Action.STORE_COMMIT),
    "shared": (Action.SHARED_LOAD, Action.SHARED_STORE),
    "tensor": (Action.MMA, Action.MMA_COMMIT),
    "tmem": (Action.TMEM_ALLOC, Action.TMEM_FREE, Action.TMEM_LOAD, Action.TMEM_STORE),
    "compute": (
        Action.COMPUTE,
        Action.BRANCH_TAKEN,
        Action.BRANCH_SKIPPED,
        Action.RANGE,
        Action.GLOBAL_LOAD,
        Action.GLOBAL_STORE,
    ),
}
_REASONS = {  # as the timeline shows the same thing; the rest is grey
    Reason.TENSOR_CORE: "tensor",
    Reason.NARROW_MMAS: "tensor",
    Reason.LOAD_LATENCY: "tma",
    Reason.LOAD_BANDWIDTH: "tma",
    Reason.UNCOALESCED: "tma",
    Reason.SHARED_MEMORY: "shared",
    Reason.ARITHMETIC: "compute",
    Reason.EPILOGUE: "compute",
    Reason.IDLE_SMS: "waiting",
}
TILE_COLOURS = {"S": "tensor", "P": "compute", "O": "tensor"}  # by the unit that computes each
BREAKDOWN_KEY = {  # what each colour means in a bar of a run's whole time
    "tensor": "tensor core",
    "tma": "waiting for loads",
    "shared": "shared memory",
    "compute": "arithmetic and epilogue",
    "sync": "fixed costs and issue",
    "waiting": "idle SMs",
}


def colour_of(action: Action) -> str:
    """The key in PALETTE for a warp or unit that is busy with `action`."""
    return next((name for name, actions in _ACTIONS.items() if action in actions), "sync")


def colour_of_reason(reason: Reason) -> str:
    return _REASONS.get(reason, "sync")


def by_colour(shares: Mapping[Reason, float]) -> dict[str, float]:
    """Shares of a run's time, summed in the order of BREAKDOWN_KEY."""
    return {
        colour: sum(share for reason, share in shares.items() if colour_of_reason(reason) == colour)
        for colour in BREAKDOWN_KEY
    }
