"""A standalone page in a notebook's cell."""

from typing import Any

import anywidget
import traitlets

from warpsight.sim.run import Run
from warpsight.viz.player.browser import script
from warpsight.viz.player.run_page import run_page
from warpsight.viz.player.standalone import Standalone


class PageWidget(anywidget.AnyWidget):
    _esm = script("notebook.js")
    css = traitlets.Unicode().tag(sync=True)
    body = traitlets.Unicode().tag(sync=True)
    packed = traitlets.Bytes().tag(sync=True)

    def __init__(self, page: Standalone) -> None:
        super().__init__(css=page.css, body=page.body, packed=page.packed())


def run_bundle(run: Run, **arguments: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """What IPython displays for a Run."""
    data, metadata = PageWidget(run_page(run))._repr_mimebundle_(**arguments) or ({}, {})
    return {**data, "text/plain": repr(run)}, metadata
