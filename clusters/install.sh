#!/usr/bin/env bash
# Installs the bundle that this file is in (see bundle.sh) into the environment $1, which is made
# if need be. Further arguments go to `pip install`.
set -euo pipefail
bundle=$(dirname "$0")
environment=${1:?usage: install.sh ENVIRONMENT [PACKAGE...]}
shift
version=$(<"$bundle/python-version.txt")
find_python=(bash "$bundle/find_python.sh" "$version")
if [[ ! -x $environment/bin/python ]]; then
  python=$("${find_python[@]}")
  "$python" -m venv "$environment"
elif ! PYTHON=$environment/bin/python "${find_python[@]}" &>/dev/null; then
  echo "install.sh: $environment is not a Python $version environment; delete it, or name another" >&2
  exit 1
fi
install=("$environment/bin/python" -m pip install --quiet --disable-pip-version-check)
# The newest, since rsync leaves the wheels of earlier versions in place.
wheel=$(printf '%s\n' "$bundle"/skewtune-*.whl | sort -V | tail -1)
# Forced, since pip would skip changed code that has the same version number.
"${install[@]}" --force-reinstall --no-deps "$wheel"
if [[ -d $bundle/wheels ]]; then
  install+=(--no-index --find-links "$bundle/wheels")
fi
"${install[@]}" --constraint "$bundle/versions.txt" "${wheel}[cluster]" "$@"
