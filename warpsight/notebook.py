"""`%load_ext warpsight`: a virtual GPU under every later cell of a notebook."""

import sys
from contextlib import ExitStack
from typing import Any

from warpsight.api import virtual_gpu
from warpsight.sim.frontends.tirx.old_spellings import HELPERS, rewrite
from warpsight.standin.report import launches_as_text

VARIABLE = "warpsight_gpu"  # under which cells find the virtual GPU
_loaded = ExitStack()


def _translated(lines: list[str]) -> list[str]:
    return rewrite("".join(lines)).splitlines(keepends=True)


def load_ipython_extension(shell: Any) -> None:
    from warpsight.sim.frontends.tirx.old_calls import OldCalls  # this loads tvm

    gpu = _loaded.enter_context(virtual_gpu())
    reported = 0

    def report_new_launches(cell: Any) -> None:
        nonlocal reported
        if gpu.launches[reported:]:
            text = launches_as_text(gpu.launches[reported:], reported, cell.error_in_exec)
            print(text, file=sys.stderr)
            reported = len(gpu.launches)

    shell.push({VARIABLE: gpu, HELPERS: OldCalls("cell", [])})
    shell.input_transformers_post.append(_translated)
    _loaded.callback(shell.input_transformers_post.remove, _translated)
    shell.events.register("post_run_cell", report_new_launches)
    _loaded.callback(shell.events.unregister, "post_run_cell", report_new_launches)


def unload_ipython_extension(shell: Any) -> None:
    _loaded.close()
