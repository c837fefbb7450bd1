"""How long `warpsight check` takes on each catalogue kernel, once its Program is cached.

python benchmarks/check.py [KERNEL ...]

The time is the CPU time of the whole command. It exits with 1 if any is over the target.
"""

import json
import resource
import subprocess
import sys

from warpsight.jobs.prepare import prepare
from warpsight.kernels.catalogue import CATALOGUE

TARGET_SECONDS = 5


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    slowest = 0.0
    print(f"{'kernel':<26}{'CPU s':>6}{'errors':>8}{'warnings':>10}")
    for name in sys.argv[1:] or CATALOGUE:
        prepare(name, {})  # the first build is not timed
        command = [sys.executable, "-m", "warpsight", "check", name, "--json"]
        before = children_cpu_seconds()
        report = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
        seconds = children_cpu_seconds() - before
        severities = [finding["severity"] for finding in json.loads(report)["findings"]]
        errors, warnings = severities.count("error"), severities.count("warning")
        print(f"{name:<26}{seconds:>6.2f}{errors:>8}{warnings:>10}", flush=True)
        slowest = max(slowest, seconds)
    print(f"The slowest takes {slowest:.2f} s; the target is {TARGET_SECONDS} s.")
    sys.exit(slowest > TARGET_SECONDS)


if __name__ == "__main__":
    main()
