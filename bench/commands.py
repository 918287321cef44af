#!/usr/bin/env python3
"""Times each command that does not measure hardware, on small, typical and 10x inputs.

linkmeter-sim and hwloc's lstopo-no-graphics generate the inputs in a temporary directory. Each
value is the median wall-clock time of the process. Exits 1 if a command takes over 200 ms on the
typical input or over 15 times as long on the 10x input, and 2 if a command fails.
"""

import argparse
import json
import statistics
import sys
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

from benchmark_support import run_comparison, run_timed

MAX_SECONDS = 0.2
MAX_GROWTH_FACTOR = 15
SIZES = ("small", "typical", "tenfold")


def write_runs(simulator: str, directory: Path) -> None:
    for size, node in (("small", "gh200"), ("typical", "dgx-h100")):
        run_timed([simulator, node, "--", "run", "-o", str(directory / f"{size}.json")])
    # Repeat each case at ten transfer sizes.
    run = json.loads((directory / "typical.json").read_text())
    run["results"] = [
        {**result, "bytes": result["bytes"] * (100 + step) // 100}
        for step in range(10)
        for result in run["results"]
    ]
    (directory / "tenfold.json").write_text(json.dumps(run))


def write_histories(simulator: str, directory: Path) -> None:
    run = json.loads(
        run_timed([simulator, "dgx-h100", "--", "--profile", "quick", "--format", "json"])[0]
    )
    for size, run_count in zip(SIZES, (7, 365, 3650)):
        (directory / f"{size}.history").mkdir()
        for age_days in range(run_count, 0, -1):
            started = datetime.now(timezone.utc) - timedelta(days=age_days)
            run["started"] = f"{started:%Y-%m-%dT%H:%M:%SZ}"
            name = f"{run['host']}@{started:%Y-%m-%dT%H%M%SZ}.json"
            (directory / f"{size}.history" / name).write_text(json.dumps(run))


def write_topologies(directory: Path) -> None:
    for size, socket_count in zip(SIZES, (1, 2, 20)):
        core_count = 4 if size == "small" else 24
        shape = f"pack:{socket_count} numa:4 l3:1 core:{core_count} pu:2"
        run_timed(["lstopo-no-graphics", "--input", shape, str(directory / f"{size}.xml")])


def write_nvbandwidth(directory: Path) -> None:
    for size, gpu_count in zip(SIZES, (2, 8, 26)):
        lines = []
        for test, arrow in (("read", "<-"), ("write", "->")):
            for engine in ("ce", "sm"):
                lines.append(f"Running device_to_device_memcpy_{test}_{engine}.")
                direction = f"GPU(row) {arrow} GPU(column)"
                lines.append(f"memcpy {engine.upper()} {direction} bandwidth (GB/s)")
                lines.append("  " + "".join(f"{column:10}" for column in range(gpu_count)))
                for row in range(gpu_count):
                    cells = ("N/A" if row == column else "276.07" for column in range(gpu_count))
                    lines.append(f"{row:2}" + "".join(f"{cell:>10}" for cell in cells))
                lines.append("")
        (directory / f"{size}.txt").write_text("\n".join(lines))


# @ is replaced with DIRECTORY/SIZE.
COMMANDS = [
    "report @.json",
    "report @.json --format html",
    "report @.json --format markdown",
    "report @.json --format csv",
    "report @.json --format json",
    "check @.json",
    "check @.json --baseline @.json",
    "check --last --history @.history",
    "check --last --history @.history --format html",
    "advise @.json",
    "compare @.json @.json --format html",
    "topo --input @.xml",
    "topo --input @.xml --format svg",
    "advise --input @.xml",
    "import @.txt --format json",
]


def time_commands(linkmeter: str, simulator: str, repeat_count: int) -> bool:
    targets_met = True
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_runs(simulator, directory)
        write_histories(simulator, directory)
        write_topologies(directory)
        write_nvbandwidth(directory)
        print(f"{'ms':50}" + "".join(f"{size:>9}" for size in SIZES))
        for command in COMMANDS:
            # A history of simulated runs can be read only on the simulated node.
            program = [simulator, "dgx-h100", "--"] if "--last" in command else [linkmeter]
            seconds = []
            for size in SIZES:
                arguments = [
                    argument.replace("@", str(directory / size)) for argument in command.split()
                ]
                seconds.append(
                    statistics.median(
                        run_timed(program + arguments)[1] for _ in range(repeat_count)
                    )
                )
            missed = seconds[1] > MAX_SECONDS or seconds[2] > MAX_GROWTH_FACTOR * seconds[1]
            targets_met &= not missed
            columns = "".join(f"{1000 * elapsed:9.0f}" for elapsed in seconds)
            print(f"{command:50}{columns}{'  MISSED' if missed else ''}", flush=True)
    return targets_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linkmeter", help="path of linkmeter")
    parser.add_argument("simulator", help="path of linkmeter-sim")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    return run_comparison(lambda: time_commands(options.linkmeter, options.simulator, options.runs))


if __name__ == "__main__":
    sys.exit(main())
