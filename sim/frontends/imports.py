"""Changing a library only if the user's code imports it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _ImportWatcher:
    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self.name, self.then, self.is_searching = name, then, False

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != self.name or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.is_searching = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_tell(module: ModuleType) -> None:
            spec.loader.exec_module = execute
            execute(module)
            self.then()

        spec.loader.exec_module = execute_and_tell
        return spec


@contextmanager
def once_imported(name: str, then: Callable[[], None]) -> Iterator[None]:
    """Call `then` as soon as a module is there, if that is before the block ends."""
    if name in sys.modules:
        then()
    finders: list[Any] = sys.meta_path
    finders.insert(0, watcher := _ImportWatcher(name, then))
    try:
        yield
    finally:
        finders.remove(watcher)
