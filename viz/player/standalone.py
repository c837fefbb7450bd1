"""A page of text and components that needs no server: for a file, or for a notebook's cell."""

import base64
import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import numpy as np

from warpsight.viz.player.browser import pack, script, stylesheet
from warpsight.viz.player.components import Component
from warpsight.viz.player.glossary_data import glossary_data

# The browser then refuses any request, so the page does on a course site what it does from disk.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'; img-src data:"
)
HTML = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>{css}</style>
<body class="ws-page">
{body}
<noscript>The player needs JavaScript.</noscript>
<script type="text/plain" id="packed">{packed}</script>
<script type="module">{js}</script>
</html>
"""


class Mounted(NamedTuple):
    """A component with its data, which are bytes or JSON. Of several, the reader chooses one."""

    component: Component
    choices: Mapping[str, Any]
    label: str = ""


@dataclass(frozen=True)
class Standalone:
    title: str
    parts: Sequence[str | Mounted]  # from the top down; a string is HTML

    @property
    def css(self) -> str:
        sheets = "page.css", "analysis.css", "teaching.css", "standalone.css"
        return "".join(map(stylesheet, sheets))

    @property
    def body(self) -> str:
        parts = (p if isinstance(p, str) else '<div class="ws-mount"></div>' for p in self.parts)
        return "\n".join(['<nav class="ws-tools"></nav>', *filter(None, parts)])

    def packed(self) -> bytes:
        """What js/standalone.js reads: each component's code and data, and the glossary's."""
        columns: dict[str, Any] = {}

        def described(part: Mounted) -> dict[str, Any]:
            choices = []
            for name, data in part.choices.items():
                if isinstance(data, bytes):
                    columns[column := str(len(columns))] = np.frombuffer(data, np.int8)
                    choices.append({"name": name, "column": column})
                else:
                    choices.append({"name": name, "data": data})
            code = {"js": part.component.js, "css": part.component.css}
            return {**code, "label": part.label, "choices": choices}

        header = {
            "mounts": [described(part) for part in self.parts if isinstance(part, Mounted)],
            "glossary": glossary_data(),
        }
        return gzip.compress(pack(header, columns), compresslevel=6, mtime=0)

    def html(self) -> bytes:
        """One file that holds everything."""
        return HTML.format(
            policy=POLICY,
            title=escape(self.title),
            css=self.css,
            body=self.body,
            packed=base64.b64encode(self.packed()).decode(),
            js=script("saved-page.js"),
        ).encode(errors="replace")
