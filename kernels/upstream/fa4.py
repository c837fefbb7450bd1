"""tirx-kernels' FlashAttention-4 forward pass."""

from functools import partial
from typing import Any
from unittest import mock

from tirx_kernels.ported.flashattention import flash_attention4 as upstream

from warpsight.kernels.references import attention
from warpsight.kernels.upstream.shapes import HEAD_DIM
from warpsight.sim.launch import Launch, Tensor, TensorMap

_BATCH_IS_WRONG = (
    "With batch above 1, upstream's kernel gives a wrong result: its tensor maps have no stride "
    "for the batch, so the samples overlap in memory. Its time is not affected."
)


def fa4(
    batch: int, seq_len: int, heads: int, kv_heads: int | None, causal: bool, kv_stages: int | None
) -> Launch:
    kv_heads = kv_heads or heads
    kernel = _build(kv_stages, batch, seq_len, heads, kv_heads, HEAD_DIM, is_causal=causal)
    # Upstream describes its maps only by encoding them, so listen to that.
    with mock.patch.object(upstream, "_encode", _describe_map):
        maps = upstream.build_tensor_maps(
            *"QKVO",
            batch_size=batch,
            seq_len_q=seq_len,
            seq_len_kv=seq_len,
            num_qo_heads=heads,
            num_kv_heads=kv_heads,
            head_dim=HEAD_DIM,
            is_causal=causal,
        )
    queries = Tensor((batch, seq_len, heads, HEAD_DIM), "float16")
    keys = Tensor((batch, seq_len, kv_heads, HEAD_DIM), "float16")
    flops = 4 * batch * heads * seq_len**2 * HEAD_DIM
    return Launch(
        kernel,
        tensors={"Q": queries, "K": keys, "V": keys, "O": queries},
        tensor_maps={str(p.name): m for p, m in zip(kernel.func.params, maps, strict=True)},
        useful_flops=flops // 2 if causal else flops,
        outputs=("O",),
        reference=partial(attention, causal=causal),
        notes=[_BATCH_IS_WRONG] * (batch > 1),
    )


def _build(kv_stages: int | None, *shape: int, is_causal: bool) -> Any:
    """The kernel that `get_kernel` picks, before it drops the object that knows the roles."""
    make_kernel, made = upstream.make_kernel, []

    def make(*args: Any, **depths: Any) -> Any:
        if kv_stages not in (None, depths["smem_pipe_depth_kv"]):
            # Upstream's third O stage only fits beside its own shallow ring.
            depths |= {"smem_pipe_depth_kv": kv_stages, "tmem_pipe_depth": 2}
        made.append(make_kernel(*args, **depths))
        return made[0]

    with mock.patch.object(upstream, "make_kernel", make):
        upstream.get_kernel(*shape, is_causal=is_causal)
    return made[0]


def _describe_map(
    tensor: str, dims: tuple[int, ...], strides: tuple[int, ...], box: tuple[int, ...]
) -> TensorMap:
    return TensorMap(tensor, "float16", dims, strides, box, swizzle=3, l2_promotion=2)
