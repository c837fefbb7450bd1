"""DeepGEMM: how it quantises and lays out operands, and its products."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from references.number_formats import (
    E2M1_MAX,
    E4M3_MAX,
    from_e2m1,
    from_ue8m0,
    mx_blocks,
    scaled,
    to_e2m1,
    to_e4m3,
    to_ue8m0,
)
from references.reference import Data, Reference, skip
from warpsight.kernels.upstream.libraries import ceil_div
from warpsight.kernels.upstream.schedules import paged_tasks

Pair = tuple[Tensor, Tensor]  # values and scales


def per_token_cast_to_fp8(x: Tensor, use_ue8m0: bool, gran_k: int = 128) -> Pair:
    values, scales = mx_blocks(x, gran_k, E4M3_MAX)
    return to_e4m3(values), scales


def per_channel_cast_to_fp8(x: Tensor, use_ue8m0: bool, gran_k: int = 128) -> Pair:
    values, scales = per_token_cast_to_fp8(x.T, use_ue8m0, gran_k)
    return values.T, scales.T


def per_block_cast_to_fp8(x: Tensor, use_ue8m0: bool, gran_k: int = 128) -> Pair:
    scales = mx_blocks(x, gran_k, E4M3_MAX)[1].unflatten(0, (-1, gran_k)).amax(1)
    return to_e4m3(scaled(x, 1 / scales.repeat_interleave(gran_k, 0), gran_k)), scales


def per_custom_dims_cast_to_fp8(x: Tensor, *_: Any) -> Pair:
    scales = x.float().abs().amax(1) / E4M3_MAX
    return to_e4m3(x / scales[:, None]), scales


def per_token_cast_to_fp4(x: Tensor, gran_k: int, **_: Any) -> Pair:
    values, scales = mx_blocks(x, gran_k, E2M1_MAX)
    return to_e2m1(values).view(torch.int8), to_ue8m0(scales).view(torch.int32)


def cast_back_from_fp4(values: Tensor, scales: Tensor, gran_k: int, **_: Any) -> Tensor:
    return scaled(from_e2m1(values), from_ue8m0(scales), gran_k)


def _four_in_a_word(scales: Tensor) -> Tensor:
    return pad(to_ue8m0(scales), (0, -scales.shape[-1] % 4)).contiguous().view(torch.int32)


def packed_scales(scales: Tensor, rows: int, k: int, recipe: tuple[int, int], *_: Any) -> Tensor:
    """Each row gets its own scales, and the rows' words are adjacent in memory."""
    words = _four_in_a_word(scales.repeat_interleave(recipe[0], -2)[..., :rows, :])
    columns = words.new_zeros(*words.shape[:-2], words.shape[-1], rows + -rows % 4)
    return columns.mT[..., :rows, :].copy_(words)


def grouped_scales(scales: Tensor, _: Any, ks: list[int], gran_k: int, *__: Any) -> Tensor:
    groups = scales.split([ceil_div(k, gran_k) for k in ks])
    return torch.cat([_four_in_a_word(group.T).T for group in groups]).contiguous()


def _floats(operand: Pair, gran_k: int) -> Tensor:
    values, words = operand
    return scaled(values, from_ue8m0(words), gran_k)


def gemm(a: Pair, b: Pair, out: Tensor, *_: Any, recipe_a: Any, recipe_b: Any, **__: Any) -> None:
    out.copy_(_floats(a, recipe_a[1]) @ _floats(b, recipe_b[1]).mT)


def m_grouped_gemm(a: Pair, b: Pair, out: Tensor, group_of_row: Tensor, **recipes: Any) -> None:
    """A row of padding is in group -1, and is all zeros."""
    every = out.new_empty(len(b[0]), *out.shape)
    gemm(a, b, every, **recipes)
    out.copy_(every[group_of_row, torch.arange(len(out))])


