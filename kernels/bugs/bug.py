"""One bug of the gallery, described without loading tvm."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from warpsight.sim.rules import KIND_OF, Kind, Severity

MARKER = "# bug:"


@dataclass(frozen=True)
class Bug:
    fault: str  # the value of `fault` that switches it on
    kernel: str  # the module of this package that holds it
    code: str  # of the first finding that it gets
    summary: str
    _: KW_ONLY
    cause: str
    fix: str
    severity: Severity = "error"

    @property
    def name(self) -> str:
        return f"bug-{self.fault}"

    @property
    def kind(self) -> Kind:
        return KIND_OF[self.code]

    @property
    def changes_only_values(self) -> bool:
        """Then `verify` finds it, and `check` does not."""
        return self.kind == "value"

    @property
    def file(self) -> Path:
        return Path(__file__).resolve().with_name(f"{self.kernel}.py")

    @property
    def lines(self) -> list[int]:
        """The lines of `file` that the fault makes wrong. A useful finding names one of them."""
        return marked_lines(self.file)[self.fault]


def marked_lines(file: Path) -> dict[str, list[int]]:
    """The lines that each fault's comments mark. One on a line of its own marks the next."""
    lines: dict[str, list[int]] = {}
    for number, text in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        code, marker, faults = text.partition(MARKER)
        if marker:
            for fault in faults.split(","):
                lines.setdefault(fault.strip(), []).append(number if code.strip() else number + 1)
    return lines
