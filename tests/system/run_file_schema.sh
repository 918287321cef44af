#!/usr/bin/env bash
# Validates new run files and the stored fixtures against the published JSON schema, and checks that
# the schema rejects invalid files.
# needs: python3-jsonschema
set -euo pipefail

bin=$1
repository=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$bin/linkmeter" run --profile quick --probe host_memory -o cpu.json >/dev/null
"$bin/linkmeter" topo -o topo.json >/dev/null
"$bin/linkmeter-sim" frontier -- run -o frontier.json >/dev/null
"$bin/linkmeter-sim" mig -- run --profile quick -o mig.json >/dev/null
"$bin/linkmeter-sim" gh200 -- soak --duration 1m -o soak.json >/dev/null
status=0
"$bin/linkmeter-sim" pcie-8 --fault corrupt:gpu1 -- run --profile quick -o failed.json >/dev/null ||
    status=$?
((status == 2))

# Use Debian's Python, for which python3-jsonschema is installed.
/usr/bin/python3 - "$repository/docs/run-file.schema.json" ./*.json "$repository"/tests/fixtures/*.json <<'PYTHON'
import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

schema = json.loads(Path(sys.argv[1]).read_text())
Draft202012Validator.check_schema(schema)
validator = Draft202012Validator(schema)
for path in sys.argv[2:]:
    validator.validate(json.loads(Path(path).read_text()))
    print("valid:", Path(path).name)

for path, valid_text, invalid_text in [
    ("topo.json", '"schema": 1', '"schema": 2'),
    ("topo.json", '"machine"', '"node"'),
    ("topo.json", '"cpus":"', '"cpus":"all'),
    ("cpu.json", '"value"', '"figure"'),
    ("cpu.json", '"measured"', '"failed"'),
    ("cpu.json", '"bytes":', '"bytes":-'),
    ("mig.json", '"kind":"pcie"', '"kind":"usb"'),
    ("mig.json", '"peak":31.5', '"peak":"31.5"'),
    ("failed.json", '"failed"', '"passed"'),
    ("soak.json", '"lowest"', '"least"'),
]:
    text = Path(path).read_text()
    assert valid_text in text, f"{path} has no {valid_text}"
    assert not validator.is_valid(json.loads(text.replace(valid_text, invalid_text, 1))), invalid_text
    print("rejected:", invalid_text)
PYTHON
