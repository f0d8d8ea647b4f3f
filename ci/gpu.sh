#!/usr/bin/env bash
# On a machine with a GPU: the contract suite on the device, the benchmark, and compute-sanitizer.
# It installs nothing, and its steps' time limits add up to less than 8 minutes.
#
#   ci/gpu.sh              with the python3 on the PATH, or $PYTHON
#   ci/gpu.sh --emulated   rehearse the same steps with no GPU
set -uo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
export PYTHONPATH=$PWD
export NUMBA_CACHE_DIR=${NUMBA_CACHE_DIR:-$(mktemp -d)} # The host may lack platformdirs.
unset CI # What this host lacks is skipped, with the reason.

if [[ ${1:-} == --emulated ]]; then
    marker=emulated
else
    marker=gpu
    export GPUIMB_TEST_GPU=1
    "$python" -c 'from gpuimb.backends import select_backend; select_backend("gpu")' || exit
fi

summary=() status=0
step() {
    local name=$1 limit=$2 start=$SECONDS outcome=passed
    shift 2
    printf '\n== %s\n' "$name"
    timeout --kill-after=3 "$limit" "$@" || case $? in
        124 | 137) outcome="FAILED: stopped at its limit" status=1 ;;
        *) outcome=FAILED status=1 ;;
    esac
    summary+=("$name: $outcome ($((SECONDS - start)) s)")
}

# Most of the time goes to CuPy's first compilation of each small kernel, which several processes share.
workers=()
"$python" -c 'import xdist' 2>/dev/null && workers=(-n logical --maxprocesses 8)
suites=(tests/{backends,emulation,tables,neighbors,sampling,evaluation,modelling})
if why=$("$python" -c 'from gpuimb import compare' 2>&1); then
    suites+=(tests/{classifier,comparison})
else
    summary+=("classifier and comparison: skipped (${why##*$'\n'})")
fi
step tests 210 "$python" -m pytest -q "${suites[@]}" -m $marker -p no:cacheprovider "${workers[@]}"

step benchmark 170 "$python" -m benchmarks.gpu "$@"

for tool in memcheck racecheck; do
    if [[ $marker == gpu ]] && command -v compute-sanitizer >/dev/null; then
        step "$tool" 35 compute-sanitizer --tool $tool --error-exitcode 1 \
            "$python" -m pytest -q tests/backends/cuda/test_checks.py -m gpu -p no:cacheprovider
    else
        summary+=("$tool: skipped, as it needs compute-sanitizer and a GPU")
    fi
done

printf '\n== Summary\n'
printf '%s\n' "${summary[@]}"
exit $status
