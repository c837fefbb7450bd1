"""What cuDNN does around the backward kernel of flex attention: its plan, and the small passes.

The layouts are those that the kernel reads and writes, for one batch and one mask for all heads.
"""

import math
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from references.attention import attention
from references.reference import Data, Reference, skip

TILE = 128
_UNUSED = """
    full_block_idx cu_total_m_blocks dq_write_order dq_write_order_full sequence_desc fwd_work_desc
"""


def mask_plan(ends: Tensor, q: Tensor, k: Tensor, *_: Any, **__: Any) -> SimpleNamespace:
    """Each query sees the keys before its end. Every tile that has such a pair gets a mask."""
    visible = torch.arange(k.shape[1]) < ends[0, 0, :, None]
    padded = pad(visible.T, (0, -q.shape[1] % TILE, 0, -k.shape[1] % TILE))
    tiles = padded.unflatten(1, (-1, TILE)).unflatten(0, (-1, TILE)).transpose(1, 2)
    is_used = tiles.any(-1).any(-1)  # by tile of keys, and of queries
    # Two warpgroups share a tile. A thread has one key, and a bit for each of 2 × 32 queries.
    bits = tiles[is_used].view(-1, TILE, 2, 2, 32).permute(0, 3, 1, 2, 4)
    counts = is_used.sum(1).int()
    lists = SimpleNamespace(
        mask_block_cnt=counts,
        mask_block_offset=(counts.cumsum(0) - counts).int(),
        mask_block_idx=is_used.nonzero()[:, 1].int().contiguous(),
        mask_block_masks=(bits.long() << torch.arange(32)).sum(-1).to(torch.uint32).contiguous(),
        full_block_cnt=torch.zeros_like(counts),
        full_block_offset=torch.zeros_like(counts),
        **dict.fromkeys(_UNUSED.split()),
    )
    plan = SimpleNamespace(visible=visible, bwd_tensors=lists)
    return SimpleNamespace(_runtime_args=(plan, None, None))


def forward(*qkv: Tensor, softmax_scale: float, block_sparse_tensors: Any, **_: Any) -> Any:
    heads = (x.transpose(1, 2) for x in qkv)
    out, lse = attention(*heads, softmax_scale, block_sparse_tensors.visible)
    return out.transpose(1, 2).to(qkv[0].dtype), lse


def before(out: Tensor, dout: Tensor, sums: Tensor, lse: Tensor, lse_log2: Tensor, *_: Any) -> None:
    sums[..., : out.shape[1]] = (out.float() * dout).sum(-1).mT
    lse_log2[..., : out.shape[1]] = lse / math.log(2)


def after(accumulated: Tensor, gradient: Tensor, scale: float, *_: Any) -> None:
    """A tile is accumulated in strips of four features."""
    batch, tokens, heads, features = gradient.shape
    strips = accumulated.view(batch, heads, math.ceil(tokens / TILE), -1, TILE, 4)
    rows = strips.transpose(3, 4).flatten(4).flatten(2, 3)
    gradient.copy_(scale * rows[:, :, :tokens, :features].transpose(1, 2))


def backward_passes(q: Tensor, k: Tensor, v: Tensor, *_: Any, **__: Any) -> tuple[Any, ...]:
    def padded(x: Tensor) -> tuple[int, ...]:
        batch, tokens, heads, features = x.shape
        return batch, heads, tokens + -tokens % TILE, features + -features % 16

    shapes = {"dq_accum": padded(q), "dk_accum": padded(k), "dv_accum": padded(v)}
    shapes |= dict.fromkeys(("dpsum", "lse_log2"), padded(q)[:3])
    shapes |= dict.fromkeys(("dq_semaphore", "dk_semaphore", "dv_semaphore"))
    passes = SimpleNamespace(
        workspace_specs=[(name, shape, torch.float32) for name, shape in shapes.items()],
        preprocess=before,
        **dict.fromkeys(("post_dq", "post_dk", "post_dv"), after),
    )
    return None, None, None, passes


def _cudnn(_: Any) -> tuple[SimpleNamespace, ...]:
    cudnn = SimpleNamespace(
        create_mask_plan=mask_plan,
        _flex_attn_fwd=forward,
        _flex_attn_bwd=backward_passes,
        _tirx_ptx92_audit=True,
    )
    return cudnn, cudnn, cudnn


def _own_outputs(_: Any, data: Data) -> None:
    for name in ("dq", "dk", "dv"):
        data["source"][name].copy_(data["tirx"][name])


REFERENCES = {
    "cudnn_sm100_flex_attention_backward": Reference(
        test={
            "_prepare_source_ptx92": _cudnn,
            "assert_nvrtc_ptx92": skip,
            "source_launch": _own_outputs,
        },
        remark="The plan of its mask, and the passes before and after it, are ours.",
    ),
}
