"""The Hopper kernels' parameters, what follows from them, and which ones the chip cannot run."""

from dataclasses import dataclass
from math import ceil

from warpsight.kernels.entry import require_multiple
from warpsight.sim.errors import InputError

SMS = 132  # H100 SXM and H200
SHARED_BYTES = 227 * 1024  # the most that one CTA may have
REGISTERS = 65_536
BARRIER_BYTES = 1024  # the barriers come first, and the tiles after them are aligned to this
ELEMENT_BYTES = 2
DTYPES = {"fp16": "float16", "bf16": "bfloat16"}

MMA_ROWS = 64  # one wgmma, and so one warpgroup, covers this many rows
WARP_ROWS = 16  # of which each of its four warps holds this many
SWIZZLE_COLUMNS = 64  # a row of the 128-byte swizzle
TILE_K = SWIZZLE_COLUMNS
TMA_ALIGNMENT = 16 // ELEMENT_BYTES  # in elements: TMA needs rows of whole 16 bytes
HEAD_DIMS = (64, 128)
BLOCK = 128  # the queries of a CTA, and the keys of a step
RAGGED_NOTE = (
    "Some tiles reach past the edge of a tensor. A simulation times their TMA copies as if every "
    "byte were moved, so its time may be too long."
)


@dataclass(frozen=True)
class GemmShape:
    """Raises InputError for a combination that the kernel cannot run."""

    M: int = 4096
    N: int = 4096
    K: int = 4096
    dtype: str = "fp16"
    stages: int = 4
    tile_m: int = 128
    tile_n: int = 256
    specialize: bool = True
    persistent: bool = True
    cluster: int = 2

    def __post_init__(self) -> None:
        if self.tile_m * self.tile_n >= REGISTERS:
            raise InputError(
                f"A {self.tile_m}×{self.tile_n} accumulator would take all of an SM's "
                f"{REGISTERS:,} registers. Halve tile_m or tile_n."
            )
        require_multiple("K", self.K, TMA_ALIGNMENT, "TMA needs rows of whole 16 bytes")
        staging = self.mma_warps * self.store_slots * WARP_ROWS * SWIZZLE_COLUMNS * ELEMENT_BYTES
        _require_ring(
            self.stages,
            self.stage_bytes,
            staging,
            too_few="a step's MMAs are issued before the previous stage is released",
            or_else=", or a smaller tile",
        )

    @property
    def mma_warps(self) -> int:
        return self.tile_m // WARP_ROWS

    @property
    def stage_bytes(self) -> int:
        return (self.tile_m + self.tile_n) * TILE_K * ELEMENT_BYTES

    @property
    def store_slots(self) -> int:
        """Staging buffers a warp: with two, it fills one while TMA drains the other."""
        return min(2, self.tile_n // SWIZZLE_COLUMNS)

    @property
    def ragged(self) -> bool:
        """Whether some tiles reach past the edge of a matrix."""
        return bool(self.M % self.cluster_m or self.N % self.tile_n or self.K % TILE_K)

    @property
    def tma_stores(self) -> bool:
        """Whether TMA can write D. If not, the warps write it themselves."""
        return self.N % TMA_ALIGNMENT == 0

    @property
    def cluster_m(self) -> int:
        """A cluster's CTAs lie above one another, so they need the same tile of B."""
        return self.tile_m * self.cluster

    @property
    def tiles_down(self) -> int:
        return ceil(self.M / self.cluster_m)

    @property
    def tiles_across(self) -> int:
        return ceil(self.N / self.tile_n)

    @property
    def tiles(self) -> int:
        """Output tiles, counting a cluster's as one."""
        return self.tiles_down * self.tiles_across

    @property
    def clusters(self) -> int:
        return min(self.tiles, SMS // self.cluster) if self.persistent else self.tiles

    @property
    def band(self) -> int:
        """Rows of tiles that are walked together, so that a wave is near square and shares L2."""
        return _largest_divisor(self.tiles_down, 2048 // self.cluster_m)


@dataclass(frozen=True)
class AttentionShape:
    """Raises InputError for a combination that the kernel cannot run."""

    batch: int = 1
    seq_len: int = 4096
    heads: int = 32
    kv_heads: int | None = None  # as many as heads
    causal: bool = False
    dtype: str = "fp16"
    stages: int = 4
    pingpong: bool = True
    overlap: bool = True
    head_dim: int = 128

    def __post_init__(self) -> None:
        require_multiple("heads", self.heads, self.key_heads, "kv_heads")
        _require_ring(
            self.stages,
            self.block_bytes,
            self.block_bytes,
            too_few="a step reads a block of K and a block of V at once",
        )

    @property
    def key_heads(self) -> int:
        return self.kv_heads or self.heads

    @property
    def block_bytes(self) -> int:
        return BLOCK * self.head_dim * ELEMENT_BYTES

    @property
    def blocks(self) -> int:
        return ceil(self.seq_len / BLOCK)

    @property
    def ragged(self) -> bool:
        """Whether the last block reaches past the end of the sequence."""
        return bool(self.seq_len % BLOCK)

    @property
    def section(self) -> int:
        """Query heads that are worked on together: as many as keep their K and V in 16 MB of L2."""
        fitting = max(1, (16 << 20) // (2 * self.blocks * self.block_bytes))
        return _largest_divisor(self.batch * self.heads, fitting * self.heads // self.key_heads)

    @property
    def useful_flops(self) -> int:
        """Causal attention counts as half, as is usual."""
        flops = 4 * self.batch * self.heads * self.seq_len**2 * self.head_dim
        return flops // 2 if self.causal else flops


def tma_dispatch(shape: GemmShape | AttentionShape) -> str:
    """How TVM is to make tensor maps. `tma_auto` assumes that every box lies inside its tensor."""
    return "tma_explicit" if shape.ragged else "tma_auto"


def _require_ring(
    stages: int, stage_bytes: int, other_bytes: int, too_few: str, or_else: str = ""
) -> None:
    if stages < 2:
        raise InputError(f"stages={stages} would deadlock: {too_few}. Use stages=2 or more.")
    fixed = BARRIER_BYTES + other_bytes
    if (needed := fixed + stages * stage_bytes) > SHARED_BYTES:
        raise InputError(
            f"stages={stages} needs {needed // 1024} KB of shared memory, and a CTA can have "
            f"{SHARED_BYTES // 1024} KB. Use stages={(SHARED_BYTES - fixed) // stage_bytes} "
            f"or fewer{or_else}."
        )


def _largest_divisor(number: int, limit: int) -> int:
    return max(d for d in range(1, min(number, limit) + 1) if number % d == 0)
