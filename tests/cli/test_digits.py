"""Simulated totals are printed to three digits. Measured ones and the JSON keep all of theirs."""

import re

from msgspec.structs import replace

from tests.pipelines import run_pipeline
from warpsight.cli.tables import table_text
from warpsight.jobs.sweep import SweepOutcome
from warpsight.sim.analysis.compare.comparison import compare_runs
from warpsight.sim.analysis.compare.text import breakdown_table, totals_table, waiting_tables
from warpsight.sim.run import Origin, Run
from warpsight.viz.player.markup import figures

TOTALS = {"time_us": 110.704, "cycles": 163_919}
SIMULATED = Run(kernel="k", origin=Origin("simulated", "B200", ""), flops=2 * 4096**3, **TOTALS)


def test_a_sweeps_table_and_the_apps_headline():
    outcome = SweepOutcome(**TOTALS, tflops=SIMULATED.tflops)
    row = table_text([], [[]], [outcome]).splitlines()[1]
    assert row.split() == ["111", "164,000", "1,240"]
    assert list(figures(SIMULATED).values()) == ["111 µs", "164,000", "1,240"]
    assert outcome.figures()["cycles"] == SIMULATED.summary()["cycles"] == 163_919


def test_a_comparison_rounds_only_its_simulated_side():
    measured = replace(SIMULATED, origin=Origin("measured", "B200", ""))
    rows = totals_table(compare_runs(measured, SIMULATED)).rows
    assert [row[1:3] for row in rows] == [["110.70", "111"], ["163,919", "164,000"]]


def test_a_comparisons_other_tables():
    found = compare_runs(run_pipeline(stages=2), run_pipeline(stages=4))
    tables = breakdown_table(found), *waiting_tables(found, 10)
    cells = [cell for table in tables for row in table.rows for cell in row[1:]]
    assert any("," in cell for cell in cells)
    assert max(len(re.sub(r"\D", "", cell).rstrip("0")) for cell in cells) == 3