def k_grouped_gemm(
    a: Pair, b: Pair, out: Tensor, ks: list[int], *_: Any, recipe: Any, **__: Any
) -> None:
    def groups(values: Tensor, words: Tensor) -> list[Tensor]:
        parts = values.split(ks), words.split([ceil_div(k, 4 * recipe[2]) for k in ks])
        return [_floats((x.T, scales.T), recipe[2]) for x, scales in zip(*parts, strict=True)]

    for total, x, y in zip(out, groups(*a), groups(*b), strict=True):
        total += x @ y.T


def einsum(expression: str, a: Pair, b: Pair, out: Tensor, recipe: Any) -> None:
    out.copy_(torch.einsum(expression, _floats(a, recipe[2]), _floats(b, recipe[2])))


def _formula_as_one_split(_: Any, data: Data) -> Pair:
    """The test lets torch multiply in tf32, which it does only on a GPU."""
    mantissas, exponents = data["b"].frexp()
    in_tf32 = (mantissas * 2**11).round().ldexp(exponents - 11)
    data["reference_d"] = data["a"].float() @ in_tf32.T
    data["d_deepgemm"].zero_()[0] = data["reference_d"]
    data["sqr_deepgemm"].zero_()[0] = data["reference_sqr"]
    return data["d_deepgemm"], data["sqr_deepgemm"]


_LIBRARY = {
    "per_token_cast_to_fp8": per_token_cast_to_fp8,
    "per_channel_cast_to_fp8": per_channel_cast_to_fp8,
    "per_block_cast_to_fp8": per_block_cast_to_fp8,
    "per_custom_dims_cast_to_fp8": per_custom_dims_cast_to_fp8,
    "per_token_cast_to_fp4": per_token_cast_to_fp4,
    "cast_back_from_fp4": cast_back_from_fp4,
    "transform_sf_into_required_layout": packed_scales,
    "get_k_grouped_mn_major_tma_aligned_packed_ue8m0_tensor": grouped_scales,
    "set_mk_alignment_for_contiguous_layout": skip,
    "get_paged_mqa_logits_metadata": lambda *args: paged_tasks(*args).cuda(),
    "fp8_fp4_gemm_nt": gemm,
    "m_grouped_fp8_fp4_gemm_nt_contiguous": m_grouped_gemm,
    "m_grouped_fp8_fp4_gemm_nt_masked": gemm,
    "k_grouped_fp8_gemm_tn_contiguous": k_grouped_gemm,
    "fp8_einsum": einsum,
}
_GEMM = Reference(is_ours=True, library=_LIBRARY)
# These hold both the kernel and the library against a formula, which then stands in for the latter.
_LOGITS = Reference(
    library=_LIBRARY,
    test={
        "_run_deepgemm_mqa": lambda _, data, **__: data["reference"],
        "_run_deepgemm_paged_mqa": lambda _, data, **__: data["reference"],
        "_sglang_cutedsl_available": skip,
    },
)
REFERENCES = {
    "deepgemm_sm100_fp8_gemm_1d1d": _GEMM,
    "deepgemm_sm100_fp8_bmm": _GEMM,
    "deepgemm_sm100_k_grouped_fp8_gemm_contiguous": _GEMM,
    "deepgemm_sm100_m_grouped_fp8_gemm_contiguous": _GEMM._replace(
        resized={"expected_m_per_group": 256, "N": 512}
    ),
    "deepgemm_sm100_m_grouped_fp8_gemm_masked": _GEMM._replace(resized={"N": 512, "K": 512}),
    "deepgemm_sm100_fp4_mqa_logits": _LOGITS,
    "deepgemm_sm100_fp8_mqa_logits": _LOGITS,
    "deepgemm_sm100_fp4_paged_mqa_logits": _LOGITS,
    "deepgemm_sm100_fp8_paged_mqa_logits": _LOGITS,
    "deepgemm_sm100_tf32_hc_prenorm_gemm": Reference(
        test={"_run_deepgemm_hc": _formula_as_one_split},
        remark="The reference's operand is rounded to tf32, as it would be on a GPU.",
    ),
}
