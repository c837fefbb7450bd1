"""Finding the kernel that "file.py:name" or "package.module:name" means. This runs its code."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from warpsight.sim.errors import InputError, unknown
from warpsight.sim.frontends.arrays import is_array, read_array
from warpsight.sim.frontends.tirx.old_spellings import Translator, translating
from warpsight.sim.launch import Launch, Param

_NOTE = "warpsight.note"  # an attribute of the PrimFunc


def load_launch(target: str, params: Mapping[str, Param]) -> Launch:
    """Build the kernel that `target` names. The Launch's `kernel` is always a PrimFunc."""
    with translating() as translator:
        launch = _load(target, params, translator)
    if translator.files:
        return replace(launch, kernel=launch.kernel.with_attr(_NOTE, translator.note))
    return launch


def notes_of(launch: Launch) -> list[str]:
    """What a reader must know about how `load_launch` built a kernel."""
    note = (launch.kernel.attrs or {}).get(_NOTE)
    return [str(note)] if note else []


def _load(target: str, params: Mapping[str, Param], translator: Translator) -> Launch:
    where, _, name = target.rpartition(":")
    with _blaming_user(f"Cannot import {where}", where):
        module = _import(where, translator)
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if _could_be_kernel(value, module)]
        raise unknown(f"kernel in {Path(where).name}:", name, public)
    return as_launch(getattr(module, name), params, name, module.__file__ or "")


def as_launch(kernel: Any, params: Mapping[str, Param], name: str, file: str = "") -> Launch:
    """A Launch from a PrimFunc, a TIRx-lite kernel, a Launch, or a function that returns one.

    `params` are the function's arguments, and the kernel's scalars and arrays.
    """
    takes: list[str] = []
    if not _is_kernel(kernel) and callable(kernel):
        takes, arguments = _arguments_of(kernel, params, name)
        with _blaming_user(f"Cannot build {name}", file):
            kernel = kernel(**arguments)
        params = {key: value for key, value in params.items() if key not in arguments}
    launch = kernel if isinstance(kernel, Launch) else Launch(kernel)
    if not _is_kernel(launch.kernel):
        raise InputError(
            f"{name} gives a {type(launch.kernel).__name__}, not a kernel. Name a PrimFunc, "
            "a TIRx-lite kernel, a Launch, or a function that returns one."
        )
    first, *later = replace(launch, then=()), *(as_launch(k, {}, name) for k in launch.then)
    func = getattr(first.kernel, "func", first.kernel)
    launches = [replace(first, kernel=func, roles=first.roles or roles_of(first.kernel)), *later]
    for key, value in params.items():
        taken = [_given(each, key, value) for each in launches]
        if not any(taken):
            known = [n for each in launches for n in _parameters(each, is_array(value))]
            raise unknown(f"{name} parameter", key, dict.fromkeys(takes + known))
        launches = [new or old for new, old in zip(taken, launches, strict=True)]
    return replace(launches[0], then=tuple(launches[1:]))


def _parameters(launch: Launch, tensors: bool) -> list[str]:
    """The names of a kernel's tensors, or else of its scalars."""
    params = launch.kernel.params
    return [str(p.name) for p in params if (type(p.ty).__name__ != "PrimType") == tensors]


def _given(launch: Launch, key: str, value: Any) -> Launch | None:
    """The Launch with a scalar's value or a tensor's array, or None if it has no such parameter."""
    if key not in _parameters(launch, is_array(value)):
        return None
    if is_array(value):
        return replace(launch, arrays={**launch.arrays, key: read_array(key, value).copy()})
    if not isinstance(value, int | float):
        raise InputError(f"{key} must be a number, not {value!r}.")
    return replace(launch, scalars={**launch.scalars, key: value})


def roles_of(kernel: Any) -> dict[str, list[int]]:
    """Those that a TIRx-lite kernel declares."""
    specialize = getattr(getattr(kernel, "session", None), "specialize", None)
    return {role.name: role.warps for role in specialize.roles} if specialize else {}


def _is_kernel(value: Any) -> bool:
    # By class name, so that a file that never imports tvm is refused without loading it.
    func = value.func if type(value).__name__ == "Kernel" else value
    return isinstance(value, Launch) or type(func).__name__ == "PrimFunc"


def _could_be_kernel(value: Any, module: ModuleType) -> bool:
    return _is_kernel(value) or (inspect.isfunction(value) and value.__module__ == module.__name__)


def _import(where: str, translator: Translator) -> ModuleType:
    if not where.endswith(".py"):
        return importlib.import_module(where)
    path = Path(where)
    sys.path.insert(0, str(path.parent))  # as `python file.py` does, so that its siblings import
    spec = importlib.util.spec_from_file_location("warpsight_user_kernel", path)
    assert spec is not None and spec.loader is not None
    translator.adopt(spec)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _arguments_of(
    factory: Any, params: Mapping[str, Param], name: str
) -> tuple[list[str], dict[str, Param]]:
    """The names that a function takes, and those of `params` that are for it."""
    signature = inspect.signature(factory)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    arguments = {k: v for k, v in params.items() if takes_any or k in signature.parameters}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"{name} is {error}. Give it as name=value.") from error
    return list(signature.parameters), arguments


@contextmanager
def _blaming_user(doing: str, file: str) -> Iterator[None]:
    """Turn whatever the user's code raises into a short message with its line."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        place = f" (line {lines[-1]})" if lines else ""
        raise InputError(f"{doing}{place}: {describe(error)}") from error


def describe(error: BaseException) -> str:
    """An exception in one line. TVM's messages run on into source excerpts and stack traces."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    pointer = next((line for line in lines if line.startswith("-->")), "")
    return " ".join([f"{type(error).__name__}:", *lines[:1], pointer]).strip()[:400]
