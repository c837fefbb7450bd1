"""The released name of `viz.app.components.timeline`, for programs that import it."""

from warpsight.viz.app.components.timeline import timeline

__all__ = ["timeline"]
