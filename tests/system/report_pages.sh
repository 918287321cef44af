#!/usr/bin/env bash
# Checks in Chromium that no report makes an external request or has clipped or overlapping labels,
# in wide, narrow and print layouts. A page with injected defects verifies that each is detected.
# needs: chromium fonts-liberation
set -euo pipefail

bin=$1
checker_script=$PWD/tests/system/report_pages.js
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"

# expect_exit_code STATUS NODE ...: runs linkmeter on a simulated node and checks its exit code.
expect_exit_code() {
    local status=0
    "$bin/linkmeter-sim" "${@:2}" >/dev/null 2>log || status=$?
    ((status == $1)) || { cat log && echo "exit $status from: ${*:2}" && false; }
}

expect_exit_code 0 summit -- run -o summit.html -o summit.json
expect_exit_code 0 dgx2 -- run --profile quick -o dgx2.html
expect_exit_code 0 frontier -- run --profile quick -o frontier.html
expect_exit_code 0 gh200 -- run --probe host_memory -o cpu.html
expect_exit_code 0 gh200 -- soak --duration 30s -o soak.html
for seed in 1 2; do
    expect_exit_code 0 dgx-h100 --seed $seed -- check --history history
done
expect_exit_code 2 dgx-h100 --fault pcie-width:gpu3:8 -- check --history history -o faulty.html
mkdir fleet
for seed in 1 2 3 4 5 6; do
    expect_exit_code 0 gh200 --seed $seed -- check -o run.json
    # Add network results to every other node, in the format that `cluster` saves.
    messages=
    for other in 1 2 3 4 5 6; do
        ((other != seed)) || continue
        messages+="{\"probe\":\"network\",\"src\":\"node$seed\",\"dst\":\"node$other\","
        messages+='"method":"mpi","memory":"pageable","pattern":"single","metric":"copy",'
        messages+='"bytes":4194304,"status":"measured","verified":true,"value":24,"unit":"GB/s"},'
    done
    sed -E "s|(\"host\": )\"[^\"]*\"|\1\"node$seed\"|; s|\"results\": \[|&$messages|" \
        run.json >fleet/$seed.json
done
expect_exit_code 0 gh200 -- fleet fleet -o fleet.html
grep -q "Network matrix" fleet.html
expect_exit_code 0 summit -- compare summit.json @summit @blue-waters -o compare.html
name='<img src=outside.png><script>alert(1)</script> WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW'
sed -E "s|\"(host\|name\|model)\": ?\"[^\"]*\"|\"\1\":\"$name\"|" summit.json >special.json
expect_exit_code 0 summit -- report special.json -o special.html
expect_exit_code 0 summit -- compare special.json summit.json -o special2.html

# The external references are local file names, so that a failure cannot reach the network.
defects='<img src="outside.png"><p style="background:url(outside.jpg)"><a href="outside.html">a</a></p>'
defects+='<svg width="99" height="60"><text x="5" y="20">over</text><text x="9" y="22">lap</text>'
defects+='<text x="90" y="50">edge</text></svg><p style="min-width:900px">broad</p>'
defects+='<p style="width:9px;white-space:nowrap">tight</p>'
sed "s|<main>|&$defects|" cpu.html >injected.html

# Inject a policy that blocks every request, and a listener that records the blocked URLs.
listener='<script>blocked=[];addEventListener("securitypolicyviolation",e=>blocked.push(e.blockedURI))'
listener+="</script><meta http-equiv=\"Content-Security-Policy\""
listener+=" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
pages=(*.html)
sed -i "s|<head>|&$listener|" "${pages[@]}"
{
    echo "<!DOCTYPE html><meta charset=utf-8><script src='$checker_script'></script>"
    printf '<iframe src="%s" width=1280></iframe>\n' "${pages[@]}"
} >index.html

# Chromium's sandbox does not work as root, as in a container.
timeout 300 chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile --no-first-run \
    --disable-background-networking --disable-component-update --hide-scrollbars \
    --host-resolver-rules='MAP * ~NOTFOUND' --allow-file-access-from-files \
    --virtual-time-budget=5000 --dump-dom "file://$work_directory/index.html" >found 2>log ||
    { cat log && false; }

for page in "${pages[@]}"; do
    grep -x "checked $page" found
done
for defect in 'external request' 'external link: outside.html' 'wide: overlapping labels: over / lap' \
    'wide: clipped label: edge' 'wide: clipped text: tight' 'narrow: wider' 'printed: wider'; do
    grep -q "^injected.html: $defect" found || { echo "did not detect the injected defect: $defect" && false; }
done
if grep -v '^injected' found | grep -E '^[a-z0-9]+\.html: '; then
    exit 1
fi
