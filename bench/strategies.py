#!/usr/bin/env python3
"""Validates the data transfer strategy advice against independent measurements.

One standard run produces the advice. Further runs time all six strategies at other sizes and reuse
counts, and the median of each is used. Exits 1 if an advised strategy is more than 10% slower than
the fastest, and 2 if the comparison fails.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from typing import Any

from benchmark_support import ComparisonError, run_comparison, run_timed

MAX_SLOWDOWN = 1.10

# Buffers (new or kept), reuse, bytes.
Point = tuple[str, int, int]


def get_advice(linkmeter: str, reuse: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as directory:
        run_timed([linkmeter, "run", "--gpu", "gpu0", "-o", f"{directory}/run.json"])
        advise = [
            linkmeter, "advise", f"{directory}/run.json", "--reuse", reuse, "--format", "json"
        ]
        size_ranges: list[dict[str, Any]] = json.loads(run_timed(advise)[0])["strategies"]
    if not size_ranges:
        raise ComparisonError("linkmeter reported no strategy advice")
    return size_ranges


def format_strategy(strategy: str, setting: str | None) -> str:
    return f"{strategy} {setting}" if setting else strategy


def get_advised_strategy(size_ranges: list[dict[str, Any]], point: Point) -> str:
    buffers, reuse, size = point
    matching = [s for s in size_ranges if (s["buffers"], s["reuse"]) == (buffers, reuse)]
    last = [size_range for size_range in matching if size_range["from_bytes"] <= size][-1]
    return format_strategy(last["strategy"], last["setting"])


def measure_strategies(
    linkmeter: str, sizes: str, reuse: str, runs: int
) -> dict[Point, dict[str, float]]:
    times: dict[Point, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    options = ["--profile", "quick", "--probe", "unified_memory", "--gpu", "gpu0"]
    for _ in range(runs):
        command = [linkmeter, *options, "--size", sizes, "--reuse", reuse, "--format", "json"]
        for result in json.loads(run_timed(command)[0])["results"]:
            if result["metric"] == "total_time" and result["status"] == "measured":
                point = (result["pattern"].split("_")[0], result["reuse"], result["bytes"])
                strategy = format_strategy(result["variant"], result.get("setting"))
                times[point][strategy].append(result["value"])
    return {
        point: {strategy: statistics.median(values) for strategy, values in strategy_times.items()}
        for point, strategy_times in times.items()
    }


def compare_with_advice(linkmeter: str, sizes: str, reuse: str, runs: int) -> bool:
    size_ranges = get_advice(linkmeter, reuse)
    print(f"{'buffers':8}{'reads':>6}{'KiB':>9}  {'advised':12}{'fastest':12}{'ratio':>6}")
    ratios = []
    for point, times in sorted(measure_strategies(linkmeter, sizes, reuse, runs).items()):
        choice = get_advised_strategy(size_ranges, point)
        fastest = min(times, key=times.__getitem__)
        ratios.append(times[choice] / times[fastest])
        print(
            f"{point[0]:8}{point[1]:6}{point[2] // 1024:9}  {choice:12}{fastest:12}"
            f"{ratios[-1]:6.2f}{'  MISSED' if ratios[-1] > MAX_SLOWDOWN else ''}"
        )
    passed_count = sum(ratio <= MAX_SLOWDOWN for ratio in ratios)
    print(f"{passed_count} of {len(ratios)} within 10%; the worst ratio is {max(ratios):.2f}")
    return passed_count == len(ratios)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linkmeter", help="path of linkmeter")
    parser.add_argument("--sizes", default="12KiB,44KiB,100KiB,200KiB,700KiB,5MiB,24MiB,100MiB")
    parser.add_argument("--reuse", default="3,7,40")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    return run_comparison(
        lambda: compare_with_advice(
            arguments.linkmeter, arguments.sizes, arguments.reuse, arguments.runs
        )
    )


if __name__ == "__main__":
    sys.exit(main())
