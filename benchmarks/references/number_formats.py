"""Narrow floats with a scale for each block, in torch. Nothing here uses Warpsight's own rules."""

import torch
from torch import Tensor
from torch.nn.functional import pad

E4M3, E4M3_MAX, E2M1_MAX = torch.float8_e4m3fn, 448.0, 6.0
_E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def to_e4m3(x: Tensor) -> Tensor:
    return x.clamp(-E4M3_MAX, E4M3_MAX).to(E4M3)


def to_e2m1(x: Tensor) -> Tensor:
    """Two in a byte, the first in its low half. A tie goes to the even code."""
    size, midpoints = x.abs().contiguous(), (_E2M1[1:] + _E2M1[:-1]) / 2
    down, up = (torch.bucketize(size, midpoints, right=right) for right in (False, True))
    codes = (torch.where(down % 2 == 0, down, up) + 8 * x.signbit()).to(torch.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4


def from_e2m1(packed: Tensor) -> Tensor:
    pairs = packed.view(torch.uint8)
    codes = torch.stack([pairs & 15, pairs >> 4], -1).flatten(-2)
    return torch.cat([_E2M1, -_E2M1])[codes.int()]


def to_ue8m0(scales: Tensor) -> Tensor:
    return (scales.log2().round() + 127).to(torch.uint8)


def from_ue8m0(codes: Tensor) -> Tensor:
    return (
        codes.clone(memory_format=torch.contiguous_format).view(torch.uint8).float() - 127
    ).exp2()


def scaled(values: Tensor, scales: Tensor, block: int) -> Tensor:
    return values.float() * scales.repeat_interleave(block, -1)[..., : values.shape[-1]]


def mx_blocks(x: Tensor, block: int, largest: float) -> tuple[Tensor, Tensor]:
    """Each block of a row is divided by a power of two, to fit. Gives the result and the powers."""
    blocks = x.float().unflatten(-1, (-1, block))
    scales = (blocks.abs().amax(-1).clamp(min=1e-4) / largest).log2().ceil().exp2()
    return (blocks / scales[..., None]).flatten(-2), scales


def to_nvfp4(x: Tensor, global_scale: Tensor) -> tuple[Tensor, Tensor]:
    """The bytes of the values, and those of an e4m3 scale for each 16 of them."""
    blocks = x.float().unflatten(-1, (-1, 16))
    scales = to_e4m3(blocks.abs().amax(-1) / E2M1_MAX * global_scale)
    values = blocks * (global_scale / scales.float()).nan_to_num(posinf=0)[..., None]
    return to_e2m1(values.flatten(-2)), scales.view(torch.uint8)


def in_128x4_tiles(scales: Tensor) -> Tensor:
    """The order in which tcgen05 takes scales: (row // 128, column // 4, row % 32, 4, 4)."""
    rows, columns = scales.shape
    padded = pad(scales, (0, -columns % 4, 0, -rows % 128))
    return padded.view(len(padded) // 128, 4, 32, -1, 4).transpose(1, 3).contiguous()


def from_128x4_tiles(tiles: Tensor) -> Tensor:
    return tiles.transpose(-4, -2).flatten(-5, -3).flatten(-2)
