#!/usr/bin/env bash
# Usage: build.sh FOLDER BUNDLE
#
# Builds a CPython for WASI from the tarballs that fetch.sh has put in FOLDER, and packs it as the file BUNDLE.
# OPTIMISE takes the place of the compiler's flags.
set -euo pipefail
recipe=$(cd "$(dirname "$0")" && pwd)
inputs=$(cd "$1" && pwd)
bundle=$(realpath "$2")
work=$inputs/build
rm -rf "$work"
mkdir -p "$work"/{python,zlib,sqlite,libc,lib}
cd "$work"
exec 3>&2 >log 2>&1
trap 'tail -n 30 "$work/log" >&3' ERR

tar -xf "$inputs"/python3*.orig.tar.xz -C python --strip-components 1
tar -xf "$inputs"/zlib*.orig.tar.gz -C zlib --strip-components 1
tar -xf "$inputs"/sqlite3*.orig.tar.xz -C sqlite --strip-components 1
dpkg-deb -x "$inputs"/wasi-libc*.deb libc

optimise=${OPTIMISE:--O3 -flto=thin -mbulk-memory -mnontrapping-fptoint}
cc="clang-19 --target=wasm32-wasi --sysroot=$work/libc/usr"
emulated="-D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_GETPID -D_WASI_EMULATED_MMAN"

libraries() {
  (cd sqlite && ./configure --disable-tcl && make sqlite3.c OPTS="-DSQLITE_ENABLE_FTS5 -DSQLITE_ENABLE_MATH_FUNCTIONS")
  cd lib
  $cc -O2 -DHAVE_UNISTD_H -c ../zlib/*.c
  llvm-ar-19 rcs libz.a ./*.o
  # shellcheck disable=SC2086 # these are several words
  $cc -O1 $emulated -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_WAL -DSQLITE_TEMP_STORE=3 \
    -DSQLITE_ENABLE_FTS5 -DSQLITE_ENABLE_MATH_FUNCTIONS -DHAVE_USLEEP -c ../sqlite/sqlite3.c
  llvm-ar-19 rcs libsqlite3.a sqlite3.o
}

# A native build runs CPython's own training tests, and counts the branches that they take. The counts are of the source, so they fit WASI too.
profile() {
  cd native
  export LLVM_PROFILE_FILE=/dev/null PYTHONHASHSEED=0
  ./configure --without-computed-gotos --without-mimalloc --without-ensurepip --with-pkg-config=no --disable-test-modules \
    CC="clang-19 -fprofile-instr-generate" OPT="-DNDEBUG -O1"
  make -j"$(nproc)"
  LLVM_PROFILE_FILE=$work/counts/%m.profraw ./python -m test --pgo --timeout 600 -j"$(nproc)" || true # one that fails has counted too
  llvm-profdata-19 merge -o ../counts.profdata ../counts
}

cp -a python native
(profile) &
profiling=$!
(libraries) &
cd python
CONFIG_SITE=Tools/wasm/config.site-wasm32-wasi ./configure --host=wasm32-unknown-wasi --build="$(./config.guess)" \
  --with-build-python="$inputs/host/bin/python3" --prefix=/python --with-pymalloc --without-mimalloc --with-pkg-config=no \
  --disable-test-modules --disable-ipv6 --without-ensurepip CC="$cc" AR=llvm-ar-19 OPT="-DNDEBUG $optimise"
wait $!
wait "$profiling"
cat >Modules/Setup.local <<MODULES
*static*
zlib zlibmodule.c -I../zlib -L../lib -lz
_sqlite3 $(cd Modules && echo _sqlite/*.c) -I../sqlite -DPY_SQLITE_HAVE_SERIALIZE -L../lib -lsqlite3
MODULES

# Every run resets its memory, so that starts small. Scripts get a larger stack from the host.
make Makefile
make -j"$(nproc)" python.wasm pybuilddir.txt CFLAGS_NODIST="-fprofile-instr-use=$work/counts.profdata" \
  CONFIGURE_LDFLAGS_NODIST="$optimise -z stack-size=524288 -Wl,--stack-first -Wl,--strip-all"

"$inputs/host/bin/python3" "$recipe/pack.py" "$work" "$optimise -fprofile-instr-use --with-pymalloc" "$bundle"
