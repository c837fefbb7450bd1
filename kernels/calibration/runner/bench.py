"""The card, with a calibration bundle's kernels ready to launch on it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from warpsight.kernels.calibration.runner.layout import CLOCKS, ROW_COLUMNS
from warpsight.kernels.hardware.runner.card import FLUSH_BYTES, Card
from warpsight.kernels.hardware.runner.clocks import Clocks
from warpsight.kernels.hardware.runner.layout import CONFIGURATIONS, STAMP

Row = dict[str, Any]  # one case of a benchmark: its settings and what was measured
POOL_BYTES = 2**29
LAUNCHES = 11
SWIZZLE_128B, PROMOTE_128B = 3, 2


def box_map(tensor: str, rows: int, pitch: int, promotion: int = PROMOTE_128B) -> dict[str, Any]:
    """A map that reads a pool as an fp16 matrix whose rows are `pitch` bytes apart."""
    return {
        "kind": "map",
        "tensor": tensor,
        "dtype": "float16",
        "dims": (pitch // 2, POOL_BYTES // pitch),
        "strides": (pitch,),
        "box": (ROW_COLUMNS, rows),
        "swizzle": SWIZZLE_128B,
        "l2_promotion": promotion,
    }


class Bench:
    def __init__(self, bundle: Path) -> None:
        self.bundle, self.card = bundle, Card(bundle)
        properties = torch.cuda.get_device_properties(0)
        self.sms: int = properties.multi_processor_count
        self.l2_bytes: int = properties.L2_cache_size
        self.pools = {name: self.zeros("float16", POOL_BYTES // 2).normal_() for name in "ab"}
        self._other = self.zeros("float32", FLUSH_BYTES // 4)

    def zeros(self, dtype: str, *shape: int) -> Any:
        return torch.zeros(shape, dtype=getattr(torch, dtype), device=self.card.device)

    def load(self, kernel: str, *bound: Any, stamped: bool = False) -> Callable[..., None]:
        """Bind the kernel's maps and tensors. The function that comes back takes its scalars."""
        tensors = self.pools | {str(i): each for i, each in enumerate(bound)}
        arguments = [
            each if isinstance(each, dict) else {"kind": "tensor", "tensor": str(i)}
            for i, each in enumerate(bound)
        ]
        build = self.bundle / CONFIGURATIONS / kernel / ("stamped" if stamped else "plain")
        return self.card.load(build, arguments, tensors)

    def timed(self, kernel: str, *maps: Any) -> Callable[..., Any]:
        """For a kernel that writes CLOCKS: a function from its scalars to their medians."""
        clocks = self.zeros("uint32", *CLOCKS)
        launch = self.load(kernel, *maps, clocks)

        def run(
            *scalars: int, before: Callable[[], None] | None = None, launches: int = LAUNCHES
        ) -> Any:
            tables = []
            for _ in range(launches):
                if before:
                    before()
                launch(*scalars)
                tables.append(clocks.cpu().numpy().astype(np.int64))
            return np.median(tables, axis=0)

        return run

    def time_us(self, launches: list[Callable[[], None]]) -> list[float]:
        """The profiler's median time of each, with L2 flushed before every launch."""

        def launch_all() -> None:
            for launch in launches * LAUNCHES:
                self.empty_l2()
                launch()
            self.card.synchronize()

        launch_all()  # the first launch loads the code
        times = self.card.time(launch_all, len(launches) * LAUNCHES)
        return [*np.median(np.reshape(times, (LAUNCHES, -1)), axis=0)]

    def stamps(self, ctas: int) -> Any:
        """A table whose address is the last argument of a stamped kernel."""
        return self.zeros("uint8", ctas * STAMP.itemsize)

    def clocks(self, stamps: Any) -> Clocks:
        return Clocks(stamps.cpu().numpy().view(STAMP))

    def empty_l2(self, dirty: bool = True) -> None:
        """`measure` does so by writing, and so leaves lines that a miss must first write back."""
        self.card.flush()
        if not dirty:
            self._other.sum()


def upload(tensor: Any, values: Any) -> None:
    tensor.copy_(torch.from_numpy(np.ascontiguousarray(values)).reshape(tensor.shape))
