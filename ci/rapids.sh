#!/usr/bin/env bash
# Check gpuimb against the real RAPIDS wheels, in an environment of their own (about 4 GB). It needs no GPU.
#
#   ci/rapids.sh [STEP...]   any of: install signatures pins proxies; by default all
#
# RAPIDS_ENV names the environment's folder, and PYTEST_ADDOPTS can narrow or spread the tests.
set -euo pipefail
cd "$(dirname "$0")/.."
environment=${RAPIDS_ENV:-.venv-rapids}
python=$environment/bin/python
release=$(sed -n 's/^ *- cudf=//p' environment-gpu.yml)

install() {
    [[ -x $python ]] || "${PYTHON:-python3}" -m venv "$environment"
    "$python" -m pip install --quiet --editable '.[test]' xgboost \
        "cudf-cu13==$release.*" "cuml-cu13==$release.*" "dask-cudf-cu13==$release.*"
    "$python" -m pip list | grep -iE '^(cudf|cuml|cupy|dask|numba|numpy|pandas|scikit-learn|xgboost)[ -]'
}

# Every cuDF and cuML call that gpuimb makes, against the real signatures. The import makes a skip impossible.
signatures() {
    "$python" -c 'import cudf, cuml'
    "$python" -m pytest -q tests/emulation/test_rapids.py
}

# The whole suite, under the versions that RAPIDS pins.
pins() {
    "$python" -m pytest -q -m 'not browser'
}

# The CPU suite, with every pandas frame a cudf.pandas proxy. Left out:
# - Dask clusters, which cannot pickle proxies, and the manual's Dask example: Dask cannot read their text from Parquet.
# - The signature checks. They call cuDF's own `dtype`, which cannot read all of the proxies' dtypes.
# - XGBoost, which takes a proxy for a cuDF frame and asks for a GPU.
# - A test that memory is freed at once, as proxies leave cycles of references.
proxies() {
    "$python" -m pytest -p tests.without_xgboost -p cudf.pandas -q -m 'not browser and not emulated' \
        --ignore-glob '*/test_cluster.py' --ignore tests/emulation/test_rapids.py \
        -k 'not (a_cluster_gives or scaling.md or features_are_made_once)'
}

steps=("$@")
(($#)) || steps=(install signatures pins proxies)
for step in "${steps[@]}"; do
    printf '\n== %s\n' "$step"
    case $step in
        install | signatures | pins | proxies) "$step" ;;
        *) echo "There is no step '$step'." >&2 && exit 2 ;;
    esac
done
