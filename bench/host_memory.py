#!/usr/bin/env python3
"""Compares linkmeter's host memory bandwidth and run time with likwid-bench.

The tools run alternately on the first NUMA node, with the same working set and core count. The
highest bandwidth and shortest time of each are kept. Exits 1 if a target is missed, and 2 if the
comparison fails.
"""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmark_support import ComparisonError, run_comparison, run_timed

MIN_BANDWIDTH_RATIO = 0.97
MAX_TIME_RATIO = 0.2

# Both tools count bytes read plus written for a copy, and exclude the write-allocate reads of
# regular stores. The _mem kernels use non-temporal stores.
KERNELS = {"read": ["load"], "write": ["store", "store_mem"], "copy": ["copy", "copy_mem"]}
# Pairs of a /proc/cpuinfo flag and the suffix of the kernels that require it, widest first.
WIDTHS = [("avx512f", "_avx512"), ("avx", "_avx"), ("sse2", "_sse"), ("sve", "_sve")]


@dataclass(frozen=True)
class Case:
    metric: str
    threads: int
    working_set: int


@dataclass
class BestResult:
    rate: float = 0.0
    seconds: float = float("inf")

    def add_run(self, rate: float, seconds: float) -> None:
        self.rate = max(self.rate, rate)
        self.seconds = min(self.seconds, seconds)


def run_linkmeter(linkmeter: str, profile: str) -> tuple[dict[Case, float], float]:
    """Returns the first NUMA node's local bandwidths and the process's wall-clock seconds."""
    options = ["--probe", "host_memory", "--profile", profile, "--format", "json", "--no-save"]
    output, seconds = run_timed([linkmeter, "run", *options])
    run = json.loads(output)
    node = run["machine"]["numa_nodes"][0]["id"]
    rates = {}
    for result in run["results"]:
        if result.get("metric") in KERNELS and result["src"] == result["dst"] == node:
            if result["status"] != "measured" or not result.get("verified"):
                raise ComparisonError(f"no verified {result['metric']}: {result.get('reason')}")
            if result["executor"] == node:
                rates[Case(result["metric"], result["threads"], result["bytes"])] = result["value"]
    if {case.metric for case in rates} != set(KERNELS):
        raise ComparisonError(f"linkmeter did not measure {node} from its own cores")
    return rates, seconds


def find_widest_kernels(likwid: str) -> dict[str, list[str]]:
    available_kernels = {line.split(" ")[0] for line in run_timed([likwid, "-a"])[0].splitlines()}
    flags = Path("/proc/cpuinfo").read_text().split()
    suffixes = [suffix for flag, suffix in WIDTHS if flag in flags] + [""]
    kernels = {}
    for metric, stems in KERNELS.items():
        widest = (
            next((s + e for e in suffixes if s + e in available_kernels), None) for s in stems
        )
        kernels[metric] = [name for name in widest if name]
        if not kernels[metric]:
            raise ComparisonError(f"likwid-bench has no kernel for {metric}")
    return kernels


def run_likwid(likwid: str, kernel: str, case: Case) -> tuple[float, float]:
    # likwid numbers a core's hardware threads consecutively, so this stride selects one per core.
    siblings = Path("/sys/devices/system/cpu/cpu0/topology/thread_siblings").read_text()
    stride = bin(int(siblings.replace(",", ""), 16)).count("1")
    group = f"M0:{case.working_set // 1000}kB:{case.threads}:1:{stride}"
    output, seconds = run_timed([likwid, "-t", kernel, "-w", group])
    found = re.search(r"^MByte/s:\s+([0-9.]+)", output, re.MULTILINE)
    if not found or float(found[1]) <= 0:
        raise ComparisonError(f"likwid-bench reported no bandwidth for {kernel}")
    return float(found[1]) / 1000, seconds


def evaluate_results(
    measured: dict[Case, BestResult], reference: dict[Case, dict[str, BestResult]]
) -> bool:
    print(f"{'':6}{'cores':>5}{'MiB':>7}{'linkmeter':>11}{'likwid':>8}{'ratio':>7}  kernel")
    targets_met = True
    reference_seconds = 0.0
    for case, best in measured.items():
        kernel, reference_best = max(reference[case].items(), key=lambda item: item[1].rate)
        ratio = best.rate / reference_best.rate
        reference_seconds += reference_best.seconds
        targets_met = targets_met and ratio >= MIN_BANDWIDTH_RATIO
        print(
            f"{case.metric:6}{case.threads:5}{case.working_set / 2**20:7.0f}{best.rate:11.1f}"
            f"{reference_best.rate:8.1f}{ratio:7.1%}  {kernel}, {reference_best.seconds:.1f} s"
            f"{'' if ratio >= MIN_BANDWIDTH_RATIO else '  MISSED'}"
        )
    measured_seconds = min(best.seconds for best in measured.values())
    time_met = measured_seconds <= MAX_TIME_RATIO * reference_seconds
    print(
        f"GB/s. linkmeter took {measured_seconds:.2f} s, and one run of each of these "
        f"kernels {reference_seconds:.1f} s: {measured_seconds / reference_seconds:.1%}"
        f"{'' if time_met else '  MISSED'}"
    )
    return targets_met and time_met


def compare_tools(linkmeter: str, likwid: str, profile: str, rounds: int) -> bool:
    kernels = find_widest_kernels(likwid)
    cases = list(run_linkmeter(linkmeter, profile)[0])
    measured = {case: BestResult() for case in cases}
    reference = {case: {name: BestResult() for name in kernels[case.metric]} for case in cases}
    for round_index in range(rounds):
        print(f"round {round_index + 1} of {rounds}", file=sys.stderr)
        for case in cases:
            # Run linkmeter once per likwid-bench run, so that both get the same number of attempts.
            for kernel, best in reference[case].items():
                rates, seconds = run_linkmeter(linkmeter, profile)
                if case not in rates:
                    raise ComparisonError("linkmeter's working set changed between runs")
                measured[case].add_run(rates[case], seconds)
                best.add_run(*run_likwid(likwid, kernel, case))
    return evaluate_results(measured, reference)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linkmeter", help="path of linkmeter")
    parser.add_argument("likwid", help="path of likwid-bench")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each kernel (default 3)")
    parser.add_argument(
        "--profile",
        choices=["quick", "standard"],
        default="standard",
        help="quick omits the single-core cases",
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return run_comparison(
        lambda: compare_tools(
            arguments.linkmeter, arguments.likwid, arguments.profile, arguments.rounds
        )
    )


if __name__ == "__main__":
    sys.exit(main())
