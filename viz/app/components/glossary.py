"""The glossary, as a Streamlit component."""

from warpsight.viz.app.components import mount
from warpsight.viz.player.components import GLOSSARY
from warpsight.viz.player.glossary_data import glossary_data


def explain_terms() -> None:
    """Make every term on the page explain itself on hover, whichever element shows it.

    The frame calls this for all pages. Text that a canvas draws needs an `aria-label` on it.
    """
    mount(GLOSSARY, "glossary", glossary_data())
