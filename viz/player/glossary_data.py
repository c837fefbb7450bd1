"""The glossary, as js/glossary.js takes it."""

from typing import Any

from warpsight.sim.glossary import PATTERN, TERMS


def glossary_data() -> dict[str, Any]:
    terms = [
        {"name": t.name, "title": t.title, "meaning": t.meaning, "spellings": t.spellings}
        for t in TERMS
    ]
    return {"pattern": PATTERN, "terms": terms}
