"""Line numbers for TIRx-lite kernels, at a fraction of their usual cost.

TIRx-lite follows every Python line with `sys.settrace`, which is most of a kernel's build. Only
statements need a line, so look up the stack when one is emitted instead.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from tvm.script.ir_builder import _ffi_api as frames
from tvm.tirx.script.builder import _ffi_api as statements

from warpsight.sim.frontends.imports import once_imported
from warpsight.sim.frontends.tirx.versions import tirx_kernels_folder

_ENTRY = "tirx_kernels.tirx_lite.entry"
_STATEMENTS = "Evaluate BufferStore Bind AddToParent AllocBuffer DeclBuffer Break Continue Return"
_EMITTERS = {
    statements: f"{_STATEMENTS} If While Serial Unroll Vectorized Grid",
    frames: "IRBuilderFrameEnter IRBuilderFrameExit",
}


@contextmanager
def _lines_of_statements(builder: Any) -> Iterator[None]:
    entry = sys.modules[_ENTRY]

    def located(emit: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any) -> Any:
            frame = sys._getframe(1)
            while frame.f_back and not entry._is_user_source(frame.f_code.co_filename):
                frame = frame.f_back
            span = entry._source_span(frame.f_code.co_filename, frame.f_lineno)
            with builder.with_source_span(span):
                return emit(*args)

        return wrapper

    with ExitStack() as stack:
        for api, names in _EMITTERS.items():
            for name in names.split():
                stack.enter_context(mock.patch.object(api, name, located(getattr(api, name))))
        yield


@contextmanager
def quick_lines() -> Iterator[None]:
    """A context in which TIRx-lite kernels are built this way. Others never import the package."""

    def patch() -> None:
        if tirx_kernels_folder():  # another version keeps its own way
            stack.enter_context(
                mock.patch.object(sys.modules[_ENTRY], "_SourceSpanTracer", _lines_of_statements)
            )

    with ExitStack() as stack, once_imported(_ENTRY, patch):
        yield
