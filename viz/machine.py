"""The released name of `viz.app.components.machine`, for programs that import it."""

from warpsight.viz.app.components.machine import player

__all__ = ["player"]
