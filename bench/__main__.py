"""Times each feature beside its peer or its ceiling, and prints the ratios, worst first."""

import argparse
import dataclasses
import importlib
import json
import sys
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--devices", default="auto", help="as for headrace-server")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(unknown)}")

    rows: list[harness.Row] = []
    for suite in arguments.suites or SUITES:
        with (
            harness.server("--devices", arguments.devices) as server,
            headrace.connect(server.address) as gpu,
        ):
            model = gpu.info().devices[0].model
            for row in importlib.import_module(f"bench.{suite}").rows(gpu):
                print(describe(row), file=sys.stderr, flush=True)
                rows.append(row)

    rows.sort(key=lambda row: (row.target is None, row.margin))
    print(f"\nOn {model}, worst first, the rows with a target before the others:")
    print(*map(describe, rows), sep="\n")
    if arguments.json:
        table = [dataclasses.asdict(row) | {"ratio": row.ratio} for row in rows]
        arguments.json.write_text(json.dumps({"device": model, "rows": table}, indent=1))


main()
