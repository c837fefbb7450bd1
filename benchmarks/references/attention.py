"""Dense and block-sparse attention, forwards and backwards."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from references.reference import FORMULA_ONLY, OUR_TOLERANCE, Data, Reference, assert_near, later
from warpsight.kernels.upstream.schedules import queries_by_key

Pair = tuple[Tensor, Tensor]


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, visible: Tensor | None) -> Pair:
    """The result in float32, and the log-sum-exp. Each input ends in (tokens, features)."""
    scores = q.float() @ k.float().mT * scale
    if visible is not None:
        scores = scores.masked_fill(~visible, -torch.inf)
    return scores.softmax(-1) @ v.float(), scores.logsumexp(-1)


def flash_forward(q: Tensor, k: Tensor, v: Tensor, softmax_scale: float, **options: Any) -> Pair:
    """Each input is (batch, tokens, heads, features)."""
    heads = [x.repeat_interleave(q.shape[2] // x.shape[2], 2).transpose(1, 2) for x in (q, k, v)]
    visible = torch.ones(q.shape[1], k.shape[1]).tril().bool() if options["causal"] else None
    out, lse = attention(*heads, softmax_scale, visible)
    return out.transpose(1, 2).to(q.dtype).contiguous(), lse


def flash_backward(q: Tensor, k: Tensor, v: Tensor, dout: Tensor, **options: Any) -> Any:
    with torch.enable_grad():
        inputs = [x.detach().requires_grad_() for x in (q, k, v)]
        gradients = torch.autograd.grad(flash_forward(*inputs, **options)[0], inputs, dout)
    return [gradient.cuda() for gradient in gradients]


def _run_and_compare(module: Any, data: Data, *sizes: int) -> None:
    """The test's own tolerance is larger than most of these gradients."""
    module.setup(data, *sizes)
    options = {name: data[name] for name in ("softmax_scale", "causal")}
    expected = flash_backward(data["Q"], data["K"], data["V"], data["dO"], **options)
    for name, gradient in zip(("dQ", "dK", "dV"), expected, strict=True):
        assert_near(data[name], gradient, name)


def block_sparse(
    size: int, q: Tensor, k: Tensor, v: Tensor, blocks: Tensor, *_: Any, **options: Any
) -> Pair:
    """`blocks[batch, head, query block]` lists the blocks of keys that it sees."""
    of_query = blocks[:, :, torch.arange(q.shape[2]) // size]
    visible = (of_query[..., None] == torch.arange(k.shape[2]) // size).any(-2)
    out, lse = attention(q, k, v, options["softmax_scale"], visible)
    return out.to(q.dtype), lse


def _key_lists(*args: Any, **options: Any) -> tuple[Any, ...]:
    offsets, queries, *sizes = queries_by_key(*args, **options)
    return offsets.cuda(), queries.cuda(), *sizes


def top_k_backward(module: Any, data: Data) -> None:
    """Autograd, through the forward pass that the test has in torch."""
    inputs = data["inputs"]
    leaves = [inputs[name].float().clone().requires_grad_() for name in ("q", "kv", "attn_sink")]
    rest = (inputs[name] for name in ("topk_idxs", "topk_length", "softmax_scale"))
    out, _ = module.reference_forward(*leaves, *rest)
    gradients = torch.autograd.grad(out, leaves, inputs["dout"].float())
    for name, gradient in zip(("dq", "dkv", "d_sink"), gradients, strict=True):
        data["source"][name].copy_(gradient)


_FLASH = Reference(
    is_ours=True, library={"_flash_attn_fwd": flash_forward, "_flash_attn_bwd": flash_backward}
)
_BLOCK_SPARSE = {
    "bsa_attn_fwd": partial(block_sparse, 128),
    "bsa_attn_fwd_blk64_cutedsl": partial(block_sparse, 64),
    "_build_bucketed_k2q_csr": _key_lists,
}
REFERENCES = {
    "flash_attention4": _FLASH,
    "flash_attention_backward_sm100": _FLASH._replace(
        test={"setup": _run_and_compare},
        resized={"seq_len": 512, "num_heads": 2},
        remark=OUR_TOLERANCE,
    ),
    "cudnn_sm100_bsa_forward_blk64": Reference(is_ours=True, library=_BLOCK_SPARSE),
    "cudnn_sm100_bsa_forward_blk128": FORMULA_ONLY,
    "cudnn_sm100_bsa_forward_combine_blk64": FORMULA_ONLY,
    "cudnn_sm100_bsa_backward_blk64": FORMULA_ONLY._replace(library=_BLOCK_SPARSE),
    "cudnn_sm100_bsa_backward_blk128": FORMULA_ONLY._replace(library=_BLOCK_SPARSE),
    "cudnn_sm100_dsa_sparse_attention_backward": Reference(
        test={"compile_reference": later(top_k_backward)},
        remark="The gradients are autograd's, of its forward pass in torch.",
    ),
}
