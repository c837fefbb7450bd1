"""GEMMs on the CUDA cores, in fp32: the foot of the ladder."""

from warpsight.kernels.entry import Entry, require_multiple

_SHAPE = {"M": 1024, "N": 1024, "K": 1024}
_TILES = (8, 16, 32)  # a thread for each element, and a CTA has at most 1,024 threads


def _check_naive(M: int, N: int, K: int, tile: int) -> None:
    require_multiple("M", M, tile)
    require_multiple("N", N, tile)


def _check_tiled(M: int, N: int, K: int, tile: int, padded: bool) -> None:
    _check_naive(M, N, K, tile)
    require_multiple("K", K, tile)


_SMALL = {"M": 64, "N": 96, "K": 64}
ENTRIES = [
    Entry(
        "simt-gemm-naive",
        "CUDA cores: a thread for each element, reading straight from global memory",
        "warpsight.kernels.simt.naive:gemm",
        "h100",
        _SHAPE | {"tile": 32},
        _check_naive,
        {"tile": _TILES},
        _SMALL,
    ),
    Entry(
        "simt-gemm-tiled",
        "CUDA cores: tiles shared through shared memory, padded against bank conflicts",
        "warpsight.kernels.simt.tiled:gemm",
        "h100",
        _SHAPE | {"tile": 32, "padded": True},
        _check_tiled,
        {"tile": _TILES},
        _SMALL,
    ),
]
