"""Numbers for the tensors of launches, which are equal where a card would use the same memory."""

import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from warpsight.standin.binding import Place


class Allocations:
    """As torch's allocator does, it gives a freed tensor's place to the next one of that size."""

    def __init__(self) -> None:
        self._blocks: list[tuple[weakref.ref[Any], int]] = []  # the storage there, and its bytes
        self._numbers: dict[tuple[int, int], int] = {}  # by block, and by the start in it

    def of(self, places: "Mapping[str, Place]") -> dict[str, int]:
        keys = {name: (self._block(place.storage), place.start) for name, place in places.items()}
        return {name: self._numbers.setdefault(k, len(self._numbers)) for name, k in keys.items()}

    def _block(self, storage: Any) -> int:
        blocks, size = self._blocks, storage.nbytes()
        own = [i for i, (held, _) in enumerate(blocks) if held() is storage]
        free = [i for i, (held, bytes_) in enumerate(blocks) if held() is None and bytes_ == size]
        block = (*own, *free, len(blocks))[0]
        blocks[block : block + 1] = [(weakref.ref(storage), size)]
        return block
