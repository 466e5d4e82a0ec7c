"""Times each feature beside its peer or its ceiling, and prints the ratios, worst first."""

import argparse
import bisect
import dataclasses
import importlib
import json
import os
import re
import sys
import traceback
from pathlib import Path

import headrace
from bench import harness

SUITES = sorted({path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {"harness"})


def describe(row: harness.Row) -> str:
    target = "" if row.target is None else f"target {row.target:.2f}x"
    return (
        f"{row.work:58} {row.ours:10.4g} {row.unit:12} {row.peer:26} {row.theirs:10.4g} "
        f"{row.ratio:7.2f}x  {target}{' MISSED' if target and row.margin < 1 else ''}"
    )


def describe_host() -> str:
    """A virtual machine may hide its processor's name, but not the model's number."""
    found = re.findall(r"^model(?: name)?\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{os.cpu_count()} cores, model {' '.join(found[:2])}"


@dataclasses.dataclass
class Report:
    """The rows so far, worst first. The file is kept up to date, since a run may be cut short."""

    file: Path | None
    device: str = "no device"
    host: str = dataclasses.field(default_factory=describe_host)
    rows: list[harness.Row] = dataclasses.field(default_factory=list)

    def add(self, row: harness.Row) -> None:
        print(describe(row), file=sys.stderr, flush=True)
        bisect.insort(self.rows, row, key=lambda row: (row.target is None, row.margin))
        if self.file:
            table = [dataclasses.asdict(row) | {"ratio": row.ratio} for row in self.rows]
            report = {"device": self.device, "host": self.host, "rows": table}
            self.file.write_text(json.dumps(report, indent=1))


def run_suite(suite: str, devices: str, report: Report) -> None:
    with harness.server("--devices", devices) as server, headrace.connect(server.address) as gpu:
        report.device = gpu.info().devices[0].model
        for row in importlib.import_module(f"bench.{suite}").rows(gpu):
            report.add(row)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--devices", default="auto", help="as for headrace-server")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}")

    report = Report(arguments.json)
    failed = []
    for suite in arguments.suites or SUITES:
        try:
            run_suite(suite, arguments.devices, report)
        except Exception:
            traceback.print_exc()
            failed.append(suite)

    print(f"\nOn {report.device}, with {report.host}.")
    print("Worst first, the rows with a target before the others:")
    print(*map(describe, report.rows), sep="\n")
    if failed:
        sys.exit(f"These suites failed: {', '.join(failed)}")


main()
