"""The released name of `viz.app.session`, for programs that import it."""

from warpsight.viz.app.session import current_run, switch_to

__all__ = ["current_run", "switch_to"]
