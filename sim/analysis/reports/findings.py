"""What `check` and `verify` print."""

import textwrap
from typing import Any

import msgspec

from warpsight.sim.analysis.reports.text import WIDTH, finding_lines, printable
from warpsight.sim.analysis.reports.verdict import values_sentence
from warpsight.sim.analysis.wording import check_verdict
from warpsight.sim.run import Run


def findings_summary(run: Run) -> dict[str, Any]:
    findings = [found.summary() for found in run.findings]
    report: dict[str, Any] = {"kernel": run.kernel, "params": run.params}
    report |= {"findings": findings, "notes": run.notes}
    report |= {"coverage": run.coverage} if run.coverage else {}
    if found := run.verification:
        report |= {"status": found.status, "relative_error": found.relative_error}
    return msgspec.to_builtins(report)


def findings_text(run: Run) -> str:
    verdict = " ".join([*values_sentence(run), check_verdict(run)])
    sections = [
        [f"{run.title}  [{run.origin}]"],
        *map(finding_lines, run.findings),
        [line for note in run.notes for line in textwrap.wrap(note, WIDTH)],
        textwrap.wrap(verdict, WIDTH),
    ]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))
