#!/usr/bin/env bash
# Usage: packages.sh [STEP...]
#
# Builds the data bundle's packages into the folder site, on the folders sysroot and python. Each extension module is left
# there as an object file. native.sh's Python must be first on the PATH.
source "$(dirname "$0")/../common.sh"
export WORK=$PWD
cc=("$recipe/data/compiler" clang)
cxx=("$recipe/data/compiler" clang++)
includes=("-I$WORK/python" "-I$WORK/python/Include")

fetch() {
  local name sum url
  mkdir -p site sources
  uv pip compile --quiet --no-deps --python python3 "$recipe/data/packages.txt" -o pylock.toml
  python3 "$recipe/data/locate.py" "$recipe/data/packages.txt" pylock.toml >located
  while read -r name sum url; do
    download "$sum" "${url##*/}" "$url"
    if [[ $url == *.whl ]]; then
      python3 -m zipfile -e "$cache/sources/${url##*/}" site
    else
      mkdir -p "sources/$name"
      tar -xf "$cache/sources/${url##*/}" -C "sources/$name" --strip-components 1
    fi
  done <located

  cat >cross.ini <<INI
[binaries]
c = ['${cc[0]}', 'clang']
cpp = ['${cxx[0]}', 'clang++']
ar = '$llvm/llvm-ar'
pkg-config = 'pkg-config'
pybind11-config = 'pybind11-config'
python = '$(command -v python3)'
[properties]
needs_exe_wrapper = true
longdouble_format = 'IEEE_QUAD_LE'
pkg_config_libdir = '$WORK/lib'
[host_machine]
system = 'wasi'
cpu_family = 'wasm32'
cpu = 'wasm64'
endian = 'little'
INI
}

# with_meson PACKAGE OPTIONS... builds a package by its own files. numpy has a Meson of its own.
with_meson() (
  cd "sources/$1"
  meson=(meson)
  [[ $1 != numpy ]] || meson=(python3 vendored-meson/meson/meson.py)
  "${meson[@]}" setup "$WORK/build/$1" --cross-file "$WORK/cross.ini" --buildtype release --wrap-mode nodownload \
    -Db_ndebug=true -Db_lto=false -Dpython.{platlib,purelib}dir="$WORK/site" -Dpython.bytecompile=-1 "${@:2}"
  "${meson[@]}" install -C "$WORK/build/$1" --quiet
)

# objects NAME COMPILER... -- FILES... compiles some files into the folder objects/NAME.
objects() (
  local command=()
  mkdir -p "objects/$1" && cd "objects/$1" && shift
  while [[ $1 != -- ]]; do command+=("$1") && shift; done
  printf '%s\0' "${@:2}" | xargs -0 -n 4 -P "$jobs" "${command[@]}" -DNDEBUG -c
)

# describe NAME VERSION FOLDER makes a library of its objects, and tells pkg-config where its headers are.
describe() {
  "$llvm/llvm-ar" rcs "lib/lib$1.a" "objects/$1"/*.o
  printf 'Name: %s\nDescription:\nVersion: %s\nCflags: -I%s\n' "$1" "$2" "$WORK/$3" >"lib/$1.pc"
}

numpy() {
  # This message formats two longs as ints, which gives the right numbers only where every argument takes 64 bits.
  sed -i '/"size %d and the array at index %d has size %d"/s/size %d/size %zd/g' sources/numpy/numpy/_core/src/multiarray/multiarraymodule.c
  with_meson numpy -Dblas=none -Dlapack=none -Dallow-noblas=true -Ddisable-{optimization,highway,threading,svml,intel-sort}=true
}

pandas() { with_meson pandas; }

matplotlib() {
  local parts=(
    base/ft{base,system,init,debug,bbox,bitmap,glyph,mm,type1} {autofit/autofit,cff/cff,sfnt/sfnt,smooth/smooth,raster/raster}
    {psaux/psaux,pshinter/pshinter,psnames/psnames,truetype/truetype,type1/type1,gzip/ftgzip,lzw/ftlzw}
  )
  unpack freetype freetype
  sed -i -E '/t1cid|pfr|t42|winfnt|pcf|bdf|sdf|svg/d' freetype/include/freetype/config/ftmodule.h # kinds of font that are not built
  parts=("${parts[@]/%/.c}")
  objects freetype2 "${cc[@]}" -DFT2_BUILD_LIBRARY "-I$WORK/freetype/include" -- "${parts[@]/#/$WORK/freetype/src/}"
  describe freetype2 26.2.20 freetype/include
  unpack qhull qhull
  objects qhull_r "${cc[@]}" -- "$WORK"/qhull/src/libqhull_r/*.c
  describe qhull_r 8.0.2 qhull/src

  with_meson contourpy
  with_meson matplotlib -Dsystem-{freetype,qhull}=true -Dmacosx=false -DrcParams-backend=agg
}

# These two are built by setuptools, which cannot compile for another system.
others() {
  local pillow=$WORK/sources/pillow kiwi=$WORK/sources/kiwisolver version
  version=$(sed -n 's/^Version: //p' "$pillow/PKG-INFO")
  cp -r "$pillow/src/PIL" "$kiwi/py/kiwisolver" sources/pyyaml/lib/yaml site
  objects pillow "${cc[@]}" "${includes[@]}" "-I$WORK/zlib" -DHAVE_LIBZ "-DPILLOW_VERSION=\"$version\"" -- \
    "$pillow"/src/{_imaging,decode,encode,map,display,outline,path}.c "$pillow"/src/libImaging/*.c
  "${cc[@]}" -shared -o site/PIL/_imaging.so objects/pillow/*.o
  objects kiwisolver "${cxx[@]}" "${includes[@]}" "-I$kiwi" "-I$(python3 -c 'import cppy; print(cppy.get_include())')" -- "$kiwi"/py/src/*.cpp
  "${cxx[@]}" -shared -o site/kiwisolver/_cext.so objects/kiwisolver/*.o
}

(($#)) || set -- fetch numpy pandas matplotlib others
for step; do
  "$step"
done
