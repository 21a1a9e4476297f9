#!/usr/bin/env bash
# Prints the path of the tuned bundle, which it first builds unless the cache has one from this very recipe.
set -euo pipefail
recipe=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/drawbridge-build
bundle=$cache/python-$(cat "$recipe"/{fetch.sh,build.sh,pack.py} | sha256sum | cut -c1-12).zip
if [[ ! -e $bundle ]]; then
  echo "Building the interpreter; this takes about ten minutes." >&2
  "$recipe/fetch.sh" "$cache/inputs" >&2
  "$recipe/build.sh" "$cache/inputs" "$bundle" >&2
  rm -rf "$cache/inputs/build"
fi
echo "$bundle"
