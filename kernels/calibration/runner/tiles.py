"""Which tiles each SM loads in the ring benchmark."""

from collections.abc import Sequence

import numpy as np

from warpsight.kernels.calibration.runner.layout import ROW_COLUMNS
from warpsight.kernels.calibration.runner.ring import Shape, Tiles

STEPS = 64
RESIDENT_BYTES = 96 * 1024  # for each SM: a quarter of an H100's L2 in all
BAND = 8  # rows of tiles that a GEMM goes down before it moves right


def spread_over(sms: int, count: int) -> list[int]:
    return [sms * i // count for i in range(count)]


def resident(sms: Sequence[int], shape: Shape, sharers: int = 1) -> Tiles:
    """A few tiles again and again, so that they hit. `sharers` neighbours read the same ones."""
    own = RESIDENT_BYTES // shape.stage_bytes
    return {sm: i // sharers * own + np.arange(2 * STEPS) % own for i, sm in enumerate(sms)}


def fresh(sms: Sequence[int], sharers: int = 1, steps: int = STEPS) -> Tiles:
    """Tiles that are never read again, so that they miss."""
    return {sm: i // sharers * steps + np.arange(steps) for i, sm in enumerate(sms)}


def in_laps(sms: Sequence[int], count: int, sharers: int) -> Tiles:
    """About `count` tiles, each read again after all the others, by SMs that lie far apart."""
    groups = len(sms) // sharers
    own = count // groups
    steps = np.arange(max(2 * STEPS // own, 2) * own)
    return {sm: i % groups * own + steps % own for i, sm in enumerate(sms)}


def of_gemm(sms: int, shape: Shape, size: int) -> Tiles:
    """The loads of the whole waves of a persistent GEMM with M = N = K = `size`."""
    k_steps, across = size // ROW_COLUMNS, size // shape.b_rows
    wave, k = np.divmod(np.arange(size // shape.a_rows * across // sms * k_steps), k_steps)
    tiles = {}
    for sm in range(sms):
        band, place = np.divmod(sm + wave * sms, BAND * across)
        tiles[sm] = np.array([band * BAND + place % BAND, place // BAND]) * k_steps + k
    return tiles
