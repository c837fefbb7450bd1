"""Keeping the author's folders out of what leaves the machine, and finding sources again."""

import re
import sysconfig
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from msgspec.structs import replace

from warpsight.sim.launch import Param
from warpsight.sim.run import Run

_PACKAGE = Path(__file__).parents[2]
_LIBRARIES = re.compile(r".*/(?:site|dist)-packages/")
_FOLDERS_IN_TEXT = r"""(?<![^\s'"`(=\[])/(?:[^\s/'"`]+/)+(?=[^\s/])"""


def without_folders(run: Run) -> Run:
    """A copy that names no absolute path. The text of the sources stays as it was written."""
    names = _short_names(_files(run))
    known = map(re.escape, sorted(names, key=len, reverse=True))  # these may have spaces in them
    paths = re.compile("|".join([*known, _FOLDERS_IN_TEXT]))

    def shortened(text: str) -> str:
        return paths.sub(lambda found: names.get(found[0], ""), text)

    def plain(value: Param) -> Param:
        if not isinstance(value, str):
            return value
        return _parts(value)[-1] if _is_absolute(value) and _parts(value) else shortened(value)

    origin = replace(run.origin, method=shortened(run.origin.method))
    if gpu := run.gpu:
        sources = {n: replace(p, source=shortened(p.source)) for n, p in gpu.parameters.items()}
        gpu = replace(gpu, parameters=sources)
    return replace(
        _renamed(run, names, shortened),
        kernel=shortened(run.kernel),
        params={name: plain(value) for name, value in run.params.items()},
        origin=origin,
        gpu=gpu,
        notes=list(map(shortened, run.notes)),
    )


def with_local_folders(run: Run, shortened: Container[str], beside: Path) -> Run:
    """Give each `shortened` source its path here, if this machine has a file of the same text.

    It looks in the installed packages, the working folder and the folder `beside`.
    """
    roots = _PACKAGE.parent, Path(sysconfig.get_path("purelib")), Path(), beside
    found: dict[str, str] = {}
    for name, text in run.sources.items():
        if name in shortened and not _is_absolute(name) and ".." not in _parts(name):
            same = (root / name for root in roots if _holds(root / name, text))
            if path := next(same, None):
                found[name] = str(path.absolute())
    return _renamed(run, found, str)


def _holds(path: Path, text: str) -> bool:
    with suppress(OSError, ValueError):
        is_near = path.is_file() and path.stat().st_size <= 4 * len(text)
        return is_near and path.read_text("utf-8") == text
    return False


def _files(run: Run) -> set[str]:
    named = [site.file for site in run.sites.values()] + [found.file for found in run.findings]
    return {file for file in (*run.sources, *named) if file}


def _short_names(files: Iterable[str]) -> dict[str, str]:
    """A package's file is named from the package, and any other by as little as tells it apart."""
    parts = {file: _parts(file) for file in files}
    names = {}
    for file, own in parts.items():
        if not _is_absolute(file):
            continue
        if Path(file).is_relative_to(_PACKAGE):
            names[file] = Path(file).relative_to(_PACKAGE.parent).as_posix()
        elif library := _LIBRARIES.match(file):
            names[file] = file[library.end() :]
        else:
            others = [
                each for other, each in parts.items() if other != file and each[-1:] == own[-1:]
            ]
            sizes = range(1, len(own))
            enough = (n for n in sizes if all(each[-n:] != own[-n:] for each in others))
            names[file] = "/".join(own[-next(enough, len(own)) :])
    return names


def _renamed(run: Run, names: Mapping[str, str], reword: Callable[[str], str]) -> Run:
    def new(file: str) -> str:
        return names.get(file, file)

    return replace(
        run,
        sites={n: replace(site, file=new(site.file)) for n, site in run.sites.items()},
        sources={new(file): text for file, text in run.sources.items()},
        findings=[
            replace(found, file=found.file and new(found.file), message=reword(found.message))
            for found in run.findings
        ],
    )


def _is_absolute(file: str) -> bool:
    return PurePosixPath(file).is_absolute() or PureWindowsPath(file).is_absolute()


def _parts(file: str) -> list[str]:
    """Of a path from any system, without its root."""
    path = PureWindowsPath(file)
    return list(path.parts[bool(path.anchor) :])
