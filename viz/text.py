"""The released name of `viz.app.text`, for programs that import it."""

from warpsight.viz.app.text import figure_list, notice, origin_badge, tag

__all__ = ["figure_list", "notice", "origin_badge", "tag"]
