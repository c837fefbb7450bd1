"""The allocator that Triton asks for, to keep descriptors that are made on the device."""

from typing import Any

import torch


def scratch_memory(size: int, alignment: int, stream: int | None) -> Any:
    return torch.empty(size, dtype=torch.int8, device="cuda")
