"""Finding the kernel that "file.py:name" or "package.module:name" means. This runs its code."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest import mock

from warpsight.sim.errors import InputError, unknown
from warpsight.sim.frontends.arrays import is_array, read_array
from warpsight.sim.frontends.ptx.kernel import PtxKernel
from warpsight.sim.frontends.tirx.constants import Constant, constants_of, with_values
from warpsight.sim.frontends.tirx.failures import blaming_user
from warpsight.sim.frontends.tirx.old_spellings import Translator, is_users, translating
from warpsight.sim.launch import Launch, Param

SCRIPT = "__main__"  # as a kernel's name, it stands for the launches of the whole file
_NOTE = "warpsight.note"  # an attribute of the PrimFunc


class Outcome(NamedTuple):
    """Of running some of the user's code."""

    result: Any
    launches: Sequence[Launch] = ()  # that it made
    note: str = ""  # says where it was stopped, if it was

    def workload(self) -> Launch:
        first, *later = self.launches
        return _noted(replace(first, then=later), self.note)


Watch = Callable[[Callable[[], Any]], Outcome]  # runs the code. The stand-in GPU has one


def _unwatched(code: Callable[[], Any]) -> Outcome:
    return Outcome(code())


def load_launch(target: str, params: Mapping[str, Param], watch: Watch = _unwatched) -> Launch:
    """Build the kernel that `target` names. The Launch's `kernel` is a PrimFunc or a PtxKernel."""
    with translating() as translator:
        launch = _load(target, params, translator, watch)
    return _noted(launch, translator.note if translator.files else "")


def _noted(launch: Launch, note: str) -> Launch:
    if not note:
        return launch
    if isinstance(launch.kernel, PtxKernel):
        return replace(launch, notes=[*launch.notes, *note.splitlines()])
    text = "\n".join([*notes_of(launch), note])
    return replace(launch, kernel=launch.kernel.with_attr(_NOTE, text))


def notes_of(launch: Launch) -> list[str]:
    """What a reader must know about how `load_launch` built a kernel."""
    attributes = getattr(launch.kernel, "attrs", None) or {}
    return [*launch.notes, *str(attributes.get(_NOTE) or "").splitlines()]


def name_of(kernel: Any) -> str:
    is_ptx = isinstance(kernel, PtxKernel)
    return kernel.name if is_ptx else str(kernel.attrs.get("global_symbol", "kernel"))


def _load(target: str, params: Mapping[str, Param], translator: Translator, watch: Watch) -> Launch:
    where, _, name = target.rpartition(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # last, so that a folder here cannot hide a library
    with blaming_user(f"Cannot import {where}", where):
        constants = _set_constants(where, name, params, translator)
        module, driver = _import(where, name == SCRIPT, translator, watch)
    note = "\n".join(
        f"{key} is {params[key]}, and not {constant.value} as line {constant.line} has it. "
        "The file is unchanged."
        for key, constant in constants.items()
        if params.get(key, constant.value) != constant.value
    )
    params = {key: value for key, value in params.items() if key not in constants}
    file = Path(where).name
    if name == SCRIPT:
        if not driver.launches:
            raise InputError(f"{file} launches no kernel. Name one in it, as {file}:name.")
        return _noted(as_launch(driver.workload(), params, file, constants=constants), note)
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if _could_be_kernel(value, module)]
        raise InputError(f"{unknown(f'kernel in {file}:', name, public)} {driver.note}".strip())
    kernel = getattr(module, name)
    # If the file's own driver code has launched this kernel, that gave its scalars and maps.
    kernel = next((each for each in driver.launches if _is_launch_of(each, kernel)), kernel)
    return _noted(as_launch(kernel, params, name, module.__file__ or "", watch, constants), note)


def _is_launch_of(launch: Launch, kernel: Any) -> bool:
    if isinstance(launch.kernel, PtxKernel):
        return launch.kernel.name == _triton_name(kernel)
    return bool(launch.kernel.same_as(kernel))


def _triton_name(kernel: Any) -> str | None:
    """Of a function under `@triton.jit`, and maybe under `@triton.autotune` too."""
    if not type(kernel).__module__.startswith("triton."):
        return None
    while hasattr(kernel, "fn"):
        kernel = kernel.fn
    return getattr(kernel, "__name__", None)


def _set_constants(
    where: str, name: str, params: Mapping[str, Param], translator: Translator
) -> dict[str, Constant]:
    """Have the file run with the values that `params` give its constants. Returns all of them."""
    if not params or where.startswith("warpsight."):
        return {}
    file = where if where.endswith(".py") else _file_of_module(where)
    if not (file.endswith(".py") and is_users(file)):
        return {}
    source = importlib.util.decode_source(Path(file).read_bytes())
    constants = constants_of(source, name)
    if values := {key: value for key, value in params.items() if key in constants}:
        translator.edited[file] = with_values(source, constants, values)
    return constants


def _file_of_module(name: str) -> str:
    loaded = sys.modules.get(name)
    spec = loaded.__spec__ if loaded else importlib.util.find_spec(name)
    return (spec and spec.origin) or ""


