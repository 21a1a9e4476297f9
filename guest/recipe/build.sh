#!/usr/bin/env bash
# Usage: build.sh plain|data BUNDLE
#
# Builds a CPython for WASI from the pinned sources, and packs it as the file BUNDLE. A build that fails leaves its folder.
source "$(dirname "$0")/common.sh"
kind=$1
bundle=$(realpath -m "$2")
install_compilers
tools=$(conda_tools "${build_tools[@]}")
export PATH=$tools:$PATH

work=$cache/work-$kind
rm -rf "$work"
mkdir -p "$work"
cd "$work"
exec 3>&2 >log 2>&1
trap 'tail -n 30 "$work/log" >&3' ERR

profile=$cache/profile-$(digest sources.txt profile.sh).profdata
[[ -e $profile ]] || "$recipe/profile.sh" "$profile"

if [[ $kind == plain ]]; then
  "$recipe/libc.sh" wasm32
  "$recipe/cpython.sh" wasm32 "$profile"
else
  native=$("$recipe/data/native.sh")
  "$recipe/libc.sh" wasm64
  "$recipe/data/libcxx.sh"
  EXTRA_CFLAGS="-include $recipe/data/trampoline.h" "$recipe/cpython.sh" wasm64 "$profile"
  PATH=$(dirname "$native"):$PATH "$recipe/data/packages.sh"
  "$recipe/data/link.sh"
fi
python3.13 "$recipe/pack.py" "$kind" "$bundle"
rm -rf "$work"
