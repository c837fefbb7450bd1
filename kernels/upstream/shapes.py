"""The shapes that upstream's GEMM and FlashAttention-4 take, and what to run for the others.

Upstream checks none of this. Its GEMM rounds the number of tiles down without a word.
"""

from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param
from warpsight.sim.params import spell_value

HEAD_DIM = 128
BLOCK = 128  # rows of a Q tile and of a K/V block


def gemm_tile(N: int) -> tuple[int, int, int]:
    """Along M, N and K. Upstream picks it by N alone. Asking upstream would load tvm and torch."""
    return {1024: (256, 64, 128), 2048: (256, 256, 64)}.get(N, (512, 256, 64))


def check_gemm(M: int, N: int, K: int, dtype: str, tile_n: int | None, **_: Param) -> None:
    step_n = tile_n or gemm_tile(N)[1]
    near_n = _nearest_multiple(N, step_n)
    step_m, _step, step_k = gemm_tile(near_n)
    asked, steps = {"M": M, "N": N, "K": K}, {"N": step_n, "M": step_m, "K": step_k}
    if not (misfit := next((name for name in steps if asked[name] % steps[name]), None)):
        return
    why = "tile_n" if misfit == "N" else f"the tile that upstream picks for N={N}"
    nearest = {name: _nearest_multiple(size, steps[name]) for name, size in asked.items()}
    same = _spelt(**asked, dtype=None if dtype == "fp16" else dtype)
    style = " style=pointers" * bool(N % 8 or K % 8)  # TMA needs rows of whole 16 bytes
    others = [f"`hopper-gemm {same}` on an H100"] * (K % 8 == 0)
    others.append(f"`triton-gemm {same}{style}` on a B200, which needs Triton")
    raise InputError(
        f"{misfit}={asked[misfit]} is not a multiple of {steps[misfit]} ({why}). "
        f"The nearest shape that gemm takes is `{_spelt(**nearest)}`. "
        f"For your own shape, use {', or '.join(others)}."
    )


def check_fa4(
    batch: int, seq_len: int, heads: int, kv_heads: int | None, causal: bool, **_: Param
) -> None:
    key_heads = kv_heads or heads
    if heads % key_heads:
        fault = f"heads={heads} is not divisible by kv_heads={key_heads}."
    elif BLOCK % (heads // key_heads):
        fault = (
            f"heads / kv_heads is {heads // key_heads}, and must divide {BLOCK}: "
            "the query heads of one K/V head are packed into the rows of a tile."
        )
    elif seq_len % BLOCK and not causal:
        fault = (
            f"seq_len={seq_len} is not a multiple of {BLOCK} "
            "(only the causal kernel masks a last block)."
        )
    else:
        return
    near_heads = min(
        (key_heads * group for group in range(BLOCK, 0, -1) if BLOCK % group == 0),
        key=lambda count: abs(count - heads),
    )
    near_length = seq_len if causal else _nearest_multiple(seq_len, BLOCK)
    nearest = _spelt(seq_len=near_length, heads=near_heads, kv_heads=kv_heads)
    message = f"{fault} The nearest shape that fa4 takes is `{nearest}`."
    if heads % key_heads == 0:  # else it is no attention that any kernel could compute
        same = _spelt(
            batch=batch if batch > 1 else None,
            seq_len=seq_len,
            heads=heads,
            kv_heads=kv_heads,
            causal=causal or None,
        )
        message += f" For your own shape, use `hopper-attention {same}` on an H100."
    raise InputError(message)


def _nearest_multiple(size: int, step: int) -> int:
    return max(1, (size + step // 2) // step) * step


def _spelt(**params: Param) -> str:
    return " ".join(f"{name}={spell_value(v)}" for name, v in params.items() if v is not None)
