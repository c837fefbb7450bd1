"""Getting JavaScript and columns of numbers to the browser, with no build step."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from warpsight.sim.tables import Table

SCRIPTS = Path(__file__).parent / "js"
_IMPORT = re.compile(r'from "\./([\w-]+\.js)"')


@cache
def script(name: str) -> str:
    """A module of js/ and all that it imports as one string, which has its default export.

    js/linker.js makes a real module of each file, so that each keeps its own scope.
    """
    modules: dict[str, str] = {}
    wanted = [name]
    for each in wanted:  # it grows meanwhile
        modules[each] = (SCRIPTS / each).read_text(encoding="utf-8")
        wanted += [found for found in _IMPORT.findall(modules[each]) if found not in wanted]
    linker = (SCRIPTS / "linker.js").read_text(encoding="utf-8")
    texts = json.dumps(modules).replace("<", "\\u003c")  # so that it can stand inside <script>
    return f"{linker}\nexport default (await import(link({texts}, {json.dumps(name)}))).default;"


def stylesheet(name: str) -> str:
    return (SCRIPTS / name).read_text(encoding="utf-8")


def pack(header: Mapping[str, Any], columns: Mapping[str, Table]) -> bytes:
    """What js/unpack.js reads: a JSON header's length, the header, then integer columns."""
    arrays = {name: _narrowest(column) for name, column in columns.items()}
    layout = [(name, array.dtype.name, len(array)) for name, array in arrays.items()]
    text = msgspec.json.encode({"header": header, "layout": layout})
    parts = [len(text).to_bytes(8, "little"), text, *(a.tobytes() for a in arrays.values())]
    # A typed array must start at a multiple of its item's size.
    return b"".join(part + bytes(-len(part) % 8) for part in parts)


def _narrowest(column: Table) -> Table:
    low, high = column.min(initial=0), column.max(initial=0)
    for code in ("<i1", "<i2", "<i4"):
        if np.iinfo(code).min <= low and high <= np.iinfo(code).max:
            return column.astype(code)
    return column.astype("<f8")  # JavaScript's 64-bit integers do not mix with its numbers
