"""Activations, quantisation, and other kernels that make one pass over their inputs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

from references.number_formats import (
    E2M1_MAX,
    E4M3_MAX,
    in_128x4_tiles,
    mx_blocks,
    to_e2m1,
    to_e4m3,
    to_nvfp4,
    to_ue8m0,
)
from references.reference import Data, Reference, later


def silu_and_mul(x: Tensor, **_: Any) -> Tensor:
    gate, up = x.float().chunk(2, -1)
    return (silu(gate) * up).to(x.dtype)


def mxfp4_quantize(x: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    values, scales = mx_blocks(x, 32, E2M1_MAX)
    return to_e2m1(values), to_ue8m0(scales)


def mxfp8_quantize(x: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    values, scales = mx_blocks(x, 32, E4M3_MAX)
    return to_e4m3(values), to_ue8m0(scales)


def nvfp4_per_token(x: Tensor, inverse_scale: Tensor, **_: Any) -> tuple[Tensor, ...]:
    of_token = x.float().abs().amax(-1) * inverse_scale
    return *to_nvfp4(x, 1 / of_token[:, None]), of_token


def experts_quantize(x: Tensor, _: Tensor, global_scales: Tensor) -> tuple[Tensor, Tensor]:
    """The library gives both results as views, with the experts last."""
    values, scales = to_nvfp4(silu_and_mul(x), global_scales[:, None, None])
    tiles = torch.stack([in_128x4_tiles(of_expert) for of_expert in scales])
    return values.permute(1, 2, 0), tiles.permute(3, 4, 1, 5, 2, 0)


def merge_state(v_a: Tensor, s_a: Tensor, v_b: Tensor, s_b: Tensor) -> tuple[Tensor, Tensor]:
    """Two results of attention, each with its log-sum-exp in base 2."""
    s = torch.logaddexp2(s_a, s_b)
    v = v_a * (s_a - s).exp2()[..., None] + v_b * (s_b - s).exp2()[..., None]
    return v.to(v_a.dtype), s


def compress(_: Any, data: Data) -> None:
    """Each group of tokens is averaged, with weights from a softmax over the group."""
    bias = data["ape"].view(-1, data["head_dim"])
    kv, score = (data[name].view(-1, *bias.shape).float() for name in ("kv", "score"))
    data["source_out"].copy_(((score + bias).softmax(1) * kv).sum(1).flatten())


def _ours(**library: Any) -> Reference:
    return Reference(is_ours=True, library=library)


REFERENCES = {
    "act_and_mul": _ours(silu_and_mul=silu_and_mul),
    "merge_state": _ours(merge_state=merge_state),
    "mxfp4_quantize": _ours(mxfp4_quantize=mxfp4_quantize),
    "mxfp8_quantize": _ours(mxfp8_quantize=mxfp8_quantize),
    "nvfp4_quantize": _ours(nvfp4_quantize=lambda x, scale, **_: to_nvfp4(x, scale)),
    "nvfp4_quantize_per_token": _ours(nvfp4_quantize=nvfp4_per_token),
    "silu_and_mul_nvfp4_experts_quantize": _ours(
        silu_and_mul_scaled_nvfp4_experts_quantize=experts_quantize
    ),
    "cudnn_sm100_csa_compressor_fwd": Reference(
        is_ours=True,
        test={"_source_launch": later(compress)},
        resized={"seq_lens": (64,)},
        remark="The smallest has too few tokens for one group.",
    ),
}
