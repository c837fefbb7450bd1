"""The model against published B200 times and our H100 measurements. It needs no GPU.

python benchmarks/accuracy          # rewrites the figures of docs/accuracy.md, and its plot
python benchmarks/accuracy --fit    # prints the values for b200.toml's fitted parameters
"""

import argparse
import math
from pathlib import Path

import b200
import h100
import unseen

DOCS = Path(__file__).parents[2] / "docs"
MARK = "<!-- written by benchmarks/accuracy -->"
Point = tuple[float, float, bool]  # the known µs, the error, and whether it was fitted


def plot(series: dict[tuple[str, str], list[Point]]) -> str:
    """Each series is keyed by its name and its colour."""

    def x(time_us: float) -> float:
        return 60 + 170 * math.log10(time_us / 5)

    def y(error: float) -> float:
        return 175 - 400 * error

    def text(
        left: float, top: float, words: str, anchor: str = "middle", fill: str = "#444"
    ) -> str:
        place = f'x="{left:.0f}" y="{top:.0f}" text-anchor="{anchor}"'
        return f'<text {place} fill="{fill}">{words}</text>'

    parts = ['<rect width="640" height="340" fill="white"/>']
    for error in (-0.2, -0.1, 0, 0.1, 0.2):
        parts.append(f'<path d="M60 {y(error):.0f}H620" stroke="{"#ddd" if error else "#888"}"/>')
        parts.append(text(52, y(error) + 4, f"{error:+.0%}" if error else "0", "end"))
    parts += [text(x(time_us), 302, f"{time_us:,}") for time_us in (10, 100, 1000)]
    parts.append(text(340, 326, "Published or measured time, µs"))
    parts.append(text(60, 26, "Error of the simulated time (hollow: fitted)", "start"))
    for place, ((name, colour), points) in enumerate(series.items()):
        parts.append(text(620, 26 + 18 * place, name, "end", colour))
        for time_us, error, fitted in points:
            paint = f'stroke="{colour}" stroke-width="1.5" fill="{"none" if fitted else colour}"'
            parts.append(f'<circle cx="{x(time_us):.0f}" cy="{y(error):.0f}" r="3.5" {paint}/>')
    head = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 340" width="640"'
    return "\n".join([f'<svg {head} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    only_fit, published = parser.parse_args().fit, b200.simulate_rows()
    if only_fit:
        print(*(f"{name} = {value:.3g}" for name, value in b200.fit(published).items()), sep="\n")
        return
    measured = h100.simulate_rows()

    page = DOCS / "accuracy.md"
    sections = page.read_text(encoding="utf-8").split(MARK)
    tables = unseen.tables(), b200.tables(published), h100.tables(measured)
    sections[1::2] = ["\n".join(["\n", *lines, "\n"]) for lines in tables]
    page.write_text(MARK.join(sections), encoding="utf-8")

    def points(file: str) -> list[Point]:
        rows = (row for row in measured if row.file == file and row.kernel.startswith("hopper"))
        return [(row.measured[1], row.errors(row.simulated)[1], row.fitted) for row in rows]

    series = {
        ("B200, published", "#2f7d32"): [(r.published, r.error, r.fitted) for r in published],
        ("H100, measured: the sweep", "#1565c0"): points(h100.SWEEP),
        ("H100, measured: drawn at random", "#c25e00"): points(h100.DRAWN),
    }
    (DOCS / "images" / "accuracy.svg").write_text(plot(series), encoding="utf-8")
    print(*sections[1::2])


if __name__ == "__main__":
    main()
