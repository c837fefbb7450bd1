"""Run files: a zip of `run.json` and one `TABLE/COLUMN.npy` a column. They hold data only."""

import io
import struct
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from tokenize import TokenError

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.lib import format as npy

from warpsight.sim.errors import InputError, too_deep
from warpsight.sim.formats import limits
from warpsight.sim.formats.atomic import replacing
from warpsight.sim.formats.integrity import first_fault
from warpsight.sim.formats.limits import read_file, require_at_most
from warpsight.sim.formats.paths import with_local_folders, without_folders
from warpsight.sim.gpu import completed
from warpsight.sim.run import Run, RunInfo
from warpsight.sim.tables import COLUMNS, NONE, Table

FORMAT = 1
HEADER = "run.json"

# What stands before each member of a zip. We read the lengths of its name and its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")
_UTF8_NAME = 0x800  # among a member's flags

# What zipfile and NumPy's header parser raise on bytes that are not what they should be.
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    ValueError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    TokenError,
)


class _Version(msgspec.Struct):
    format: int


class _Paths(msgspec.Struct):
    shortened: set[str] = set()  # the sources whose folders were left out


def save(run: Run, path: str | PathLike[str]) -> None:
    """Write `run`. If that fails, an earlier file of that name stays whole."""
    with replacing(path) as file:
        file.write(to_bytes(run))


def load(path: str | PathLike[str]) -> Run:
    """Read a run file. Raises InputError, naming the cause, for anything else."""
    return from_bytes(read_file(path), str(path))


def to_bytes(run: Run, with_folders: bool = False) -> bytes:
    """The content of a run file. The same Run always gives the same bytes.

    `with_folders` is for a file that stays on this machine.
    """
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        plain = run if with_folders else without_folders(run)
        info = {**_info(plain), "shortened": [f for f in plain.sources if f not in run.sources]}
        header = msgspec.json.encode({"format": FORMAT, **info}, enc_hook=np.generic.item)
        _add(archive, HEADER, header)
        for name in COLUMNS:
            table = getattr(run, name)
            for column in table.dtype.names if len(table) else ():
                member = io.BytesIO()
                npy.write_array(member, np.ascontiguousarray(table[column]), version=(1, 0))
                _add(archive, f"{name}/{column}.npy", member.getvalue())
    return buffer.getvalue()


