"""Every kernel of the tirx-kernels package, read from its files without importing any of them."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from warpsight.kernels.entry import Entry
from warpsight.sim.frontends.tirx.versions import tirx_kernels_folder

PACKAGE = "tirx_kernels"
_META = re.compile(rb"^KERNEL_META = \{.*?\"name\": \"(\w+)\".*?_archs\": \[(.*?)\]", re.M | re.S)
_CONFIG = re.compile(r"config: *['\"]?([^\s,'\"}]+)(.*?)(?=config:|\Z)", re.S)


@dataclass(frozen=True)
class Registered:
    name: str
    module: str
    archs: tuple[str, ...]
    place: str  # the file and line that name them


@cache
def _root() -> Path:
    folder = tirx_kernels_folder()
    assert folder, "with another version of the package, the registry is empty"
    return folder


@cache
def registry() -> dict[str, Registered]:
    """By name. The package's own index takes seconds, because it tokenises every file."""
    found = {}
    for path in _root().rglob("*.py") if tirx_kernels_folder() else ():
        text = path.read_bytes()
        if meta := _META.match(text, text.find(b"\nKERNEL_META = ") + 1):
            module = ".".join(path.relative_to(_root().parent).with_suffix("").parts)
            archs = tuple(re.findall(r"sm_\w+", meta[2].decode()))
            name, line = meta[1].decode(), text.count(b"\n", 0, meta.start(2)) + 1
            found[name] = Registered(name, module, archs, f"{path}:{line}")
    return dict(sorted(found.items()))


@cache
def _suite(name: str) -> list[tuple[str, str]]:
    """Each configuration in the package's benchmark suite: its label, and what is said of it."""
    for path in _root().glob(f"bench_suite/config/**/{name}.yaml"):
        lines = (line for line in path.read_text("utf-8").splitlines() if line.strip()[:1] != "#")
        return _CONFIG.findall("\n".join(lines))
    return []


def sized_label(name: str, size: str) -> str | None:
    """The configuration that the suite calls "small", "medium" or "large"."""
    return next((label for label, said in _suite(name) if f"role: {size}" in said), None)


def labels(name: str) -> list[str]:
    """The default comes first: the medium one, or else the first that the suite itself runs."""
    medium = sized_label(name, "medium")
    rows = sorted(_suite(name), key=lambda row: (row[0] != medium, "default: true" not in row[1]))
    return [label for label, _ in rows]


@cache
def _baselines() -> list[dict[str, Any]]:
    return list(json.loads((_root() / "bench_suite/baseline.json").read_bytes())["results"])


def published_times(name: str) -> dict[str, float]:
    """The B200 times in µs that the package gives for a kernel, by configuration."""
    rows = _baselines()
    return {
        row["label"]: next(iter(row["impls"].values())) for row in rows if row["kernel"] == name
    }


def entry_of(name: str) -> Entry:
    return Entry(
        name,
        f"From tirx-kernels: {registry()[name].module.partition('.')[2]}",
        f"warpsight.kernels.upstream.capture:{name}",
        "b200",
        {"config": (*labels(name), "first")[0]},
        lambda **_: None,  # only its module knows every configuration
    )
