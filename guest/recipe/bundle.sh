#!/usr/bin/env bash
# Usage: bundle.sh [data]
#
# Prints the path of the plain bundle or the data bundle. It first builds that, unless the cache has one from this very
# recipe.
source "$(dirname "$0")/common.sh"
kind=${1:-plain}
files=(sources.txt common.sh profile.sh libc.sh cpython.sh build.sh pack.py)
case $kind in
plain) minutes=ten ;;
data) minutes=twenty && mapfile -t -O ${#files[@]} files < <(cd "$recipe" && find data -maxdepth 1 -type f | LC_ALL=C sort) ;;
*) echo "usage: bundle.sh [data]" >&2 && exit 2 ;;
esac

bundle=$cache/python-$kind-$(digest "${files[@]}").zip
if [[ ! -e $bundle ]]; then
  echo "Building the $kind bundle; this takes about $minutes minutes." >&2
  "$recipe/build.sh" "$kind" "$bundle" >&2
fi
echo "$bundle"