def as_launch(
    kernel: Any,
    params: Mapping[str, Param],
    name: str,
    file: str = "",
    watch: Watch = _unwatched,
    constants: Iterable[str] = (),
) -> Launch:
    """A Launch from a PrimFunc, a TIRx-lite kernel, a Launch, or a function that returns one.

    `params` are the function's arguments, and the kernel's scalars and arrays. `constants` are
    names that the caller would have taken, to offer for a misspelt one.
    """
    arguments: dict[str, Param] = {}
    takes: list[str] = []
    if _triton_name(kernel):
        raise InputError(
            f"{name} is a Triton kernel, which has no grid and no tensors until it is launched. "
            'Name a function that launches it on "cuda" tensors.'
        )
    if not _is_kernel(kernel) and callable(kernel):
        takes, arguments = _arguments_of(kernel, params, name)
        with blaming_user(f"Cannot build {name}", file):
            made = watch(partial(kernel, **arguments))
        kernel = made.workload() if made.launches and not _is_kernel(made.result) else made.result
        params = {key: value for key, value in params.items() if key not in takes}
    launch = kernel if isinstance(kernel, Launch) else Launch(kernel)
    if inspect.isfunction(launch.kernel) or isinstance(launch.kernel, partial):
        launch = _launched_by(launch, name, file, watch)
    if not _is_kernel(launch.kernel):
        raise InputError(
            f"{name} gives a {type(launch.kernel).__name__}, not a kernel. Name a PrimFunc, "
            "a TIRx-lite kernel, a Launch, or a function that returns one or launches kernels."
        )
    first, *later = replace(launch, then=()), *(as_launch(k, {}, name) for k in launch.then)
    func = getattr(first.kernel, "func", first.kernel)
    launches = [replace(first, kernel=func, roles=first.roles or roles_of(first.kernel)), *later]
    for key, value in params.items():
        taken = [_given(each, key, value) for each in launches]
        if not any(taken) and key not in arguments:  # **kwargs may or may not have used it
            known = [n for each in launches for n in _parameters(each, is_array(value))]
            raise unknown(f"{name} parameter", key, dict.fromkeys([*takes, *known, *constants]))
        launches = [new or old for new, old in zip(taken, launches, strict=True)]
    return replace(launches[0], then=tuple(launches[1:]))


def _launched_by(stated: Launch, name: str, file: str, watch: Watch) -> Launch:
    """For a Launch whose `kernel` is a function that launches: it says what the call cannot."""
    with blaming_user(f"Cannot build {name}", file):
        made = watch(stated.kernel)
    if not made.launches:
        return stated
    launch = made.workload()
    return replace(
        launch,
        roles=stated.roles or launch.roles,
        useful_flops=stated.useful_flops,
        outputs=stated.outputs,
        reference=stated.reference,
        notes=[*stated.notes, *launch.notes],
    )


def _parameters(launch: Launch, tensors: bool) -> list[str]:
    """The names of a kernel's tensors, or else of its scalars and its symbolic sizes."""
    if isinstance(launch.kernel, PtxKernel):  # it was compiled for its scalars' values
        return list(launch.tensors) if tensors else []
    params = launch.kernel.params
    names = [str(p.name) for p in params if (type(p.ty).__name__ != "PrimType") == tensors]
    sizes = (dim for p in params if type(p.ty).__name__ == "BufferType" for dim in p.shape)
    return (
        names if tensors else [*names, *(str(d.name) for d in sizes if type(d).__name__ == "Var")]
    )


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
    return isinstance(value, Launch | PtxKernel) or type(func).__name__ == "PrimFunc"


def _could_be_kernel(value: Any, module: ModuleType) -> bool:
    return _is_kernel(value) or (inspect.isfunction(value) and value.__module__ == module.__name__)


def _import(
    where: str, as_script: bool, translator: Translator, watch: Watch
) -> tuple[ModuleType, Outcome]:
    """The module, as far as it got before its driver code was stopped, and what that launched."""
    if where.endswith(".py"):
        path = Path(where)
        sys.path.insert(0, str(path.parent))  # as `python file.py` does, so that siblings import
        name = SCRIPT if as_script else "warpsight_user_kernel"
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        translator.adopt(spec)
    elif translator.edited:  # under another name, so that a later import gets the file's own text
        spec = importlib.util.spec_from_file_location(f"{where}_edited", _file_of_module(where))
        assert spec is not None
        translator.adopt(spec)
    elif (
        where.startswith("warpsight.")
        or where in sys.modules
        or not (spec := importlib.util.find_spec(where))
    ):
        return importlib.import_module(where), Outcome(None)
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        with mock.patch.object(sys, "argv", [str(spec.origin)]):  # for driver code that parses it
            return module, watch(partial(_execute, spec.loader, module))
    except BaseException:
        del sys.modules[spec.name]
        raise


def _execute(loader: Any, module: ModuleType) -> None:
    try:
        loader.exec_module(module)
    except SystemExit as stop:
        if stop.code or module.__name__ != SCRIPT:  # a script may well end in `sys.exit(main())`
            raise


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
