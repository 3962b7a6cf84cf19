#!/usr/bin/env bash
# Gathers in dist/cluster/ what a node needs to install skewtune. Run it with the environment
# active that you launch from. Arguments go to `pip wheel`.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p dist/cluster
rm -f dist/cluster/skewtune-*.whl
python -m pip wheel --quiet --no-deps --wheel-dir dist/cluster "$@" .
# The pins below come from this environment, so it must satisfy all of the wheel's requirements.
if ! python -m pip install --quiet --dry-run --no-index dist/cluster/skewtune-*.whl; then
  echo "bundle.sh: $(command -v python) lacks skewtune's dependencies; run: pip install '.[cluster]'" >&2
  exit 1
fi
# Every package is pinned, so that no score depends on when a node was set up. The pins are
# constraints, and install nothing by themselves. A local suffix such as +cpu is dropped, so that a
# node with a GPU gets a build that can use it; that build pins its own CUDA libraries.
python -m pip list --format freeze --exclude-editable |
  grep -viE '^(skewtune|pip|triton|(nvidia|cuda)[-_][^=]*)==' |
  cut -d+ -f1 >dist/cluster/versions.txt
cp .python-version dist/cluster/python-version.txt
cp clusters/find_python.sh clusters/install.sh clusters/submit.py dist/cluster/
