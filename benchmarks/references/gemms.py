"""cuDNN's GEMMs with an activation or a quantisation after them, and the NVFP4 GEMM."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

from references.number_formats import (
    E4M3_MAX,
    from_128x4_tiles,
    from_e2m1,
    in_128x4_tiles,
    mx_blocks,
    scaled,
    to_e4m3,
    to_nvfp4,
    to_ue8m0,
)
from references.reference import FORMULA_ONLY, Data, Reference, later

ROTATED = 64  # the last features of each head


def _operand(data: Data, config: Data, name: str) -> Tensor:
    """As (batch, rows, K). The tests' tensors have the batch last."""
    x = data[name]["source"].permute(2, 0, 1)
    x = from_e2m1(x) if x.dtype == torch.float4_e2m1fn_x2 else x.float()
    if f"sf{name}" not in data:
        return x
    scales = from_128x4_tiles(data[f"sf{name}"].float())
    return scaled(x, scales[:, : x.shape[1]], config["sf_vec_size"])


def _product(data: Data, config: Data) -> Tensor:
    a, b = (_operand(data, config, name) for name in "ab")
    return config.get("alpha", 1) * (a @ b.mT).permute(1, 2, 0)


def _store(data: Data, amax_of: Tensor, **results: Tensor) -> None:
    for name, result in results.items():
        data[f"source_{name}"]["source"].copy_(result)
    if "source_amax" in data:
        data["source_amax"].copy_(amax_of.abs().max())


def amax(_: Any, data: Data, config: Data) -> None:
    product = _product(data, config)
    _store(data, product, output=product)


def swiglu(_: Any, data: Data, config: Data) -> None:
    """Values and their gates take turns, in blocks of 32 columns."""
    product = _product(data, config)
    values, gates = product.unflatten(1, (-1, 2, 32)).unbind(2)
    result = (values * silu(gates)).flatten(1, 2)
    _store(data, result, ab12=product, c=result)


def squared_relu(_: Any, data: Data, config: Data) -> None:
    product = _product(data, config)
    result = product.relu().square() * data["prob"]["source"]
    _store(data, result, c=product, d=result)


def squared_relu_backward(_: Any, data: Data, config: Data) -> None:
    positive, gradient = _product(data, config).relu(), data["c"]["source"].float()
    result = 2 * positive * gradient * data["prob"]["source"]
    _store(data, result, d=result)
    data["source_dprob"].copy_((positive.square() * gradient).sum(1, keepdim=True))


def project_and_rotate(_: Any, data: Data, config: Data) -> None:
    """The result is quantised twice: in blocks of 32 features, and of 32 tokens."""
    x, w = (
        (data["x"], data["w"])
        if "x" in data
        else (data["x_dequant_bf16"], data["w_dequant_bf16"].T)
    )
    heads = (x @ w).float().unflatten(1, (config["num_heads"], -1))
    even, odd = heads[..., -ROTATED::2], heads[..., 1 - ROTATED :: 2]
    cos, sin = data["cos"][:, None], data["sin"][:, None]
    heads[..., -ROTATED:] = torch.cat([even, odd], -1) * cos + torch.cat([-odd, even], -1) * sin
    for name, axis in (("row", 2), ("col", 0)):
        values, scales = mx_blocks(heads.transpose(axis, 2), 32, E4M3_MAX)
        data["source"][f"out_fp8_{name}"] = to_e4m3(values).transpose(axis, 2)
        data["source"][f"out_scales_{name}"] = to_ue8m0(scales).transpose(axis, 2)


def nvfp4_quantize(x: Tensor, global_scale: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    values, scales = to_nvfp4(x, global_scale)
    return values, in_128x4_tiles(scales).view(scales.shape)


def _ours(formula: Any, config: str = "") -> Reference:
    return Reference(is_ours=True, test={"_compile_reference": later(formula)}, config=config)


_BLOCK_SCALED = "cudnn_sm100_dense_blockscaled_gemm_persistent"
REFERENCES = {
    f"{_BLOCK_SCALED}_amax": _ours(amax),
    f"{_BLOCK_SCALED}_srelu_quant": _ours(squared_relu),
    f"{_BLOCK_SCALED}_dsrelu_quant": _ours(squared_relu_backward),
    f"{_BLOCK_SCALED}_swiglu_interleaved_quant": _ours(
        swiglu, "perf04_m1024_n1024_k1024_f4_e8v16_f32_bf16_kk_n_t128x128_c1x1_sf32_l1"
    ),
    "cudnn_sm100_dense_gemm_persistent_swiglu": _ours(
        swiglu, "perf00_m1024_n1024_k1024_bf16_f32_bf16_bf16_kk_m_t128x128_c1x1_l1"
    ),
    "cudnn_sm100_gemm_proj_rope_mxfp8_bf16in": _ours(project_and_rotate),
    "cudnn_sm100_gemm_proj_rope_mxfp8_mxfp8in": _ours(project_and_rotate),
    "cudnn_sm100_moe_grouped_gemm_dglu_dbias": FORMULA_ONLY,
    "cudnn_sm100_moe_blockscaled_grouped_gemm_dglu_dbias": FORMULA_ONLY,
    "nvfp4_gemm": Reference(library={"nvfp4_quantize": nvfp4_quantize}),
}
