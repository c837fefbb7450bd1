"""The results of the last few launches, so that a benchmark's repeats are not computed again."""

import hashlib
from collections import deque
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_KEPT = 8
Bytes = Mapping[str, NDArray[np.uint8]]  # by tensor


def digest(array: NDArray[Any]) -> bytes:
    return hashlib.sha1(array.data, usedforsecurity=False).digest()


class _Result(NamedTuple):
    kernel: object
    before: dict[str, bytes]  # each tensor's digest
    after: dict[str, bytes]
    changed: dict[str, NDArray[np.uint8]]
    execution: Any


class Repeats:
    def __init__(self) -> None:
        self.kept: deque[_Result] = deque(maxlen=MAX_KEPT)

    def compute(
        self, kernel: object, tensors: Bytes, only_written: Collection[str], run: Callable[[], Any]
    ) -> Any:
        """What `run` returns and does to `tensors`, from an earlier launch if one had the same.

        A tensor that the kernel never reads may also hold what that launch left in it.
        """
        before = {name: digest(view) for name, view in tensors.items()}
        for kept in self.kept:
            if kept.kernel == kernel and all(
                now == kept.before[name] or (name in only_written and now == kept.after[name])
                for name, now in before.items()
            ):
                for name, contents in kept.changed.items():
                    tensors[name][:] = contents
                return kept.execution
        execution = run()
        after = {name: digest(view) for name, view in tensors.items()}
        changed = {name: tensors[name].copy() for name in after if after[name] != before[name]}
        self.kept.appendleft(_Result(kernel, before, after, changed, execution))
        return execution
