"""Recognising the TIRx of before apache-tvm 0.25, for which the CMU course's assignment is written.

Its scopes have no counterpart that could be put in their place line by line, so such a file is not
translated. Its reader is told what to write. docs/porting.md has the whole table.
"""

import ast
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_LANG = "tvm.backend.cuda.lang"
# A pattern for an import, a call or a `with` item as `ast.unparse` spells it, and the way out.
_CHANGES = {
    r"(from|import) tvm\.tirx\.op_schedule\b.*": "Import mma_shared_layout, which replaces "
    "tma_shared_layout, and SwizzleMode from tvm.backend.cuda.tile_primitive.tma_utils",
    r"(from|import) tvm\.tir\.layout\b.*": "Import from tvm.tirx.layout",
    r"(from|import) tvm\.tirx\.pipeline\b.*": f"Import from {_LANG}.pipeline",
    r"(from|import) tvm\.tirx\.tile_scheduler\b.*": f"Import from {_LANG}.tile_scheduler",
    r"\w+\.prim_func\(.*\btirx=True.*": "Write @T.prim_func",
    r"with \w+\.kernel\(\)": "Call T.device_entry(), and move the block's body out one level",
    r"with \w+\.(cta|warpgroup|warp)\(.*": "Drop the block, and name the scope in each tile "
    "operation, as in Tx.cta.copy, Tx.wg.copy_async or Tx.warp.copy",
    r"with \w+\.thread\(.*\)\[.*": "Write an `if` with the same condition",
    r"with \w+\.thread\(.*": "Drop the block: one thread is the default scope",
    r"\w+\.(cta|warpgroup|warp|thread)_id\(.*\bparent=.*": "Drop `parent`, which is now in the "
    "name: T.cta_id, T.cta_id_in_cluster, T.warpgroup_id, T.warp_id_in_wg or T.lane_id",
    r"\w+\.PoolAllocator\(\)": "Write T.SMEMPool()",
    r"tma_shared_layout\(.*": "Write mma_shared_layout",
    r"(TMABar|TCGen05Bar|MBarrier)\(.*, (name=)?'\w*'\)": "Leave out the barrier's name",
    r"PipelineState\('.*": "Write PipelineState(depth, phase=1) for a producer, or phase=0",
    r"[\w.]+\.init\(is_producer=.*": "Give PipelineState phase=1 for a producer, or phase=0",
    r"[\w.]+\.move_to_next_stage\(\)": "Call advance()",
    r"[\w.]+\.arrive\(.*\bcta_id=.*": "Write remote= in place of cta_id=",
}


class OldLine(NamedTuple):
    first: int
    last: int
    spelling: str
    remedy: str


def old_lines(source: str) -> list[OldLine]:
    """In the order of the file."""
    found = (
        OldLine(node.lineno, node.end_lineno or node.lineno, spelling, remedy)
        for node, spelling in _spellings(ast.parse(source))
        for pattern, remedy in _CHANGES.items()
        if re.fullmatch(pattern, spelling)
    )
    return sorted(found, key=lambda old: old.first)


def porting_help(file: str, line: int) -> str | None:
    """What to say if a failure at this line comes from the older API."""
    with suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as text:
        every = old_lines(text.read())
        if old := next((old for old in every if old.first <= line <= old.last), None):
            others = len({each.first for each in every}) - 1
            return (
                f"{Path(file).name} is written for the older TIRx API of the CMU course's "
                f"assignment, which apache-tvm 0.27 does not have. Line {old.first} has "
                f"`{old.spelling}`. {old.remedy}. "
                + (f"{others} more of its lines must change. " if others else "")
                + "Warpsight's docs/porting.md lists every change."
            )
    return None


def _spellings(tree: ast.AST) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Call):
            yield node, ast.unparse(node)
        elif isinstance(node, ast.With):
            for item in node.items:
                yield item.context_expr, f"with {ast.unparse(item.context_expr)}"
