#!/usr/bin/env bash
# Usage: run.sh BUNDLE cpython|numpy|pandas [REGEXP]
#
# Runs a project's own tests in the sandbox, each file as one script, and prints what passes. The files are those that
# files.txt lists for the project and REGEXP matches. They come from the pinned sources that bundle.sh has fetched.
here=$(cd "$(dirname "$0")" && pwd)
source "$here/../../guest/recipe/common.sh"
bundle=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$here/suite.py" "$folder"
cd "$folder"

if [[ $2 == cpython ]]; then
  unpack python . --strip-components 2 --wildcards '*/Lib/test'
else
  tools=$(conda_tools "${build_tools[@]}")
  "$tools/uv" pip install --quiet --python "$tools/python3" --target . pytest==8.4.2 hypothesis==6.140.2
  version=$(sed -n "s/^$2==\(\S*\).*/\1/p" "$recipe/data/packages.txt")
  mkdir suites
  tar -xf "$cache/sources/$2-$version.tar.gz" -C suites --strip-components 1 --wildcards "*/$2/*tests/*" "*/$2/conftest.py"
fi

files=$(eval "ls -d $(sed -n "s/^$2 //p" "$here/files.txt" | xargs)" 2>/dev/null | grep -E "${3:-.}" || true)
cd "$here"
go run . "$bundle" "$folder" <<<"$files"
