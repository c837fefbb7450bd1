"""Sites: every statement gets a number before lowering, for the tracer and the probes alike."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from warpsight.sim.ir.program import Site

SITE_ATTRIBUTE = "warpsight.site"
# Declarations are left out: wrapping one would end its scope.
_NUMBERED = (
    tirx.Evaluate,
    tirx.TilePrimitiveCall,
    tirx.BufferStore,
    tirx.IfThenElse,
    tirx.For,
    tirx.While,
)


def is_library(file: str) -> bool:
    """Whether a file belongs to the kernel language, not to a kernel."""
    return file.startswith(tvm.__path__[0]) or "tirx_lite" in PurePath(file).parts


def site_of(node: Any, innermost: bool = False) -> Site:
    """The kernel's own line for an IR node, or with `innermost`, that of a helper inlined there."""
    spans = getattr(node.span, "spans", None) or [node.span]
    for span in list(spans)[:: -1 if innermost else 1]:
        if span is not None and not is_library(span.source_name.name):
            return Site(str(span.source_name.name), span.line)
    return Site("", 0)


def mark(site: int, statement: Any) -> Any:
    """Wrap a statement in an attribute that lowering keeps."""
    return tirx.AttrStmt(0, SITE_ATTRIBUTE, tirx.IntImm("int32", site), statement)


def number_sites(
    func: Any, rewrite: Callable[[int, Any], Any] = mark
) -> tuple[Any, dict[int, Site]]:
    """Number an unlowered PrimFunc's statements, and replace each by `rewrite(site, statement)`.

    The numbers depend on the function alone. Children are rewritten before their parent.
    """
    sites: dict[int, Site] = {}

    def visit(statement: Any) -> Any:
        site = len(sites)
        sites[site] = site_of(statement)
        return rewrite(site, statement)

    return func.with_body(tvm_ffi.structural_map(func.body, (_NUMBERED, visit))), sites
