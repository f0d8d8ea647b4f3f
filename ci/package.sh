#!/usr/bin/env bash
# Install a built wheel, and then the committed source by its git URL, each in a clean environment outside the
# checkout, and run the demo from there.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv builder
builder/bin/python -m pip wheel -q --no-deps --wheel-dir dist "$root"
wheel=$(echo "$scratch"/dist/gpuimb-*.whl)
# The CUDA source, the templates and the type marker are not Python, and the demo does not need them all.
absent=$(comm -23 <(git -C "$root" ls-files gpuimb | sort) <(
  builder/bin/python -c "import sys, zipfile; print(*zipfile.ZipFile(sys.argv[1]).namelist(), sep='\n')" "$wheel" | sort
))
[ -z "$absent" ] || { echo "The wheel lacks: $absent"; exit 1; }

for source in "$wheel" "git+file://$root"; do
  echo "== $source"
  rm -rf user out
  python3 -m venv user
  user/bin/python -m pip install -q "$source"
  user/bin/gpuimb demo --out out
  test -s out/report.html
done
