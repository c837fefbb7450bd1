"""The model against our H100 and H200 measurements and published B200 times. It needs no GPU.

python benchmarks/accuracy                # simulates every set, in about a quarter of an hour
python benchmarks/accuracy b200 ladder    # simulates only these sets again
python benchmarks/accuracy --pages        # simulates no set again
python benchmarks/accuracy --fit          # only prints the values for b200.toml's fitted parameters

It keeps its results in data/simulated.csv. From those it rewrites the figures of docs/accuracy.md,
its plot, and the errors that reports tell their readers to expect. Some sets need Triton.
"""

import argparse
import csv

import b200
import h100
import numpy as np
from plot import plot
from results import ROOT, SETS, Row, keep, kept, known, simulate

from warpsight.sim.analysis.reports.expected_error import ERRORS, ExpectedError

MARK = "<!-- written by benchmarks/accuracy -->"


def write_expected_errors(by_gpu: dict[str, list[Row]]) -> None:
    lines = []
    for gpu, rows in by_gpu.items():
        for has_mmas in (True, False):
            if errors := [abs(row.error) for row in rows if row.has_mmas == has_mmas]:
                figures = round(np.median(errors), 2), round(max(errors), 2)
                lines.append(ExpectedError(gpu, has_mmas, len(errors), *figures))
    with ERRORS.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([ExpectedError._fields, *lines])


def write_pages(rows: list[Row]) -> None:
    aside = h100.of_sets(rows, "aside", "aside-triton")
    on_b200 = [row for group in b200.unfitted_kernels().values() for row in group]
    on_h200 = h100.of_sets(rows, "h200-aside", "h200-aside-triton")
    write_expected_errors({"B200": on_b200, "H100": aside, "H200": on_h200})
    corpus = aside + h100.of_sets(rows, "corpus", "triton")
    (ROOT / "docs/images/accuracy.svg").write_text(plot(corpus), encoding="utf-8")

    page = ROOT / "docs/accuracy.md"
    sections = page.read_text(encoding="utf-8").split(MARK)
    tables = [h100.aside_table(rows), b200.kernels_table(), b200.sizes_table(rows)]
    tables += [b200.ladder_table(rows), h100.corpus_table(rows), h100.drawn_table(rows)]
    tables += [h100.waiting_table(), h100.bottleneck_table(rows)]
    sections[1::2] = ["\n".join(["\n", *lines, "\n"]) for lines in tables]
    page.write_text(MARK.join(sections), encoding="utf-8")
    print(*sections[1::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--pages", action="store_true")
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    for name in set(options.sets) - set(SETS):
        parser.error(f"There is no set {name}. Choose from {', '.join(SETS)}.")
    if options.fit:
        print(*(f"{name} = {value:.3g}" for name, value in b200.fit().items()), sep="\n")
        return
    for name in () if options.pages else options.sets or SETS:
        keep(simulate(known(name)))
    write_pages(kept())


if __name__ == "__main__":
    main()
