#!/usr/bin/env python3
"""Records the outputs of a build on seeded simulated nodes, and compares two recordings.

    golden.py record BIN_DIRECTORY OUTPUT_DIRECTORY [SCENARIO_REGEX]
    golden.py compare EXPECTED_DIRECTORY ACTUAL_DIRECTORY [--ignore-wording]
"""

import argparse
import collections
import concurrent.futures
import csv
import difflib
import io
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys

from scenarios import make_scenarios

TESTS_DIRECTORY = pathlib.Path(__file__).resolve().parent.parent

# Wall-clock times and paths differ between two recordings of one build.
VOLATILE_PATTERNS = [(re.compile(pattern, re.MULTILINE), text) for pattern, text in (
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?", "TIME"),
    (r'^( *"(?:measuring_)?seconds": )[\d.e-]+', r"\g<1>0"),
    (r"^(linkmeter_run_(timestamp|duration)_seconds) .*", r"\1"),
    # The simulator's start-up time depends on how its threads interleave.
    (r"[\d.]+ s of simulated time", "simulated time"),
    (r' time="[\d.e-]+"', ""),
    (r"\btime=[\d.]+s", "time"),
    (re.escape(str(TESTS_DIRECTORY)), "TESTS"),
)]

NUMBER = re.compile(r"(?<![\w.])\d[\d,]*(?:\.\d+)?|\b(?:gpu|numa|nic|cpu|switch|node)\d+")


def record_scenario(commands, directory, bin_directory):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    environment = dict(os.environ, PATH=f"{bin_directory}:{os.environ['PATH']}",
                       FIXTURES=TESTS_DIRECTORY / "fixtures", SEEDS=TESTS_DIRECTORY / "fuzz/seeds")
    exit_codes = ""
    for index, command in enumerate(commands):
        process = subprocess.run(command, shell=True, cwd=directory, env=environment, check=False,
                                 capture_output=True, stdin=subprocess.DEVNULL)
        (directory / f"stdout-{index}").write_bytes(process.stdout)
        (directory / f"stderr-{index}").write_bytes(process.stderr)
        exit_codes += f"{process.returncode} {command}\n"
    (directory / "exit-codes").write_text(exit_codes)


def record_outputs(arguments):
    bin_directory = arguments.bin_directory.resolve()
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        futures = [pool.submit(record_scenario, commands, arguments.output / name, bin_directory)
                   for name, commands in make_scenarios().items()
                   if re.search(arguments.scenario_regex, name)]
    for future in futures:
        future.result()
    return 0


def mask_messages(value):
    """Replaces each string that contains a space. Ids, codes and enum values contain none."""
    if isinstance(value, dict):
        return {key: mask_messages(item) for key, item in value.items() if key != "reason_code"}
    if isinstance(value, list):
        return [mask_messages(item) for item in value]
    return "TEXT" if isinstance(value, str) and " " in value else value


def remove_wording(path, text):
    """Machine-readable formats lose their messages; the others keep only numbers and ids."""
    if text.startswith("{"):
        try:
            return json.dumps(mask_messages(json.loads(text)), indent=0)
        except json.JSONDecodeError:
            return text
    if path.suffix == ".csv":
        return "\n".join(str(mask_messages(row)) for row in csv.DictReader(io.StringIO(text)))
    if path.suffix in (".prom", ".bad", ".critical") or path.name == "exit-codes":
        return re.sub(r"# HELP .*", "", text)
    # Markup holds coordinates, which depend on the length of labels.
    return "\n".join(sorted({token.rstrip(",") for token in
                             NUMBER.findall(re.sub(r"<[^>]*>", " ", text))}))


def read_output(path, ignore_wording):
    if not path.exists():
        return "missing file"
    text = path.read_text()
    for pattern, replacement in VOLATILE_PATTERNS:
        text = pattern.sub(replacement, text)
    if ignore_wording:
        return remove_wording(path, text)
    return re.sub(r',"reason_code":"\w+"', "", text)


def compare_outputs(arguments):
    """Compares the scenarios that `actual` holds, and prints the start of each difference."""
    counts = collections.Counter()
    for scenario in sorted(arguments.actual.iterdir()):
        directories = (arguments.expected / scenario.name, scenario)
        for name in sorted({path.relative_to(directory) for directory in directories
                            for path in directory.rglob("*") if path.is_file()}):
            expected, actual = (read_output(directory / name, arguments.ignore_wording)
                                for directory in directories)
            counts[expected == actual] += 1
            if expected != actual:
                print(f"{scenario.name}/{name}")
                lines = difflib.unified_diff(expected.split("\n"), actual.split("\n"), n=0)
                for line in [line for line in lines if not line.startswith("@@")][2:10]:
                    print("   ", line[:300])
    print(f"{counts[True]} outputs match, {counts[False]} differ")
    return int(counts[False] > 0 or counts[True] == 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    record = commands.add_parser("record")
    record.add_argument("bin_directory", type=pathlib.Path)
    record.add_argument("output", type=pathlib.Path)
    record.add_argument("scenario_regex", nargs="?", default="")
    record.set_defaults(action=record_outputs)
    compare = commands.add_parser("compare")
    compare.add_argument("expected", type=pathlib.Path)
    compare.add_argument("actual", type=pathlib.Path)
    compare.add_argument("--ignore-wording", action="store_true")
    compare.set_defaults(action=compare_outputs)
    arguments = parser.parse_args()
    return arguments.action(arguments)


if __name__ == "__main__":
    sys.exit(main())
