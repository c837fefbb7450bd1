"""The GEMM ladder for Blackwell: nine kernels, each of which adds one idea to the one before."""

from collections.abc import Callable, Mapping
from functools import partial

from warpsight.kernels.blackwell import sizes
from warpsight.kernels.blackwell.sizes import CONSUMERS, PAIR, TILE_K, TILE_M
from warpsight.kernels.entry import Entry, require_multiple
from warpsight.sim.errors import InputError

TILE_WIDTHS = (64, 128, 256)


def _check_one_tile(M: int, N: int, K: int) -> None:
    if M != TILE_M or N not in TILE_WIDTHS:
        raise InputError(
            f"This step computes one tile: M={TILE_M}, and N one of 64, 128, 256."
            f" For M={M} N={N}, use gemm-step3 or a later step."
        )
    require_multiple("K", K, TILE_K)


def _check_one_mma(M: int, N: int, K: int) -> None:
    _check_one_tile(M, N, K)
    if K != TILE_K:
        raise InputError(f"This step has no loop, so K={TILE_K}. For K={K}, use gemm-step2.")


def _check_tiles(M: int, N: int, K: int, tile_n: int, tile_m: int = TILE_M) -> None:
    require_multiple("M", M, tile_m)
    require_multiple("N", N, tile_n, "tile_n")
    require_multiple("K", K, TILE_K)


def _check_tma(M: int, N: int, K: int, tile_n: int, tma_store: bool) -> None:
    _check_tiles(M, N, K, tile_n)


def _check_ring(M: int, N: int, K: int, stages: int, tile_n: int, ctas: int = 1) -> None:
    _check_tiles(M, N, K, tile_n)
    _require_fit(stages, tile_n, stage_rows=TILE_M + tile_n, output_columns=tile_n)


def _check_pair(
    M: int, N: int, K: int, stages: int, tile_n: int, ctas: int, consumers: int = 1
) -> None:
    _check_tiles(M, N, K, tile_n, tile_m=consumers * PAIR * TILE_M)
    require_multiple("ctas", ctas, PAIR, "CTAs work in pairs")
    output_columns = consumers * sizes.store_columns(tile_n, consumers)
    _require_fit(stages, tile_n, consumers * TILE_M + tile_n // PAIR, output_columns)


def _require_fit(stages: int, tile_n: int, stage_rows: int, output_columns: int) -> None:
    stage = sizes.operand_bytes(stage_rows)
    rest = sizes.BARRIER_BYTES + TILE_M * output_columns * sizes.FP16_BYTES
    most = (sizes.SHARED_LIMIT - rest) // stage
    if stages > most:
        narrower = ", or a smaller tile_n" if tile_n > min(TILE_WIDTHS) else ""
        raise InputError(
            f"stages={stages} with tile_n={tile_n} needs {(stages * stage + rest) // 1024} KB of"
            f" shared memory, and a CTA has {sizes.SHARED_LIMIT // 1024} KB."
            f" Try stages={most} or fewer{narrower}."
        )


def _step(
    module: str, summary: str, check: Callable[..., None], defaults: Mapping[str, int]
) -> Entry:
    return Entry(
        name=f"gemm-{module.partition('_')[0]}",
        summary=summary,
        factory=f"{__name__}.{module}:build",
        gpu="b200",
        defaults=defaults,
        check=check,
        choices={"tile_n": TILE_WIDTHS} if "tile_n" in defaults else {},
        small={name: _SMALL[name] for name in defaults if name in _SMALL and "tile_n" in defaults},
    )


_SMALL = {"M": 1024, "N": 512, "K": 576, "ctas": 2}
_ONE_TILE = {"M": TILE_M, "N": 128, "K": TILE_K}
_GRID = {"M": 4096, "N": 4096, "K": 4096, "tile_n": 128}
_RING = _GRID | {"stages": 2}
_PERSISTENT = _RING | {"ctas": 148}  # one for each SM of a B200
_PAIRED = _PERSISTENT | {"tile_n": 256, "stages": 4}

ENTRIES = [
    _step("step1_one_tile", "One tile: copy, one MMA, read TMEM, store", _check_one_mma, _ONE_TILE),
    _step("step2_k_loop", "A loop over K, summed in TMEM", _check_one_tile, _ONE_TILE | {"K": 512}),
    _step("step3_grid", "One CTA for each output tile", _check_tiles, _GRID),
    _step("step4_tma", "TMA loads and stores, one stage", _check_tma, _GRID | {"tma_store": True}),
    _step("step5_ring", "A ring of stages that loads ahead", _check_ring, _RING),
    _step("step6_persistent", "Persistent CTAs, tiles grouped for L2", _check_ring, _PERSISTENT),
    _step("step7_roles", "Separate TMA, MMA and write-back warps", _check_ring, _PERSISTENT),
    _step("step8_cta_pair", "CTA pairs, four stages and wider tiles", _check_pair, _PAIRED),
    _step(
        "step9_two_consumers",
        "Two MMA warps share each B tile",
        partial(_check_pair, consumers=CONSUMERS),
        _PAIRED,
    ),
]
