"""Importing files written for apache-tvm 0.26, whose `T.ptx` calls do not parse on 0.27.

The syntax tree says where each old call stands. Only its name is replaced, by that of a function
in `old_calls.py` which takes the old arguments, so every line keeps its number. TVMScript reads a
kernel's source again through `linecache`, which gets the new text. The file is never written.
"""

import ast
import linecache
import re
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from warpsight.sim.errors import InputError
from warpsight.sim.ir.program import Program

HELPERS = "tvm_0_26"  # the global through which rewritten text reaches `old_calls`
_LIBRARIES = tuple(sysconfig.get_path(key) for key in ("stdlib", "purelib", "platlib"))
_PACKAGE = f"{Path(__file__).parents[3]}/"

# What follows `T.ptx.`. In `old_calls` each has this name, with underscores for the dots.
TRANSLATED = """
    elect_sync any_sync setmaxnreg fence fence.mbarrier_init fence.proxy_async
    exp2 rcp map_shared_rank
    mbarrier.init mbarrier.arrive mbarrier.arrive.expect_tx
    mbarrier.try_wait mbarrier.try_wait_acquire_cluster
    cp_async.bulk.commit_group cp_async.bulk.wait_group
    tcgen05.alloc tcgen05.dealloc tcgen05.relinquish_alloc_permit tcgen05.commit
    tcgen05.fence.before_thread_sync tcgen05.fence.after_thread_sync tcgen05.wait.ld tcgen05.wait.st
    tcgen05.encode_matrix_descriptor tcgen05.encode_instr_descriptor
    wgmma.fence wgmma.commit_group wgmma.wait_group
    wgmma.encode_matrix_descriptor wgmma.noop_barrier
"""
# Calls of 0.26 that 0.27 refuses, and whose new form needs more than their arguments say.
_UNTRANSLATED = re.compile(
    r"cp_async.*|clc_\w+|(add|sub|mul|fma|max)_\w*f(32|64)\w*|reduce3_\w+|\w+_scalar|fns_b32"
    r"|(ld|st)(_(global|acquire|relaxed|release|volatile|mmio)\w*)?|ldg32|(ld|st)matrix(_legacy)?"
    r"|cvt|mma(\.sp|\.legacy)?|mapa|fetch_register|prefetch_tensormap"
    r"|mbarrier_test_wait_parity|mbarrier\.(try_wait_once|complete_tx|arrive\.no_complete)"
    r"|tcgen05\.(ld|st|cp|shift|mma(\.sp)?(\.block_scale)?|encode_\w+)|wgmma\.mma_async\.[sr]s"
)


def is_ours(file: str) -> bool:
    return file.startswith(_PACKAGE)


def is_users(file: str) -> bool:
    """Whether code is neither Python's own, nor an installed library's, nor Warpsight's."""
    return not (file.startswith((*_LIBRARIES, "<frozen")) or is_ours(file))


class _Edit(NamedTuple):
    """Put `text` in place of what stands between two (line, byte in it) places."""

    start: tuple[int, int]
    end: tuple[int, int]
    text: str


def rewrite(source: str) -> str:
    """The text for 0.27. It is `source` itself if that has no old spelling."""
    if "ptx" not in source:
        return source
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return source  # importing it will say why
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    edits = [edit for call in calls for edit in _rename(call)]
    if edits:  # by itself, an indexed address may well be an item of a Python list
        edits += [edit for call in calls for edit in _bind_address(call)]
    lines = [line.encode() for line in source.split("\n")]
    for (first, start), (last, end), text in sorted(edits, reverse=True):
        if first < last:  # a name over several lines: keep them, as continuation lines
            lines[first : last - 1] = [b"\\"] * (last - first - 1)
            lines[last - 1] = b" " * end + lines[last - 1][end:]
            text, end = text + "\\", len(lines[first - 1])
        lines[first - 1] = lines[first - 1][:start] + text.encode() + lines[first - 1][end:]
    return b"\n".join(lines).decode()


def _extent(node: ast.expr) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)


def _is_new(call: ast.Call) -> bool:
    """Whether a call that has an old name has the arguments of 0.27."""
    match call:
        case ast.Call(ast.Attribute(attr="elect_sync"), [_, *_]):  # its results are operands
            return True
        # As 0.27 prints an instruction: T.ptx.ld(operands, modifiers, flags).
        case ast.Call(ast.Attribute(ast.Attribute(attr="ptx")), [*_, ast.Constant(str(flags))]):
            return re.fullmatch(r"((pred|s\d),?)*", flags) is not None
    return False


