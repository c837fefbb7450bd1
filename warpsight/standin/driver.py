"""Listening to cuTensorMapEncodeTiled, by TVM or by ctypes."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import tvm
from numpy.typing import NDArray

from warpsight.sim.launch import TensorMap, map_from_arguments

_MARK = 0x5741_5250 << 32  # an encoded map holds this, plus its number


class Encoded(NamedTuple):
    address: int
    described: TensorMap  # its tensor has no name, or the one that an earlier launch gave it


def _number(value: Any) -> int:
    return int(getattr(value, "value", value) or 0)


class Driver:
    def __init__(self) -> None:
        self.maps: dict[int, Encoded] = {}  # by the first word of the encoded map
        self._words: dict[Encoded, int] = {}

    def mark(self, encoded: Encoded) -> int:
        """The first word of a map."""
        word = self._words.setdefault(encoded, _MARK + len(self.maps))
        self.maps[word] = encoded
        return word

    def maps_among(self, words: NDArray[np.uint64]) -> dict[int, Encoded]:
        """The maps that some of these words are the first of, by position."""
        marked = np.flatnonzero((words >= _MARK) & (words < _MARK + len(self.maps)))
        return {position: self.maps[int(words[position])] for position in marked.tolist()}

    def _note(self, into: Any, address: Any, described: TensorMap) -> None:
        word = self.mark(Encoded(_number(address), described))
        ctypes.c_uint64.from_address(_number(into)).value = word

    def through_tvm(self, into: Any, dtype: Any, rank: int, address: Any, *numbers: int) -> None:
        self._note(into, address, map_from_arguments(dtype, rank, *map(int, numbers)))

    def through_ctypes(self, into: Any, dtype: Any, rank: Any, address: Any, *rest: Any) -> int:
        rank, (dims, strides, box, steps), modes = _number(rank), rest[:4], rest[4:]
        numbers = map(
            _number, (*dims[:rank], *strides[: rank - 1], *box[:rank], *steps[:rank], *modes)
        )
        self._note(into, address, map_from_arguments("", rank, *numbers, _number(dtype)))
        return 0

    def map_at(self, pointer: Any) -> Encoded | None:
        """The map that the host holds at an address."""
        if not isinstance(pointer, ctypes.c_void_p | int) or not _number(pointer):
            return None
        return self.maps.get(ctypes.c_uint64.from_address(_number(pointer)).value)


# There is only one, because a module that has opened it keeps it for the next stand-in too.
_LIBCUDA: SimpleNamespace = SimpleNamespace(
    cuInit=lambda _: 0,
    cuTensorMapEncodeTiled=lambda *args: _LIBCUDA.driver.through_ctypes(*args),
    driver=None,
)


@contextmanager
def listening(driver: Driver) -> Iterator[None]:
    get_function, open_library = tvm.get_global_func, ctypes.CDLL

    def function(name: str, *args: Any, **kwargs: Any) -> Any:
        ours = name == "runtime.cuTensorMapEncodeTiled"
        return driver.through_tvm if ours else get_function(name, *args, **kwargs)

    class Library(open_library):  # type: ignore[valid-type, misc]
        """A class, as the real one is, because libraries that load meanwhile may extend it."""

        def __new__(cls, name: Any, *_: Any, **__: Any) -> Any:
            return _LIBCUDA if "libcuda.so" in str(name) else super().__new__(cls)

    with (
        mock.patch.object(tvm, "get_global_func", function),
        mock.patch.object(ctypes, "CDLL", Library),
        mock.patch.object(_LIBCUDA, "driver", driver),
    ):
        yield
