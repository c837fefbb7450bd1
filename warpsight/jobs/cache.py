"""Programs on disk, valid for as long as the code that they came from is unchanged."""

import hashlib
import io
import os
import sys
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import platformdirs

from warpsight.sim.errors import InputError
from warpsight.sim.formats.atomic import replacing
from warpsight.sim.frontends.arrays import read_array
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Param

PINNED = ("apache-tvm", "apache-tvm-ffi", "tirx-kernels", "triton")


class CachedBuild(msgspec.Struct):
    digests: dict[str, str] | None  # of every source file that the build read, if that is known
    program: Program
    slow_modules: list[str] = []  # that the build imported, such as torch


def directory() -> Path:
    return Path(os.environ.get("WARPSIGHT_CACHE") or platformdirs.user_cache_dir("warpsight"))


def code_digest() -> str:
    """Of all of Warpsight that a Run depends on."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for folder in ("jobs", "kernels", "sim"):
        for file in sorted((package / folder).rglob("*")):
            if file.suffix in (".py", ".toml"):
                digest.update(file.read_bytes())
    return digest.hexdigest()


def _digests(files: Iterable[str]) -> dict[str, str]:
    return {file: hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files}


def digests_as_read(read_at: Mapping[str, float]) -> dict[str, str] | None:
    """None if a file was saved after its time here, so that the build may have missed that."""
    with suppress(OSError):
        digests = _digests(read_at)
        if not any(t <= Path(file).stat().st_mtime <= time.time() for file, t in read_at.items()):
            return digests
    return None


@cache
def _installation() -> tuple[str, ...]:
    versions = (each.version for name in PINNED for each in distributions(name=name))
    return sys.prefix, __file__, *versions


def _path(target: str, params: Mapping[str, Param], arch: str | None, decoded: bool) -> Path:
    folder = "" if ".py:" in target or target.startswith("warpsight.") else str(Path.cwd())
    key = repr((target, folder, sorted(params.items()), arch, decoded, _installation()))
    return directory() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.program"


def read(
    target: str, params: Mapping[str, Param], arch: str, decoded: bool = False
) -> CachedBuild | None:
    """The entry, or None if there is none, or it is stale or damaged."""
    for path in (_path(target, params, None, decoded), _path(target, params, arch, decoded)):
        with suppress(OSError, zlib.error, msgspec.DecodeError):
            entry = msgspec.json.decode(zlib.decompress(path.read_bytes()), type=CachedBuild)
            if entry.digests and entry.digests == _digests(entry.digests):
                return entry
    return None


def write(
    target: str, params: Mapping[str, Param], arch: str, entry: CachedBuild, decoded: bool = False
) -> None:
    """Keep an entry if the disk allows: without it, the next run only takes longer."""
    path = _path(target, params, None if entry.program.arch else arch, decoded)
    with suppress(OSError, InputError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(zlib.compress(msgspec.json.encode(entry)))  # zlib brings a checksum


def cached_array(name: str, value: Any) -> str:
    """The path of a copy that is named by its contents, so that no cached Program goes stale."""
    contents = io.BytesIO()
    np.save(contents, read_array(name, value))
    file_name = f"{hashlib.sha256(contents.getbuffer()).hexdigest()[:32]}.npy"
    try:
        return _kept(directory() / file_name, contents)
    except (OSError, InputError):  # the cache is read-only, and the builder needs a file
        return _kept(Path(_until_exit().name, file_name), contents)


def _kept(path: Path, contents: io.BytesIO) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(contents.getbuffer())
    return str(path)


@cache
def _until_exit() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="warpsight-")
