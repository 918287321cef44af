#!/usr/bin/env python3
"""Compares linkmeter's run time and results on one GPU with nvbandwidth and BabelStream.

The tools run alternately, so that background load affects them equally. Times are wall-clock
times of the process, and each value is the median over the runs. Exits 1 if a target is missed,
and 2 if the comparison fails.
"""

import argparse
import json
import os
import re
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from benchmark_support import ComparisonError, run_comparison, run_timed

MIN_SPEEDUP = 20.0
MAX_RELATIVE_RANGE = 0.01


@dataclass(frozen=True)
class Case:
    """A linkmeter case and the allowed range of its ratio to the reference tool's value."""

    probe: str
    method: str
    pattern: str = "single"
    metric: str = "copy"
    is_h2d: bool = True
    min_ratio: float = 0.98
    max_ratio: float = float("inf")

    def matches_result(self, result: dict[str, Any]) -> bool:
        fields = ("probe", "method", "pattern", "metric")
        same = all(result[field] == getattr(self, field) for field in fields)
        return same and result["dst"].startswith("gpu") == self.is_h2d


def build_link_cases() -> dict[str, Case]:
    cases = {}
    for method, suffix in (("copy_engine", "ce"), ("kernel", "sm")):
        for infix, pattern, min_ratio in (("", "single", 0.98), ("_bidirectional", "duplex", 0.95)):
            for direction, is_h2d in (("host_to_device", True), ("device_to_host", False)):
                case = Case("host_device", method, pattern, is_h2d=is_h2d, min_ratio=min_ratio)
                cases[f"{direction}{infix}_memcpy_{suffix}"] = case
    return cases


# With one GPU, nvbandwidth's other tests repeat these or are waived.
NVBANDWIDTH = build_link_cases() | {
    "host_device_latency_sm": Case(
        "host_device", "kernel", metric="memory_latency", min_ratio=0.95, max_ratio=1.05
    ),
    "device_local_copy": Case("gpu", "copy_engine"),
}
BABELSTREAM = {
    "Copy": Case("gpu", "kernel", min_ratio=1.0),
    "Dot": Case("gpu", "kernel", metric="read", min_ratio=1.0),
}

Series = dict[str, list[float]]


def run_linkmeter(path: str, series: Series) -> dict[str, Any]:
    output, seconds = run_timed([path, "run", "--profile", "quick", "--format", "json"])
    run: dict[str, Any] = json.loads(output)
    series["seconds"].append(seconds)
    for name, case in (NVBANDWIDTH | BABELSTREAM).items():
        found = [result for result in run["results"] if case.matches_result(result)]
        if len(found) != 1 or found[0]["status"] != "measured" or not found[0]["verified"]:
            raise ComparisonError(f"linkmeter did not report exactly one verified value for {name}")
        series[name].append(found[0]["value"])
    return run


def run_nvbandwidth(path: str, options: list[str], series: Series) -> None:
    output, seconds = run_timed([path, *options, "-t", *NVBANDWIDTH])
    series["seconds"].append(seconds)
    sums = dict(re.findall(r"^SUM (\S+) ([0-9.]+)", output, re.MULTILINE))
    for name in NVBANDWIDTH:
        if name not in sums:
            raise ComparisonError(f"nvbandwidth reported no value for {name}")
        # nvbandwidth counts a local copy's bytes once; linkmeter counts bytes read plus written.
        series[name].append(float(sums[name]) * (2 if name == "device_local_copy" else 1))


