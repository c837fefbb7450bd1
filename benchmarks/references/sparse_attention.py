"""Attention to a few chosen keys or blocks of keys: MSA and FlashMLA."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from references.attention import attention
from references.number_formats import E4M3, scaled
from references.reference import OUR_TOLERANCE, Data, Reference, assert_near, skip

_SLOT_SHIFT = 24  # an entry of a block's list holds a query, and above it the slot for its result
# Partial results are stored in the order in which threads hold them. Where each column goes:
_PLACES = torch.arange(128).view(8, 4, 2, 2).transpose(1, 2).flatten()


def partials(data: Data) -> tuple[Tensor, Tensor]:
    """Each query's attention to each of its blocks alone, for one head."""
    out = torch.zeros(data["topk"], *data["q"].shape, device="cuda")
    lse, size = torch.zeros_like(out[..., 0]), data["blk_kv"]
    work = data["scheduler_metadata"].view(-1, 6)[: int(data["work_count"])]
    for _, row, first, count, batch, block in work.tolist():
        entries = data["k2q_qsplit_indices"][0, data["k2q_row_ptr"][0, row] + first :][:count]
        slots, queries = entries >> _SLOT_SHIFT, entries % (1 << _SLOT_SHIFT)
        q_length, k_length = data["seqlens_q"][batch], data["seqlens_k"][batch]
        keys = torch.arange(block * size, min((block + 1) * size, k_length))
        visible = keys <= queries[:, None] + k_length - q_length
        rows, keys = queries + data["cu_seqlens_q"][batch], keys + data["cu_seqlens_k"][batch]
        k, v = data["k_dequantized"][keys, 0], data["v_dequantized"][keys, 0]
        result = attention(data["q"][rows, 0], k, v, data["softmax_scale"], visible)
        out[slots, rows, 0], lse[slots, rows, 0] = result[0].nan_to_num(), result[1]
    return out, lse


def _compare_partials(module: Any, data: Data, outputs: Data, _: Data) -> None:
    (out, lse), live = partials(data), module.live_partial_mask(data)
    assert_near(outputs["o_partial"][..., _PLACES][live], out[live], "o_partial")
    assert_near(outputs["lse_partial"][live].exp(), lse[live].exp(), "exp(lse_partial)")


def _compare_combined(_: Any, data: Data, outputs: Data, __: Data) -> None:
    live = torch.arange(data["topk"])[:, None, None] < data["split_counts"]
    lse = data["lse_partial"].where(live, -torch.inf)
    weighted = lse.softmax(0)[..., None] * data["o_partial"][..., _PLACES]
    assert_near(outputs["o_out"], weighted.nan_to_num().sum(0), "o_out")
    assert_near(outputs["lse_out"].exp(), lse.exp().sum(0), "exp(lse_out)")


def _own_kernel(module: Any, data: Data, outputs: Data, _: Any) -> None:
    """The test holds the library's schedule against torch, and then the kernel's."""
    from tirx_kernels.runner import compile_kernel

    compile_kernel(module.get_kernel(**data["config"]))(*module.tirx_args(data, outputs))


def decode(_: Any, case: Data, schedule: SimpleNamespace) -> tuple[Tensor, Tensor]:
    """A token of the cache has 512 e4m3 values, their 4 scales, and 64 values in bfloat16."""
    schedule.tile_scheduler_metadata = case["tile_scheduler_metadata"]
    schedule.num_splits = case["num_splits"]
    tokens = case["kv"].view(torch.uint8).flatten(0, 2)[case["indices"]]
    values, scales, rotated = (part.contiguous() for part in tokens.split([512, 16, 128], -1))
    visible = case["indices"] >= 0
    v = scaled(values.view(E4M3), scales.view(torch.float32), 128)
    k = torch.cat([v, rotated.view(torch.bfloat16)], -1).where(visible[..., None], 0)
    out, lse = attention(case["q"], k, k[..., :512], case["sm_scale"], visible[:, :, None])
    return (out * (lse - case["attn_sink"]).sigmoid()[..., None]).bfloat16(), lse.mT


_NO_MSA = {
    f"compiled_sparse_atten_{name}": lambda *_: skip for name in ("fwd", "nvfp4_kv", "combine")
}
_PARTIALS = Reference(
    is_ours=True,
    test=_NO_MSA
    | {"assert_partials_match": _compare_partials, "_assert_matches_dequantized_twin": skip},
    imports=("ported.msa.utils._msa_bench", "ported.msa.sparse_atten_fwd"),
    remark=OUR_TOLERANCE,
)
_PREFILL = Reference(resized={"s_q": 32})  # each query is worked on alone
_NO_SCHEDULER = SimpleNamespace(get_mla_metadata=lambda: (SimpleNamespace(), None))
REFERENCES = {
    "msa_sparse_prepare_flat_schedule_sm100": Reference(test={"launch_reference": _own_kernel}),
    "msa_sparse_prepare_fwd_split_atomic_sm100": Reference(test={"launch_reference": _own_kernel}),
    "msa_sparse_atten_fwd_sm100": _PARTIALS,
    "msa_sparse_atten_fwd_nvfp4_kv_sm100": _PARTIALS,
    "msa_sparse_atten_fwd_combine_sm100": _PARTIALS._replace(
        test=_NO_MSA | {"assert_outputs_match": _compare_combined}
    ),
    "msa_prefill_multishape": Reference(resized={"batch_size": 1, "seqlen_q": 128}),
    "flash_mla_sparse_fwd": _PREFILL,
    "sparse_flashmla_prefill_head64_phase1": _PREFILL,
    "sparse_flashmla_prefill_head128_phase1": _PREFILL,
    "sparse_flashmla_prefill_head128_small_topk_phase1": _PREFILL,
    "sparse_flashmla_decode_head64": Reference(
        is_ours=True,
        test={"_import_flash_mla": lambda _: _NO_SCHEDULER, "run_flashmla_sparse_decode": decode},
        imports=("ported.flashmla.utils._flashmla_bench",),
        resized={"b": 2, "s_kv": 4096},
    ),
}
