# What the recipe's scripts share. It needs Debian 12 or later, with micromamba.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
recipe=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/drawbridge-build
jobs=$(nproc)
llvm=/usr/lib/llvm-22/bin
build_tools=(python=3.13 uv binaryen cmake ninja pkg-config) # from conda-forge

# digest FILE... prints a short hash of some of the recipe's files.
digest() { (cd "$recipe" && cat "$@" | sha256sum | cut -c1-12); }

install_compilers() {
  local root=() packages=(clang-22 lld-22 llvm-22 libclang-rt-22-dev{,-wasm32,-wasm64} curl make tcl xz-utils)
  ((EUID == 0)) || root=(sudo)
  if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    "${root[@]}" apt-get update -qq
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
  fi
}

# conda_tools PACKAGE... prints the folder of some programs from conda-forge, which it first installs if need be.
conda_tools() {
  local prefix
  prefix=$cache/tools-$(echo "$*" | sha256sum | cut -c1-12)
  if [[ ! -e $prefix/.complete ]]; then
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return
    touch "$prefix/.complete"
  fi
  echo "$prefix/bin"
}

# download SHA256 FILE URL... keeps a file in the cache, from the first address that has it.
download() {
  local sum=$1 file=$cache/sources/$2 url
  mkdir -p "$cache/sources"
  for url in "${@:3}"; do
    [[ -e $file ]] && break
    if curl --silent --fail --location --retry 2 --output "$file.part" "$url"; then
      echo "$sum  $file.part" | sha256sum --check --quiet
      mv "$file.part" "$file"
    fi
  done
  [[ -e $file ]] || { echo "$2 cannot be fetched; put it in $cache/sources, or pin a newer one" >&2 && return 1; }
  echo "$sum  $file" | sha256sum --check --quiet
}

# unpack NAME FOLDER [TAR'S OPTIONS...] unpacks one of the pinned tarballs, from this machine's mirror of Debian.
unpack() {
  local sum path upstream mirror
  read -r _ sum path upstream < <(grep -h "^$1 " "$recipe"/{,data/}sources.txt)
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  download "$sum" "${path##*/}" "${mirror:?run apt-get update first}pool/main/$path" ${upstream:+"$upstream"}
  mkdir -p "$2"
  tar -xf "$cache/sources/${path##*/}" -C "$2" --strip-components 1 "${@:3}"
}
