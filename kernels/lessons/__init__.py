"""Small kernels that each do what one lesson's picture shows, and nothing else."""

from collections.abc import Callable, Mapping

from warpsight.kernels.blackwell.sizes import TILE_M
from warpsight.kernels.entry import Entry, require_multiple
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param
from warpsight.sim.teaching import (
    banks,
    coalescing,
    copies,
    divergence,
    handoff,
    hierarchy,
    layouts,
    traffic,
    waves,
)

MAX_SIZE = 16384  # of lesson-waves' output


def _check_waves(size: int, **_: object) -> None:
    if size > MAX_SIZE:
        raise InputError(f"size must be at most {MAX_SIZE}, not {size}.")


def _check_batch(N: int, K: int, **_: object) -> None:
    require_multiple("N", N, TILE_M)
    require_multiple("K", K, 128)


def _entry(
    module: str,
    summary: str,
    defaults: Mapping[str, Param],
    choices: Mapping[str, tuple[Param, ...]],
    check: Callable[..., None] = lambda **_: None,
    small: Mapping[str, Param] | None = None,
) -> Entry:
    factory = f"{__name__}.{module}:build"
    return Entry(
        f"lesson-{module}", summary, factory, "b200", defaults, check, choices, small or {}
    )


ENTRIES = [
    _entry(
        "branch",
        "An if and an else of equal length, on which a warp's lanes may disagree",
        {"condition": "even", "threads": 256},
        {"condition": tuple(divergence.CONDITIONS), "threads": divergence.CTA_SIZES},
    ),
    _entry(
        "stride",
        "Loads from global memory with a stride and an offset",
        {"stride": 2, "offset": 0},
        {"stride": coalescing.STRIDES, "offset": coalescing.OFFSETS},
    ),
    _entry(
        "banks",
        "Reads of a tile in shared memory that is plain, padded or swizzled",
        {"layout": "row-major", "way": "column"},
        {"layout": banks.LAYOUTS, "way": banks.WAYS},
    ),
    _entry(
        "copy",
        "Tiles copied through shared memory, by threads or by TMA",
        {"mover": "tma", "rows": 128},
        {"mover": copies.MOVERS, "rows": copies.ROWS},
    ),
    _entry(
        "handoff",
        "One warp hands tiles to another through two mbarriers, rightly or wrongly",
        handoff.Setup()._asdict(),
        handoff.CHOICES,
    ),
    _entry(
        "stream",
        "Every SM keeps some TMA loads in flight, and does nothing else",
        {"source": "HBM", "in_flight": 2},
        {"source": hierarchy.SOURCES, "in_flight": hierarchy.IN_FLIGHT},
    ),
    _entry(
        "layout",
        "A tile put into a layout, and written out in the order of that storage",
        {"layout": "registers"},
        {"layout": tuple(layouts.LAYOUTS)},
    ),
    _entry(
        "waves",
        "Tiles of equal or uneven work, dealt in fixed shares or by cluster launch control",
        {"size": 2049, "uneven": False, "schedule": "static"},
        {"schedule": tuple(waves.SCHEDULES)},
        _check_waves,
    ),
    _entry(
        "batch",
        "A batch of rows times a large matrix of weights, in fp16 or fp8",
        {"batch": 32, "dtype": "fp16", "N": traffic.WEIGHTS[0], "K": traffic.WEIGHTS[1]},
        {"batch": traffic.BATCHES, "dtype": traffic.PRECISIONS},
        _check_batch,
        {"N": 256, "K": 1024},
    ),
]
