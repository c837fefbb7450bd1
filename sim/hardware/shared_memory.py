"""Shared memory: 32 banks of 4 bytes. A bank serves one word in a pass, to any number of lanes."""

import math
from collections import Counter
from functools import lru_cache

from warpsight.sim.engine.lanes import Pattern, active

BANKS, BANK_BYTES = 32, 4
ROW_BYTES = BANKS * BANK_BYTES


@lru_cache(1 << 14)
def wavefronts(start: int, pattern: Pattern, lanes: int, width: int) -> tuple[int, int]:
    """The passes that one instruction takes, and those that it would take without conflicts.

    Wide accesses are served a half or a quarter of the warp at a time, unless neighbouring lanes
    ask for the same address, which doubles the lanes in each turn.
    """
    offsets = pattern.offsets
    at_once = min(32, ROW_BYTES // width)
    if any(all(offsets[lane] == offsets[lane ^ step] for lane in range(32)) for step in (1, 2)):
        at_once = min(32, 2 * at_once)
    taken = needed = 0
    for first in range(0, 32, at_once):
        words = {
            (start + offsets[lane] + byte) // BANK_BYTES
            for lane in active(lanes & ((1 << at_once) - 1) << first)
            for byte in range(0, width, BANK_BYTES)
        }
        taken += max(Counter(word % BANKS for word in words).values(), default=0)
        needed += math.ceil(len(words) / BANKS)
    return taken, needed


def atomic_wavefronts(pattern: Pattern, lanes: int) -> int:
    """A bank serves one lane in a pass."""
    banks = Counter(pattern.offsets[lane] // BANK_BYTES % BANKS for lane in active(lanes))
    return max(banks.values())
