"""The browser's components. The app, a saved page and a notebook all mount these same ones."""

from typing import NamedTuple

from warpsight.viz.player.browser import script, stylesheet


class Component(NamedTuple):
    """A module of js/ whose default export is `mount({data, parentElement})`, and its styles.

    `mount` is called again after a change of data or theme, and may return what removes it.
    """

    module: str
    sheets: tuple[str, ...] = ()

    @property
    def js(self) -> str:
        return script(self.module)

    @property
    def css(self) -> str:
        return "".join(map(stylesheet, self.sheets))


PLAYER = Component("player-component.js", ("timeline.css", "player.css", "inside.css"))
TIMELINE = Component("timeline-component.js", ("timeline.css",))
PAIRED_TIMELINES = Component("compare-component.js", ("timeline.css", "compare.css"))
SOFTMAX = Component("softmax.js", ("softmax.css",))
ERROR_MAP = Component("error-map.js", ("error-map.css",))
GLOSSARY = Component("glossary-component.js")
ADDRESS = Component("address-component.js")
