#!/usr/bin/env bash
# Prints the path of a Python interpreter of version $1, such as 3.14, or else how to install one.
# If $PYTHON is set, it is the only candidate.
set -uo pipefail
version=${1:?usage: find_python.sh MAJOR.MINOR}

list_candidates() {
  if [[ -n ${PYTHON:-} ]]; then
    echo "$PYTHON"
    return
  fi
  type -ap "python$version" python3 python
  printf '%s\n' "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python
  uv python find --system "$version" 2>/dev/null
}

# Each candidate is executed, since a pyenv shim exists even for a version that it cannot run.
# A free-threaded build (abiflags "t") does not match, since Ray has no wheel for it.
probe='import os, sys
if "%d.%d" % sys.version_info[:2] + sys.abiflags == sys.argv[1]:
    print(os.path.realpath(sys.executable))'
while IFS= read -r candidate; do
  if path=$("$candidate" -c "$probe" "$version" 2>/dev/null </dev/null) && [[ -n $path ]]; then
    echo "$path"
    exit 0
  fi
done < <(list_candidates)

if [[ -n ${PYTHON:-} ]]; then
  echo "PYTHON=$PYTHON is not Python $version: set it to a Python $version interpreter, or unset it" >&2
else
  echo "skewtune needs Python $version, and none was found: run \`uv python install $version\`, or install it from https://www.python.org/downloads/" >&2
fi
exit 1