def _rename(call: ast.Call) -> Iterator[_Edit]:
    if _is_new(call):
        return
    spelt = re.fullmatch(r"(?:\w+\.)+?ptx\.([\w.]+)", ast.unparse(call.func))
    if plain := re.fullmatch(r"[\w.]+\.op\.ptx_(bar_arrive|bar_sync)", ast.unparse(call.func)):
        yield _Edit(*_extent(call.func), f"{HELPERS}.{plain[1]}")
    elif spelt and spelt[1] in TRANSLATED.split():
        yield _Edit(*_extent(call.func), f"{HELPERS}.{spelt[1].replace('.', '_')}")
    elif spelt and _UNTRANSLATED.fullmatch(spelt[1]):
        # Refused when it is reached, so that the file's other kernels still work.
        yield _Edit(*_extent(call.func), f"{HELPERS}.refuse({spelt[0]!r}, {call.lineno})")


def _bind_address(call: ast.Call) -> Iterator[_Edit]:
    for keyword in call.keywords:
        if keyword.arg == "allocated_addr" and isinstance(keyword.value, ast.Subscript):
            start, end = _extent(keyword.value)
            yield _Edit(start, start, f"{HELPERS}.bound(")
            yield _Edit(end, end, ")")


class Translator:
    """An import hook for the user's own modules. `files` lists those that it has rewritten."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}  # the text of each, as it is on disk
        self.refusals: list[str] = []
        self.edited: dict[str, str] = {}  # by file, a text to run in place of the one on disk

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and not (name.startswith("warpsight.") or str(spec.origin).startswith(_LIBRARIES)):
            self.adopt(spec)
        return spec

    def adopt(self, spec: ModuleSpec) -> None:
        """Have a module loaded from rewritten text, if it has old spellings."""
        if isinstance(spec.loader, SourceFileLoader):
            source = _read(spec.loader.path)
            if spec.loader.path in self.edited or rewrite(source) != source:
                spec.loader = _Loader(spec.name, spec.loader.path, self)

    def prepare(self, file: str, module: ModuleType) -> str:
        """The text to run as `module`. TVMScript will read the same when it asks for the file."""
        source = self.edited.get(file) or _read(file)
        if (text := rewrite(source)) != source:
            from warpsight.sim.frontends.tirx.old_calls import OldCalls  # this loads tvm

            self.files[file] = source
            setattr(module, HELPERS, OldCalls(file, self.refusals))
        if text != source or file in self.edited:
            # An entry with no modification time is never checked against the disk.
            linecache.cache[file] = len(text), None, [f"{x}\n" for x in text.split("\n")], file
        return text

    def execute(self, file: str, module: ModuleType) -> None:
        exec(compile(self.prepare(file, module), file, "exec", dont_inherit=True), vars(module))

    def restore_sources(self, program: Program) -> None:
        """For a Program that was made before the block's end: quote the files as they are."""
        translated = [file for file in self.files if file in program.sources]
        program.sources |= {file: self.files[file] for file in translated}
        program.notes += [self.note] if translated else []

    @property
    def note(self) -> str:
        names = ", ".join(Path(file).name for file in self.files)
        return f"Translated apache-tvm 0.26 spellings in {names}, in memory only."


def _read(file: str) -> str:
    return decode_source(Path(file).read_bytes())


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, translator: Translator) -> None:
        super().__init__(name, file)
        self.translator = translator

    def exec_module(self, module: ModuleType) -> None:
        self.translator.execute(self.path, module)


@contextmanager
def translating() -> Iterator[Translator]:
    """Rewrite what is imported in this block. Afterwards, reports quote the file as it is."""
    translator = Translator()
    finders: list[Any] = sys.meta_path
    if not any(isinstance(finder, Translator) for finder in finders):
        for name, module in list(sys.modules.items()):
            if name != "__main__" and HELPERS in getattr(module, "__dict__", ()):
                del sys.modules[name]  # from an earlier block: it cannot build without its new text
    finders.insert(finders.index(PathFinder), translator)
    try:
        yield translator
    except Exception as error:
        if translator.refusals:  # TVMScript has wrapped it in an error of its own
            raise InputError(translator.refusals[0]) from error
        raise
    finally:
        finders.remove(translator)
        for file in (*translator.files, *translator.edited):
            linecache.cache.pop(file, None)
