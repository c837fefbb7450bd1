"""The released name of `viz.app.headline`, for programs that import it."""

from warpsight.viz.app.headline import figures, findings, headline, notes

__all__ = ["figures", "findings", "headline", "notes"]
