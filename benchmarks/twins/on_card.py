"""Runs a bundle of twins on the card, each in its own process, since it may hang or fault."""

import csv
import datetime
import json
import multiprocessing
import sys
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from warpsight.kernels.hardware.runner.card import Card

LAUNCHES, SECONDS = 1000, 6  # for each kernel, not counting the start of its process
EXPECTED = {
    "squares": lambda x: x.float().reshape(-1, 64, 64) @ x.float().reshape(-1, 64, 64).mT,
    "column_sums": lambda x: x.sum(0),
}


def try_out(bundle: Path, name: str, twin: dict, parent: Connection) -> None:
    card = Card(bundle)
    x, y = (
        torch.zeros(twin["tensors"][key]["shape"], device="cuda").to(
            getattr(torch, twin["tensors"][key]["dtype"])
        )
        for key in "XY"
    )
    expected = EXPECTED.get(twin["kernel"], lambda x: x.flip(-1))
    torch.equal(expected(x.random_(-3, 4)), y)  # loads torch's own kernels before the clock starts
    parent.send((card.name, card.versions["driver"]))
    try:
        launch, wrong = card.load(bundle / name, twin["arguments"], {"X": x, "Y": y}), 0
        for _ in range(LAUNCHES):
            x.random_(-3, 4)  # small whole numbers, so that every sum is exact
            y.zero_()
            launch()
            wrong += not torch.equal(y, expected(x))
        parent.send(("wrong" if wrong else "right", wrong, ""))
    except Exception as error:
        parent.send(("fails", "", str(error).strip().splitlines()[0]))


def main(bundle: Path, results: Path) -> None:
    twins = json.loads((bundle / "twins.json").read_text())
    with results.open("w", newline="", buffering=1) as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(
            ["name", "outcome", "wrong", "error", "ptxas", "launches", "card", "driver", "date"]
        )
        for name, twin in twins.items():
            ours, theirs = multiprocessing.Pipe()
            child = multiprocessing.get_context("fork").Process(
                target=try_out, args=(bundle, name, twin, theirs)
            )
            child.start()
            theirs.close()
            card = ours.recv()
            outcome = ours.recv() if ours.poll(SECONDS) else ("hangs", "", "")
            child.kill()
            child.join()
            remark = twin["ptxas"]
            table.writerow([name, *outcome, remark, LAUNCHES, *card, datetime.date.today()])
            print(name, *outcome, remark, flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
