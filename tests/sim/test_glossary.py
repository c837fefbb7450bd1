from pathlib import Path

from warpsight.sim.glossary import BY_SPELLING, TERMS, markdown, terms_in


def test_a_definition_uses_only_earlier_terms():
    too_early = {
        term.name: later
        for at, term in enumerate(TERMS)
        if (later := [used.name for used in terms_in(term.meaning) if used not in TERMS[: at + 1]])
    }
    assert too_early == {}


def test_no_two_terms_share_a_spelling():
    assert len(BY_SPELLING) == sum(len(term.spellings) for term in TERMS)


def test_terms_are_found_as_whole_words_and_the_longest_wins():
    text = (
        "Warps of a CTA pair fill SMEM by cp.async; tma2mma, string and SMALL are no terms. TMAは"
    )
    found = [term.name for term in terms_in(text)]
    assert found == ["warp", "CTA pair", "shared memory", "cp.async", "TMA"]


def test_the_docs_page_is_the_glossary():
    page = Path(__file__).parents[2] / "docs/glossary.md"
    assert page.read_text(encoding="utf-8") == markdown() + "\n"