def from_bytes(data: bytes, name: str) -> Run:
    """The Run in a file's content. `name` is what messages call the file."""
    if not data.startswith(b"PK"):
        raise InputError(f"{name} is {'not a Warpsight run file' if data else 'empty'}.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_directory(archive, data, name)
            run = _read_run(archive, name)
            paths = msgspec.json.decode(_read_member(archive, HEADER, name), type=_Paths)
    except InputError:
        raise
    except _UNREADABLE as error:
        raise _damaged(name, "it was cut short or its bytes were changed") from error
    if fault := first_fault(run):
        raise _damaged(name, fault)
    return with_local_folders(run, paths.shortened, Path(name).parent)


def _info(run: RunInfo) -> dict:
    return {field: getattr(run, field) for field in RunInfo.__struct_fields__}


def _add(archive: zipfile.ZipFile, name: str, data: bytes) -> None:
    member = zipfile.ZipInfo(name)  # dated 1980, so that the bytes do not depend on the clock
    member.create_system = 3
    member.external_attr = 0o644 << 16
    archive.writestr(member, data, zipfile.ZIP_DEFLATED, compresslevel=1)


def _check_directory(archive: zipfile.ZipFile, data: bytes, name: str) -> None:
    """Refuse a zip whose directory has misnamed or lost a member.

    No checksum covers the directory, and such a member would pass for a column that the file is
    too old to have. But each member also carries its own name, and they follow each other closely.
    """
    starts, ends = [], [0]
    for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
        name_size, extra_size = _LOCAL_HEADER.unpack_from(data, member.header_offset)
        name_start = member.header_offset + _LOCAL_HEADER.size
        own_name = data[name_start : name_start + name_size]
        encoding = "utf-8" if member.flag_bits & _UTF8_NAME else "cp437"
        if own_name != member.orig_filename.encode(encoding):
            raise _damaged(name, "a member and the zip's directory disagree about its name")
        starts.append(member.header_offset)
        ends.append(name_start + name_size + extra_size + member.compress_size)
    # A zip that was written to a pipe has a few bytes after each member, too few to be another.
    gaps = (start - end for start, end in zip([*starts, archive.start_dir], ends, strict=True))
    if max(gaps) >= _LOCAL_HEADER.size:
        raise _damaged(name, "the zip's directory does not account for all of its members")


def _read_run(archive: zipfile.ZipFile, name: str) -> Run:
    if HEADER not in archive.namelist():
        raise InputError(f"{name} is not a Warpsight run file: this zip has no {HEADER}.")
    unpacked = sum(member.file_size for member in archive.infolist())
    require_at_most(limits.MAX_UNPACKED_BYTES, unpacked, f"{name} unpacks to")
    info = _read_header(archive, name)

    found = {table: _read_columns(archive, table, name) for table in COLUMNS}
    rows = {table: max(map(len, columns.values()), default=0) for table, columns in found.items()}
    # Columns that are left out take memory too.
    filled = sum(rows[table] * COLUMNS[table].itemsize for table in COLUMNS)
    require_at_most(limits.MAX_UNPACKED_BYTES, filled, f"{name} unpacks to")
    tables = {table: _assemble(table, rows[table], found.pop(table), name) for table in COLUMNS}
    fields: dict = _info(info) | tables
    return Run(**fields)


def _read_header(archive: zipfile.ZipFile, name: str) -> RunInfo:
    size = archive.getinfo(HEADER).file_size
    require_at_most(limits.MAX_HEADER_BYTES, size, f"{name}'s {HEADER} is")
    text = _read_member(archive, HEADER, name)
    try:
        version = msgspec.json.decode(text, type=_Version).format
        if version > FORMAT:
            raise InputError(
                f"{name} has format {version}, and this Warpsight reads up to {FORMAT}. "
                "Upgrade Warpsight."
            )
        if version < 1:
            raise _damaged(name, f"there is no format {version}")
        info = msgspec.json.decode(text, type=RunInfo)
    except RecursionError as error:
        raise too_deep(name) from error
    except msgspec.DecodeError as error:
        raise _damaged(name, f"in {HEADER}, {str(error)[:120]}") from error
    if info.gpu and info.origin.kind == "simulated":  # older files have them only in the GPU
        info.origin = replace(info.origin, settings=info.gpu.settings)
    try:
        return replace(info, gpu=info.gpu and completed(info.gpu))
    except InputError as error:
        raise _damaged(name, f"in its GPU, {str(error).rstrip('.')}") from error


def _read_member(archive: zipfile.ZipFile, path: str, name: str) -> bytes:
    member = archive.getinfo(path)
    # zipfile bounds what these two unpack, but not what bzip2 or LZMA do.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _damaged(name, f"{path} is neither stored nor deflated")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _read_columns(archive: zipfile.ZipFile, table: str, name: str) -> dict[str, Table]:
    """The columns of `table` that the file has. Those of later releases are passed over."""
    present = set(archive.namelist())
    columns = {}
    for column in COLUMNS[table].names or ():
        if (path := f"{table}/{column}.npy") not in present:
            continue
        data = _read_member(archive, path, name)
        # np.load would allocate whatever the header asks for, before it saw the data.
        stream = io.BytesIO(data)
        npy.read_magic(stream)
        shape, _, dtype = npy.read_array_header_1_0(stream)
        if dtype.kind not in "iu" or len(shape) != 1:
            raise _damaged(name, f"{path} is not a column of integers")
        columns[column] = np.frombuffer(data, dtype, offset=stream.tell())
        if columns[column].shape != shape:
            raise _damaged(name, f"{path} does not have the length that it states")
    return columns


def _assemble(table: str, rows: int, columns: dict[str, Table], name: str) -> Table:
    result = np.empty(rows, COLUMNS[table])
    for column in COLUMNS[table].names or ():
        if column not in columns:  # the file is older than the column
            result[column] = np.array(NONE).astype(result[column].dtype)
            continue
        values = columns[column]
        if len(values) != rows:
            raise _damaged(name, f"the columns of {table} differ in length")
        limits = np.iinfo(result[column].dtype)
        if rows and not limits.min <= int(values.min()) <= int(values.max()) <= limits.max:
            raise _damaged(name, f"{table}.{column} holds a number that is too large")
        result[column] = values
    return result


def _damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is damaged: {cause}. Copy or save it again.")
