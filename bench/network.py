#!/usr/bin/env python3
"""Compares linkmeter's MPI latency and bandwidth with NetPIPE, between two ranks on this host.

The tools run alternately under the same launcher, with each rank bound to a core. The best round
of each is kept, because a virtual machine's cores share a cache only in some rounds. Exits 1 if
the results differ by more than 10%, and 2 if the comparison fails.
"""

import argparse
import json
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmark_support import ComparisonError, run_comparison, run_timed

MAX_RELATIVE_DIFFERENCE = 0.1
MIB = 2**20


@dataclass(frozen=True)
class Case:
    name: str
    size: int
    # The default is ping-pong. -s streams in one direction, and -I cycles through a 10 MB buffer
    # pool, similar to linkmeter's 8 MiB pool.
    netpipe_options: tuple[str, ...]


CASES = [
    Case("latency, 8 B, us", 8, ()),
    Case("one way, 4 MiB, GB/s", 4 * MIB, ("-s", "-I")),
    Case("one way, 64 MiB, GB/s", 64 * MIB, ("-s",)),
]


def run_linkmeter(launch: list[str], linkmeter: list[str], directory: Path) -> dict[int, float]:
    """Returns the measured value by message size."""
    run_timed([*launch, *linkmeter, "--probe", "network", "--size", "4MiB,64MiB", "-o",
               str(directory / "%h.json")])
    values = {}
    for result in json.loads(next(directory.glob("*.json")).read_text())["results"]:
        if (result["memory"], result["pattern"]) == ("pageable", "single") and result["verified"]:
            values[result["bytes"]] = result["value"] / (1e3 if result["unit"] == "ns" else 1)
    if set(values) != {case.size for case in CASES}:
        raise ComparisonError("linkmeter did not measure every case")
    return values


def run_netpipe(launch: list[str], netpipe: str, case: Case, directory: Path) -> float:
    table = directory / "netpipe.out"
    size = str(case.size)
    # Match linkmeter's huge-page buffers, which the kernel copies much faster between processes.
    huge_pages = ["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]
    run_timed([*launch, *huge_pages, netpipe, *case.netpipe_options, "-l", size, "-u", size,
               "-p", "0", "-o", str(table)])
    # The time column is too coarse for a latency, so use the bandwidth column (2^20 bit/s).
    bytes_per_second = float(table.read_text().split()[1]) * MIB / 8
    return case.size / bytes_per_second * 1e6 if case.size == 8 else bytes_per_second / 1e9


def compare_tools(launch: list[str], linkmeter: list[str], netpipe: str, rounds: int) -> bool:
    measured: list[dict[int, float]] = []
    reference: list[dict[int, float]] = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            measured.append(run_linkmeter(launch, linkmeter, directory))
            reference.append(
                {case.size: run_netpipe(launch, netpipe, case, directory) for case in CASES}
            )

    targets_met = True
    print(f"{'':24}{'linkmeter (range)':>28}{'NetPIPE (range)':>28}{'ratio':>8}")
    for case in CASES:
        series_by_tool = [
            [values[case.size] for values in series] for series in (measured, reference)
        ]
        best_values = [min(series) if case.size == 8 else max(series) for series in series_by_tool]
        ratio = best_values[0] / best_values[1]
        targets_met &= abs(ratio - 1) <= MAX_RELATIVE_DIFFERENCE
        cells = [
            f"{best:.3f} ({min(s):.3f}-{max(s):.3f})" for best, s in zip(
                best_values, series_by_tool
            )
        ]
        print(f"{case.name:24}{cells[0]:>28}{cells[1]:>28}{ratio:8.2f}")
    return targets_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--linkmeter", default="build/bin/linkmeter")
    parser.add_argument("--helper", help="MPI helper (default: the one installed with linkmeter)")
    parser.add_argument("--netpipe", default="NPopenmpi", help="from Debian's netpipe-openmpi")
    parser.add_argument("--mpirun", default="mpirun --bind-to core")
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    launch = [*shlex.split(arguments.mpirun), "-n", "2"]
    linkmeter = [
        arguments.linkmeter, "cluster", *(
            ["--helper", arguments.helper] if arguments.helper else []
        )
    ]
    return run_comparison(
        lambda: compare_tools(launch, linkmeter, arguments.netpipe, arguments.rounds)
    )


if __name__ == "__main__":
    sys.exit(main())
