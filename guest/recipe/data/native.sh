#!/usr/bin/env bash
# Prints the path of a native Python that has the data bundle's packages, in the same versions. The build runs its tools
# on it, and tests compare the sandbox with it.
source "$(dirname "$0")/../common.sh"
tools=$(conda_tools "${build_tools[@]}")
venv=$cache/native-$(digest data/native.sh data/packages.txt)
if [[ ! -e $venv/.complete ]]; then
  "$tools/uv" venv --quiet --clear --python "$tools/python3" "$venv"
  "$tools/uv" pip install --quiet --python "$venv" --only-binary :all: -r "$recipe/data/packages.txt" \
    cython==3.3.2 meson==1.13.1 meson-python==0.22.1 pybind11==3.1.0 cppy==1.3.1 setuptools-scm==9.2.2 versioneer==0.30
  touch "$venv/.complete"
fi
echo "$venv/bin/python3"
