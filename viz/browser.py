"""The released name of `viz.player.browser`, for programs that import it."""

from warpsight.viz.player.browser import pack, script, stylesheet

__all__ = ["pack", "script", "stylesheet"]
