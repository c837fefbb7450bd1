"""From what a user typed for KERNEL to the code that builds it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warpsight.jobs.cache import cached_array
from warpsight.kernels.catalogue import CATALOGUE, find_entry, unknown_kernel
from warpsight.kernels.recordings import shipped_names
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.arrays import is_array
from warpsight.sim.frontends.languages import refuse_other_language, require_triton
from warpsight.sim.frontends.tirx.target import SCRIPT
from warpsight.sim.frontends.tirx.versions import tirx_kernels_folder, wrong_tirx_kernels
from warpsight.sim.launch import Param


@dataclass(frozen=True)
class Request:
    name: str  # what reports call it
    target: str  # "/absolute/file.py:name" or "package.module:name"
    params: dict[str, Param]
    gpu: str | None  # the catalogue's choice, if it has one
    launch: int | None = None  # which of a workload's launches, from 0. None is all of them


def look_up(kernel: str, params: Mapping[str, Any]) -> Request:
    """Resolve a kernel's name, "file.py:name" or "package.module:name". Imports nothing."""
    if entry := CATALOGUE.get(kernel):
        if entry.factory.startswith("warpsight.kernels.upstream.") and not tirx_kernels_folder():
            raise InputError(f"Cannot build {kernel}. {wrong_tirx_kernels()}")
        if entry.factory.startswith("warpsight.kernels.triton."):
            require_triton()
        return Request(entry.name, entry.factory, entry.complete(params), entry.gpu)
    refuse_other_language(kernel)
    params, launch = without_launch(params)
    arrays = {key: cached_array(key, value) for key, value in params.items() if is_array(value)}
    plain = {key: value for key, value in params.items() if key not in arrays}
    if entry := find_entry(kernel):
        config = {"config": str(entry.complete(plain)["config"])}
        return Request(entry.name, entry.factory, {**config, **arrays}, entry.gpu, launch)
    is_script = kernel.endswith(".py") and _may_launch(Path(kernel).expanduser())
    where, _, name = f"{kernel}:{SCRIPT}".rpartition(":") if is_script else kernel.rpartition(":")
    if (kernel.endswith(".py") and not is_script) or (where and not name):
        raise InputError(f"Name the kernel in the file too, as {kernel.rstrip(':')}:name.")
    if not where:
        raise unknown_kernel(kernel)
    for key, value in plain.items():
        if not isinstance(value, Param):
            raise InputError(f"{key} must be a number, a string or a bool, not {value!r}.")
    if not where.endswith(".py"):
        if Path(where).is_file() and Path(where).suffix:  # such as a notebook, or k.PY
            raise InputError(
                f"{where} cannot be imported. Put the code in a file that ends in .py."
            )
        return Request(kernel, kernel, plain | arrays, None, launch)
    path = Path(where).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"No such file: {where}.")
    shown = path.name if is_script else f"{path.name}:{name}"
    return Request(shown, f"{path}:{name}", plain | arrays, None, launch)


def without_launch(params: Mapping[str, Any]) -> tuple[dict[str, Any], int | None]:
    """The kernel's own parameters, and `launch`, which is Warpsight's."""
    launch = params.get("launch")
    if launch is not None and (type(launch) is not int or launch < 0):
        raise InputError(f"launch must be a whole number from 0, not {launch!r}.")
    return {key: value for key, value in params.items() if key != "launch"}, launch


def _may_launch(file: Path) -> bool:
    """A guess that spares a build where a user has only left out the kernel's name."""
    return file.is_file() and re.search(rb"\b(torch|compile)\b", file.read_bytes()) is not None


def names_run(text: str) -> bool:
    """Whether a KERNEL | RUN argument is a run. If not, it is taken for a kernel."""
    refuse_other_language(text)
    is_code = bool(find_entry(text)) or text.endswith(".py")
    is_run = text.endswith((".run", ".json", ".gz")) or text in shipped_names()
    return not is_code and (is_run or Path(text).is_file())
