"""Importing a kernel's module, and finding a configuration in it by its label."""

import ast
import importlib
import importlib.util
import sys
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

from warpsight.kernels.upstream.registry import Registered, labels
from warpsight.sim.errors import InputError


def load(registered: Registered, label: str) -> tuple[ModuleType, dict[str, Any]]:
    """The module, and the arguments of a configuration. "first" names the first one."""
    if label in labels(registered.name):
        module = _import_without_tests(registered.module)
    else:
        module = importlib.import_module(registered.module)
    configs = configs_of(module)
    by_label = {config.get("label", "default"): config for config in reversed(configs)}
    config = configs[0] if label == "first" else by_label.get(label)
    if config is None:
        close = get_close_matches(label, by_label, n=1)
        hint = (
            f"Did you mean {close[0]!r}?" if close else f"See `warpsight list {registered.name}`."
        )
        raise InputError(f"Unknown {registered.name} config {label!r}. {hint}")
    return module, {key: value for key, value in config.items() if key != "label"}


def configs_of(module: ModuleType) -> list[dict[str, Any]]:
    """Those of its benchmark, and then those of its test."""
    return [*getattr(module, "BENCH_CONFIGS", ()), *getattr(module, "CONFIGS", ())]


def _import_without_tests(name: str) -> ModuleType:
    """Leave out `CONFIGS = compute()` where nothing reads it and the benchmark has its own list.

    Some modules choose their test cases by solving a set cover, which takes minutes.
    """
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    source = Path(spec.origin).read_bytes()
    if name in sys.modules or b"\nBENCH_CONFIGS = " not in source:
        return importlib.import_module(name)
    tree = ast.parse(source)
    if any(
        isinstance(n, ast.Name) and n.id == "CONFIGS" and isinstance(n.ctx, ast.Load)
        for n in ast.walk(tree)
    ):
        return importlib.import_module(name)
    tree.body = [
        s
        for s in tree.body
        if not (isinstance(s, ast.Assign) and ast.unparse(s.targets[0]) == "CONFIGS")
    ]
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(tree, spec.origin, "exec"), vars(module))
    return module
