"""Running a script or a module as Python itself would, with its 0.26 spellings translated."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.failures import place_of
from warpsight.sim.frontends.tirx.old_spellings import Translator, is_ours
from warpsight.sim.frontends.tirx.older_api import porting_help


def find_module(name: str) -> ModuleSpec:
    """What `python -m name` would run. Finding it imports the packages above it."""
    try:
        spec = importlib.util.find_spec(name)
        if spec and spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(f"{name}.__main__")
    except (ModuleNotFoundError, ValueError):
        spec = None
    if spec is None or not str(spec.origin).endswith(".py"):
        raise InputError(f"There is no module {name!r} that `python -m` could run.")
    return spec


def run_as_main(name: str, is_module: bool, args: Sequence[str], translator: Translator) -> None:
    """This takes over `sys.argv`, `sys.path` and `__main__`, so the process should be ours."""
    main = ModuleType("__main__")
    sys.path.insert(0, str(Path.cwd() if is_module else Path(name).resolve().parent))
    if is_module:
        spec = main.__spec__ = find_module(name)
        main.__package__, name = spec.parent, str(spec.origin)
    main.__file__ = str(Path(name).resolve())
    sys.argv, sys.modules["__main__"] = [name, *args], main
    with _translating_tests(translator):
        translator.execute(main.__file__, main)


@contextmanager
def _translating_tests(translator: Translator) -> Iterator[None]:
    """pytest loads test files itself, past the import hook. TVMScript only needs their text."""
    from _pytest.assertion.rewrite import AssertionRewritingHook as Hook

    load = Hook.exec_module

    def exec_module(hook: Any, module: ModuleType) -> None:
        translator.prepare(str(module.__file__), module)
        load(hook, module)

    with mock.patch.object(Hook, "exec_module", exec_module):
        yield


def print_failure(error: BaseException) -> None:
    """Python's own traceback, less the frames of Warpsight around the script's."""
    report = traceback.TracebackException.from_exception(error, lookup_lines=False)
    theirs = [frame for frame in report.stack if not is_ours(frame.filename)]
    report.stack = traceback.StackSummary.from_list(theirs)
    print("".join(report.format()), end="", file=sys.stderr)
    if porting := porting_help(*place_of(error)):
        print(porting, file=sys.stderr)
