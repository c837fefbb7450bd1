"""What the kernels must compute, in plain torch, and the library calls that do the same work.

Give `matmul` or `attention` (or a `functools.partial` of one) as `Launch.reference`, and `measure`
also times the library beside the kernel and tries the inputs that are hard for it. This file
travels in bundles, so it imports nothing but torch, and that only on use.
"""

from collections.abc import Callable
from typing import Any

Tensor = Any  # torch.Tensor


def _widened(tensor: Tensor) -> Tensor:
    """A reference must be more precise than the kernel that it judges."""
    return tensor.double() if tensor.element_size() >= 4 else tensor.float()


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """A·Bᵀ, for A of shape [M, K] and B of shape [N, K]."""
    return _widened(a) @ _widened(b).T


def attention(q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False) -> Tensor:
    """softmax(Q·Kᵀ / √d)·V in the layout [batch, seq, heads, d]. K and V may have fewer heads."""
    import torch

    q, k, v = _widened(q), _widened(k), _widened(v)
    batch, queries, heads, depth = q.shape
    keys, group = k.shape[1], heads // k.shape[2]
    future = torch.ones(queries, keys, dtype=torch.bool, device=q.device).triu(keys - queries + 1)
    out = torch.empty_like(q)
    for sample in range(batch):
        for head in range(heads):  # one at a time, because the scores take seq² floats each
            scores = q[sample, :, head] @ k[sample, :, head // group].T * depth**-0.5
            if causal:
                scores.masked_fill_(future, -torch.inf)
            out[sample, :, head] = scores.softmax(-1) @ v[sample, :, head // group]
    return out


def nvfp4_matmul(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor, alpha: Tensor) -> Tensor:
    """alpha·A·Bᵀ. A byte holds two e2m1 values, and each 16 values along K have an e4m3 scale.

    The scales lie in blocks of 128 rows by 4, as [row % 32][row // 32][4].
    """
    import torch

    def dequantised(packed: Tensor, scales: Tensor) -> Tensor:
        sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=packed.device)
        codes = torch.stack([packed & 15, packed >> 4], dim=-1).flatten(1).long()
        blocks = scales.view(torch.float8_e4m3fn).float().reshape(len(packed) // 128, -1, 32, 4, 4)
        by_row = blocks.permute(0, 3, 2, 1, 4).reshape(len(packed), -1)
        return torch.cat([sizes, -sizes])[codes] * by_row.repeat_interleave(16, dim=1)

    return alpha * (dequantised(a, a_scales) @ dequantised(b, b_scales).T)


def fill_fp4(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor, alpha: Tensor) -> None:
    import torch

    for values in (a, b):
        values.random_(256)
    for scales in (a_scales, b_scales):
        scales.view(torch.uint8).random_(0x28, 0x48)  # from 0.25 to under 4


def cublas_matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b.T


def cudnn_attention(q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False) -> Tensor:
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention

    q, k, v = (tensor.transpose(1, 2) for tensor in (q, k, v))
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        out = scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
        )
    return out.transpose(1, 2)


def force_rescaling(q: Tensor, k: Tensor, v: Tensor) -> None:
    """Change normal random inputs in place so that a row's running maximum keeps jumping.

    On normal inputs it hardly moves after the first block, and an online softmax that rescales
    only on a large jump never does. Here one feature lifts the scores along the sequence: upwards
    for some queries, downwards for others and not at all for the rest, so that there are jumps
    whichever way a kernel walks over the keys.
    """
    import torch

    keys, depth = k.shape[1], k.shape[3]
    rise = 4.0 * keys / 128 + 16  # in nats: over two blocks it passes the usual threshold of 2⁸
    k[..., 0] = torch.linspace(-rise / 2, rise / 2, keys, device=k.device)[:, None]
    q[..., 0] = torch.randint_like(q[..., 0], -1, 2) * depth**0.5


LIBRARIES: dict[Callable[..., Tensor], tuple[str, Callable[..., Tensor]]] = {
    matmul: ("cuBLAS", cublas_matmul),
    attention: ("cuDNN", cudnn_attention),
}
HARD_INPUTS: dict[Callable[..., Tensor], dict[str, Callable[..., None]]] = {
    attention: {"inputs that force rescaling": force_rescaling},
    nvfp4_matmul: {"every fp4 value under random scales": fill_fp4},
}
