"""Process timing and exit codes shared by the benchmark scripts."""

import json
import subprocess
import sys
import time
from collections.abc import Callable


class ComparisonError(Exception):
    """A tool failed or reported no measurement."""


def run_timed(command: list[str]) -> tuple[str, float]:
    """Returns the command's stdout and its wall-clock time in seconds."""
    start_time = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start_time
    if process.returncode != 0:
        raise ComparisonError(
            f"{' '.join(command)} exited {process.returncode}: {process.stderr.strip()}"
        )
    return process.stdout, seconds


def run_comparison(compare_results: Callable[[], bool]) -> int:
    """Returns 0 if all targets are met, 1 if one is missed, and 2 if the comparison failed."""
    try:
        return 0 if compare_results() else 1
    except (ComparisonError, OSError, json.JSONDecodeError) as error:
        print(f"cannot compare: {error}", file=sys.stderr)
        return 2
