"""FlashInfer's norms."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, rms_norm

from references.number_formats import to_e4m3, to_nvfp4
from references.reference import Data, Reference, skip


def _normed(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return rms_norm(x.float(), x.shape[-1:], weight.float(), eps)


def rmsnorm(x: Tensor, weight: Tensor, eps: float, out: Tensor | None = None, **_: Any) -> Tensor:
    return (torch.empty_like(x) if out is None else out).copy_(_normed(x, weight, eps))


def rmsnorm_quant(
    out: Tensor, x: Tensor, weight: Tensor, scale: Tensor, eps: float, **_: Any
) -> None:
    out.copy_(to_e4m3(_normed(x, weight, eps) / scale))


def layernorm(out: Tensor, x: Tensor, gamma: Tensor, beta: Tensor, eps: float, **_: Any) -> None:
    out.copy_(layer_norm(x.float(), x.shape[-1:], gamma, beta, eps))


def rmsnorm_fp4(_: Any, data: Data, output: Data, config: Data) -> None:
    x = data["x2d"]
    if "residual2d" in data:
        x = data["residual2d"].add_(x)
    values, scales = to_nvfp4(_normed(x, data["weight"], config["eps"]), data["global_scale"])
    output["y"].copy_(values)
    output["scale"].copy_(scales)


def _api(name: str, function: Callable[..., Any]) -> tuple[Callable[..., Any], SimpleNamespace]:
    """The tests count the calls that reach the library's kernel of this name."""
    kernels = SimpleNamespace(**{name: function})
    return lambda *args, **options: getattr(kernels, name)(*args, **options), kernels


def _ours(name: str, function: Callable[..., Any]) -> Reference:
    return Reference(is_ours=True, test={"_flashinfer_api": lambda *_: _api(name, function)})


def _fused_add(module: Any, variant: str, _: Any) -> Any:
    def run(x: Tensor, residual: Tensor, weight: Tensor, eps: float, **_: Any) -> None:
        inputs = {"input": x, "residual": residual, "weight": weight}
        normed, total = module._math_oracle(inputs, variant, eps)
        x.copy_(normed)
        residual.copy_(total)

    return _api("fused_add_rmsnorm_cute", run)


def _fused_add_quant(module: Any, _: Any) -> Any:
    def run(out: Tensor, *args: Any, **_: Any) -> None:
        *tensors, eps = args
        inputs = dict(zip(("input", "residual", "weight", "scale"), tensors, strict=True))
        normed, total = module._math_oracle(inputs, eps, str(out.dtype).removeprefix("torch."))
        out.copy_(normed)
        inputs["residual"].copy_(total)

    return _api("fused_add_rmsnorm_quant_cute", run)


def _dit_layernorm(module: Any, _: Any, data: Data, output: Data, config: Data) -> None:
    total, normed = module._math_oracle(data, config)
    output["residual"].copy_(total)
    output["norm"].copy_(normed)


_FP4 = Reference(is_ours=True, test={"_launch_flashinfer": rmsnorm_fp4})
REFERENCES = {
    "rmsnorm": Reference(is_ours=True, library={"rmsnorm": rmsnorm}),
    "flashinfer_rmsnorm": _ours("rmsnorm_cute", rmsnorm),
    "flashinfer_qk_rmsnorm": _ours("qk_rmsnorm_cute", rmsnorm),
    "flashinfer_rmsnorm_quant": _ours("rmsnorm_quant_cute", rmsnorm_quant),
    "flashinfer_layernorm": Reference(
        is_ours=True, library={"_use_cuda_norm": skip, "layernorm_cute": layernorm}
    ),
    "flashinfer_rmsnorm_fp4quant": _FP4,
    "flashinfer_add_rmsnorm_fp4quant": _FP4,
    "flashinfer_fused_add_rmsnorm": Reference(test={"_flashinfer_api": _fused_add}),
    "flashinfer_fused_add_rmsnorm_quant": Reference(test={"_flashinfer_api": _fused_add_quant}),
    "flashinfer_fused_dit_layernorm": Reference(
        test={
            "_flashinfer_module": skip,
            "_launch_flashinfer": _dit_layernorm,
            "_check_public_wrappers": skip,
        }
    ),
}
