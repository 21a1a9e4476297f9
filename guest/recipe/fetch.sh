#!/usr/bin/env bash
# Usage: fetch.sh FOLDER
#
# Gathers what build.sh needs, on Debian 12 or later with micromamba. The sources and wasi-libc are
# Debian 13's, from the mirror that this machine uses. apt checks their signatures.
set -euo pipefail
mkdir -p "$1"/apt/{lists/partial,cache,parts}
cd "$1"

root=()
((EUID == 0)) || root=(sudo)
compilers=(clang-19 lld-19 llvm-19 libclang-rt-19-dev libclang-rt-19-dev-wasm32 make tcl xz-utils)
if ! dpkg -s "${compilers[@]}" >/dev/null 2>&1; then
  "${root[@]}" apt-get update -qq
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${compilers[@]}" >/dev/null
fi

# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
for kind in deb deb-src; do
  echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror:?run apt-get update first} trixie main"
done >apt/sources.list
private=(-qq -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o "Dir::Etc::SourceParts=$PWD/apt/parts"
  -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt/cache" -o "APT::Sandbox::User=$(id -un)")
apt-get "${private[@]}" update
apt-get "${private[@]}" source --download-only python3.13 zlib sqlite3
apt-get "${private[@]}" download wasi-libc

[[ -x host/bin/python3 ]] || micromamba create --yes --quiet --prefix "$PWD/host" --override-channels --channel conda-forge python=3.13
