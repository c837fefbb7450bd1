"""Stand-ins for the GPU libraries with which tirx-kernels makes its inputs.

They quantise operands or run a forward pass, so all that matters here is the shape of each result.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

LIBRARIES = (
    "flashinfer",
    "deep_gemm",
    "flash_attn",
    "fla",
    "cuda",
    "cudnn",
    "cutlass",
    "deep_ep",
    "tvm.tirx.bench",
)
Pair = tuple[torch.Tensor, torch.Tensor]


class LibraryNeeded(Exception):
    """Code is called that cannot run here, and nothing stands in for it."""


def _blank(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def align(a: int, b: int) -> int:
    return ceil_div(a, b) * b


def _fp8(x: torch.Tensor, rows: int, columns: int) -> Pair:
    """The values, and one scale for each block of this size."""
    scales = _blank(ceil_div(x.shape[0], rows), ceil_div(x.shape[1], columns))
    return _blank(*x.shape, dtype=torch.float8_e4m3fn), scales


def _fp4(
    x: torch.Tensor, use_ue8m0: bool, gran_k: int = 128, use_packed_ue8m0: bool = False
) -> Pair:
    rows, scales = x.shape[0], ceil_div(x.shape[1], gran_k)
    packed = _blank(rows, ceil_div(scales, 4), dtype=torch.int32)
    values = _blank(rows, x.shape[1] // 2, dtype=torch.int8)
    return values, packed if use_packed_ue8m0 else _blank(rows, scales)


def _packed_scales(sf: torch.Tensor, mn: int, k: int, recipe: tuple[int, ...], *_: Any) -> Any:
    """Four scales in each int32, with rows adjacent."""
    columns = _blank(*sf.shape[:-2], ceil_div(k, 4 * recipe[-1]), align(mn, 4), dtype=torch.int32)
    return columns.mT[..., :mn, :]


def _grouped_scales(sf: torch.Tensor, layout: Any, ks: list[int], gran_k: int, *_: Any) -> Any:
    return _blank(sum(ceil_div(k, 4 * gran_k) for k in ks), sf.shape[1], dtype=torch.int32)


def _nvfp4(x: torch.Tensor, *_: Any, **__: Any) -> Pair:
    rows, columns = x.shape
    scales = _blank(align(rows, 128), align(columns // 16, 4), dtype=torch.uint8)
    return _blank(rows, columns // 2, dtype=torch.uint8), scales


def _attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, **_: Any) -> Pair:
    batch, length, heads, _size = q.shape
    return _blank(batch, length, heads, v.shape[-1], dtype=q.dtype), _blank(batch, heads, length)


def _block_sparse(q: torch.Tensor, k: Any, v: Any, *_: Any, layout: str, **__: Any) -> Pair:
    rows = q.shape[:-1] if layout == "bhsd" else q.transpose(1, 2).shape[:-1]
    return _blank(*q.shape[:-1], v.shape[-1], dtype=q.dtype), _blank(*rows)


SHAPES: dict[str, Any] = {
    "ceil_div": ceil_div,
    "align": align,
    "per_token_cast_to_fp8": lambda x, use_ue8m0, gran_k=128: _fp8(x, 1, gran_k),
    "per_block_cast_to_fp8": lambda x, use_ue8m0, gran_k=128: _fp8(x, gran_k, gran_k),
    "per_channel_cast_to_fp8": lambda x, use_ue8m0, gran_k=128: _fp8(x, gran_k, 1),
    "per_custom_dims_cast_to_fp8": lambda x, *_: (_fp8(x, 1, 1)[0], _blank(x.shape[0])),
    "per_token_cast_to_fp4": _fp4,
    "cast_back_from_fp4": lambda x, *_, **__: _blank(x.shape[0], 2 * x.shape[1]),
    "transform_sf_into_required_layout": _packed_scales,
    "get_k_grouped_mn_major_tma_aligned_packed_ue8m0_tensor": _grouped_scales,
    "set_mk_alignment_for_contiguous_layout": lambda _: None,
    "nvfp4_quantize": _nvfp4,
    "_flash_attn_fwd": _attention,
    "bsa_attn_fwd": _block_sparse,
    "bsa_attn_fwd_blk64_cutedsl": _block_sparse,
    "chunk_gdn_recompute_sm100": lambda *_, **__: None,  # it fills in floats, in a given tensor
    "get_norm_module": lambda: SimpleNamespace(fused_dit_layernorm=lambda *_: None),
}


class _Absent(ModuleType):
    """A module, or anything in one."""

    functions: dict[str, Callable[..., Any]]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.functions.get(name) or _absent(f"{self.__name__}.{name}", self.functions)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise LibraryNeeded(f"the result of {self.__name__}")


def _absent(name: str, functions: dict[str, Callable[..., Any]]) -> _Absent:
    module = _Absent(name)
    module.functions = functions
    return module


def _stands_in(module: str) -> bool:
    return any(f"{module}.".startswith(f"{library}.") for library in LIBRARIES)


class _Finder:
    def __init__(self, functions: dict[str, Callable[..., Any]]) -> None:
        self.functions = functions

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        ours = _stands_in(name)
        return ModuleSpec(name, self, is_package=True) if ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _absent(spec.name, self.functions)

    def exec_module(self, module: ModuleType) -> None:
        """It has no code."""


@contextmanager
def standing_in(more: dict[str, Any]) -> Iterator[None]:
    """Import the stand-ins, even where the libraries are installed: they would need a GPU."""

    def unload() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if _stands_in(name)]
        return {name: sys.modules.pop(name) for name in names}

    finder, real = _Finder(SHAPES | more), unload()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        unload()
        sys.modules.update(real)
