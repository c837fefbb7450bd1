"""From all that the rules have found to what a report shows."""

import re
from collections import Counter
from pathlib import PurePath

from warpsight.sim.rules import KIND_OF
from warpsight.sim.run import Finding, Run

MAX_OF_A_KIND = 8  # findings with one code and severity; one mistake tends to make many
_IGNORE = re.compile(r"#.*\bwarpsight:\s*ignore\s*\[([^]]*)\]", re.IGNORECASE)


def shortlist(findings: list[Finding]) -> tuple[list[Finding], int]:
    """Errors first. Also how many were too many."""
    counts: Counter[tuple[str, str]] = Counter()
    kept = []
    for found in findings:
        counts[found.code, found.severity] += 1
        if counts[found.code, found.severity] <= MAX_OF_A_KIND:
            kept.append(found)
    return kept, len(findings) - len(kept)


def one_for_each_line(findings: list[Finding]) -> list[Finding]:
    by_line: dict[tuple[object, ...], Finding] = {}
    for found in sorted(findings, key=lambda found: found.severity):
        by_line.setdefault((found.code, found.file, found.line or found.message), found)
    return list(by_line.values())


def _ignored(line: str) -> list[str]:
    comment = _IGNORE.search(line)
    return comment[1].lower().replace(",", " ").split() if comment else []


def is_silenced(run: Run, found: Finding) -> bool:
    """By a comment on its line, such as `# warpsight: ignore[reuse-fence]`. No error can be."""
    lines = run.sources.get(found.file or "", "").split("\n")
    line = lines[found.line - 1] if found.line and found.line <= len(lines) else ""
    return found.severity == "warning" and found.code in _ignored(line)


def misspelt_codes(run: Run) -> list[str]:
    """Notes on the comments that name no rule."""
    return [
        f"The comment at {PurePath(file).name}:{number} names {code!r}, which is no finding's code."
        for file, text in run.sources.items()
        if _IGNORE.search(text)
        for number, line in enumerate(text.split("\n"), start=1)
        for code in _ignored(line)
        if code not in KIND_OF
    ]