def run_babelstream(path: str, working_set: int, series: Series) -> None:
    """Keeps the better result of BabelStream's default size and linkmeter's working set."""
    best: dict[str, float] = defaultdict(float)
    sizes: list[list[str]] = [[], ["--arraysize", str(working_set // 16), "--numtimes", "20"]]
    for options in sizes:
        rows = [line.split(",") for line in run_timed([path, "--csv", *options])[0].splitlines()]
        for row in rows:
            if row[0] in BABELSTREAM:
                best[row[0]] = max(best[row[0]], float(row[4]) / 1000)
    if set(best) != set(BABELSTREAM):
        raise ComparisonError("BabelStream did not report both Copy and Dot")
    for name, rate in best.items():
        series[name].append(rate)


def build_equivalent_options(run: dict[str, Any]) -> list[str]:
    """Returns nvbandwidth options for linkmeter's size and sample count, one copy per sample."""
    rates = [r for r in run["results"] if r["probe"] == "host_device" and r["metric"] == "copy"]
    samples = statistics.median_low(result["samples"] for result in rates)
    return ["-b", str(rates[0]["bytes"] >> 20), "-i", str(samples), "--loopCount", "1"]


def compute_relative_range(values: list[float]) -> float:
    return (max(values) - min(values)) / statistics.median(values)


def get_theoretical_peak(run: dict[str, Any], case: Case) -> float:
    gpu = next(gpu for gpu in run["machine"]["gpus"] if gpu["state"] == "measurable")
    if case.metric == "memory_latency":
        return float("inf")
    if case.probe == "gpu":
        return float(gpu["sheet"]["memory_peak"] or "inf")
    links = [link for link in run["machine"]["links"] if gpu["id"] in (link["a"], link["b"])]
    to_host = [link for link in links if not link["a"].startswith(("gpu", "nvswitch"))]
    return max((link["peak"] or float("inf") for link in to_host), default=float("inf"))


def evaluate_results(run: dict[str, Any], measured: Series, reference: Series) -> bool:
    print(f"{'':39}{'linkmeter':>10}{'range':>7}{'other':>9}{'range':>7}{'ratio':>7}")
    targets_met = True
    for name, case in (NVBANDWIDTH | BABELSTREAM).items():
        value = statistics.median(measured[name])
        reference_value = statistics.median(reference[name])
        misses = [] if case.min_ratio <= value / reference_value <= case.max_ratio else ["MISSED"]
        one_way = name in NVBANDWIDTH and case.pattern == "single" and case.metric == "copy"
        measured_range = compute_relative_range(measured[name])
        reference_range = compute_relative_range(reference[name])
        if one_way and measured_range > max(MAX_RELATIVE_RANGE, reference_range):
            misses.append("UNSTABLE")
        if max(measured[name]) > get_theoretical_peak(run, case):
            misses.append("ABOVE THEORETICAL PEAK")
        targets_met = targets_met and not misses
        print(
            f"{name:39}{value:10.1f}{measured_range:7.1%}{reference_value:9.1f}"
            f"{reference_range:7.1%}{value / reference_value:7.3f}  {' '.join(misses)}"
        )
    return targets_met


def evaluate_times(
    measured: list[float], defaults: list[float], equivalent: list[float], options: str
) -> bool:
    value = statistics.median(measured)
    print(f"linkmeter: {value:.3f} s ({min(measured):.3f} to {max(measured):.3f})")
    for label, times in (("at its defaults", defaults), (f"with {options}", equivalent)):
        reference_value = statistics.median(times)
        spread = f"{min(times):.2f} to {max(times):.2f}"
        print(f"nvbandwidth {label}: {reference_value:.2f} s ({spread}), "
            f"{reference_value / value:.1f} times as long")
    return statistics.median(defaults) / value >= MIN_SPEEDUP


def compare_tools(linkmeter: str, nvbandwidth: str, babelstream: str, runs: int) -> bool:
    # Warm-up run: loads the driver's libraries into the page cache for all tools.
    run = run_linkmeter(linkmeter, defaultdict(list))
    options = build_equivalent_options(run)
    working_set = next(r["bytes"] for r in run["results"] if BABELSTREAM["Dot"].matches_result(r))
    measured: Series = defaultdict(list)
    reference: Series = defaultdict(list)
    equivalent: Series = defaultdict(list)
    for run_index in range(runs):
        print(f"run {run_index + 1} of {runs}", file=sys.stderr)
        run_linkmeter(linkmeter, measured)
        run_nvbandwidth(nvbandwidth, [], reference)
        run_nvbandwidth(nvbandwidth, options, equivalent)
        if run_index < 3:
            run_babelstream(babelstream, working_set, reference)
    print(next(gpu["name"] for gpu in run["machine"]["gpus"] if gpu["state"] == "measurable"))
    results_met = evaluate_results(run, measured, reference)
    time_met = evaluate_times(
        measured["seconds"], reference["seconds"], equivalent["seconds"], " ".join(options)
    )
    return results_met and time_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linkmeter", help="path of linkmeter")
    parser.add_argument("nvbandwidth", help="path of nvbandwidth")
    parser.add_argument("babelstream", help="path of BabelStream's CUDA build")
    parser.add_argument("--runs", type=int, default=10, help="of each tool (default 10)")
    arguments = parser.parse_args()
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    programs = arguments.linkmeter, arguments.nvbandwidth, arguments.babelstream
    return run_comparison(lambda: compare_tools(*programs, arguments.runs))


if __name__ == "__main__":
    sys.exit(main())
