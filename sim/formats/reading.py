"""Opening any file that holds a run. Its content says which format it is, not its name."""

import gzip
import io
import zlib
from os import PathLike

import msgspec

from warpsight.sim.errors import InputError, too_deep
from warpsight.sim.formats import limits, runfile
from warpsight.sim.formats.iket import read_iket
from warpsight.sim.formats.limits import read_file, require_at_most
from warpsight.sim.formats.proton import read_proton
from warpsight.sim.run import Run

# By a key of the file's top object.
_TRACES = {"launches": ("IKET", read_iket), "traceEvents": ("Proton", read_proton)}
_FOREIGN = "is not a Warpsight run file, an IKET trace or a Proton trace"


def load(path: str | PathLike[str], launch: int | None = None) -> Run:
    return from_bytes(read_file(path), str(path), launch)


def from_bytes(data: bytes, name: str, launch: int | None = None) -> Run:
    """The Run in a file's content. `name` is what messages call the file."""
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, name)
    if data and not data.startswith(b"PK"):
        return _read_trace(data, name, launch)
    return runfile.from_bytes(data, name)


def _gunzip(data: bytes, name: str) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_TRACE_BYTES + 1)
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(
            f"{name} is damaged: its gzip data was cut short or changed. Copy it again."
        ) from error
    require_at_most(limits.MAX_TRACE_BYTES, len(unpacked), f"{name} unpacks to")
    return unpacked


def _read_trace(data: bytes, name: str, launch: int | None) -> Run:
    require_at_most(limits.MAX_TRACE_BYTES, len(data), f"{name} is")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} {_FOREIGN}: it is neither a zip nor UTF-8 text. Save JSON as UTF-8."
        ) from error
    if not text.lstrip().startswith("{"):
        raise InputError(f"{name} {_FOREIGN}: it is neither a zip nor a JSON object.")
    try:
        keys = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except RecursionError as error:
        raise too_deep(name) from error
    except msgspec.DecodeError as error:
        raise InputError(f"{name} is cut short or is not valid JSON: {error}.") from error
    for key, (tool, read) in _TRACES.items():
        if key in keys:
            try:
                return read(text, name, launch)
            except msgspec.DecodeError as error:
                raise InputError(f"{name} is not a trace as {tool} writes it: {error}.") from error
    raise InputError(f"{name} {_FOREIGN}: its JSON has neither 'launches' nor 'traceEvents'.")
