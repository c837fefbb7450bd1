"""What a rule is given and what it gives, and finding rows by their settings."""

from collections.abc import Iterator, Mapping
from typing import Any

Rows = list[dict[str, Any]]
Known = Mapping[str, float]
Found = Iterator[tuple[str, float, str]]  # a parameter, its value, and how it was measured


def all_of(rows: Rows, **settings: Any) -> Rows:
    return [row for row in rows if settings.items() <= row.items()]


def one_of(rows: Rows, **settings: Any) -> dict[str, Any]:
    return all_of(rows, **settings)[0]


def us_for_each(rows: Rows, thing: str) -> float:
    """From the last two rows, so that what a launch costs anyway cancels."""
    few, many = rows[-2:]
    return float(many["time_us"] - few["time_us"]) / (many[thing] - few[thing])
