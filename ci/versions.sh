#!/usr/bin/env bash
# Run the tests on the oldest Python with the lowest versions that pyproject.toml declares, and on Python 3.13 with the
# newest. Needs uv. Arguments: "lowest" or "newest" to run only one; the rest go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

check() {
  echo "== Python $1, $2"
  uv venv -q --python "$1" "$scratch/$2"
  uv pip install -q --python "$scratch/$2" --resolution "$2" -e ".[test]"
  # imbalanced-learn, which only the tests need, may hold scikit-learn back.
  [ "$2" != highest ] || uv pip install -q --python "$scratch/$2" --upgrade-package scikit-learn scikit-learn
  "$scratch/$2/bin/python" -m pytest -q -n auto --dist loadfile "${@:3}"
}

[ "${1:-}" = newest ] || check 3.11 lowest-direct "${@:2}"
[ "${1:-}" = lowest ] || check 3.13 highest "${@:2}"
