"""How large a file may be. Each limit is checked before the memory behind it is taken."""

from os import PathLike
from pathlib import Path

from warpsight.sim.errors import InputError

MB = 2**20
MAX_FILE_BYTES = 512 * MB
MAX_TRACE_BYTES = 512 * MB  # of another tool's JSON, unpacked
MAX_UNPACKED_BYTES = 2048 * MB  # of a run file
MAX_HEADER_BYTES = 64 * MB


def read_file(path: str | PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            require_at_most(MAX_FILE_BYTES, Path(path).stat().st_size, f"{path} is")
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    require_at_most(MAX_FILE_BYTES, len(data), f"{path} is")  # a pipe states no size
    return data


def require_at_most(limit: int, size: int, subject: str) -> None:
    if size > limit:
        raise InputError(
            f"{subject} more than the limit of {limit // MB:,} MB. "
            "Make it again with a smaller shape, fewer launches, or without --full."
        )
