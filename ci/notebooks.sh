#!/usr/bin/env bash
# Run the notebooks, or those named, in a scratch folder. Needs the `notebooks` extra.
# With NOTEBOOK_OUTPUT set to a folder, the executed copies are kept there.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
[ $# -gt 0 ] || set -- "$root"/notebooks/*.ipynb
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for notebook in "$@"; do
    if grep -q '"output_type"' "$notebook"; then
        echo "$notebook holds outputs. Clear them before committing it." >&2
        exit 1
    fi
    copy=$scratch/$(basename "$notebook")
    cp "$notebook" "$copy"
    jupyter execute --inplace --timeout 1800 "$copy"
    if [ -n "${NOTEBOOK_OUTPUT:-}" ]; then
        mkdir -p "$NOTEBOOK_OUTPUT"
        cp "$copy" "$NOTEBOOK_OUTPUT"
    fi
done
