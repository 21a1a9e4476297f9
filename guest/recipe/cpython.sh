#!/usr/bin/env bash
# Usage: cpython.sh wasm32|wasm64 PROFILE
#
# Builds CPython and the libraries that it needs in the folder python, on the folder sysroot. For wasm32 it links
# python.wasm. The program python3.13 must be on the PATH. OPTIMISE takes the place of the compiler's flags.
source "$(dirname "$0")/common.sh"
work=$PWD
profile=$2
optimise=${OPTIMISE:--O3 -flto=thin}
cc="$llvm/clang --target=$1-wasi --sysroot=$work/sysroot -Wno-deprecated"
emulated="-D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_GETPID -D_WASI_EMULATED_MMAN"
for name in python zlib sqlite bzip2 xz; do
  unpack $name $name
done
mkdir -p lib

# library NAME COMPILER'S ARGUMENTS... compiles some files into lib/libNAME.a.
library() (
  mkdir -p "objects/$1" && cd "objects/$1"
  $cc -c "${@:2}"
  "$llvm/llvm-ar" rcs "$work/lib/lib$1.a" ./*.o
)

libraries() {
  library z -O2 -DHAVE_UNISTD_H "$work"/zlib/*.c
  library bz2 -O2 "$work"/bzip2/{blocksort,huffman,crctable,randtable,compress,decompress,bzlib}.c
  (cd xz && ./configure --host=wasm32-wasi --disable-{threads,shared,nls,xz,xzdec,lzmadec,lzmainfo,scripts,doc,sandbox} \
    CC="$cc" CFLAGS="-O2 $emulated" AR="$llvm/llvm-ar" RANLIB="$llvm/llvm-ranlib" && make -C src/liblzma)
  cp xz/src/liblzma/.libs/liblzma.a lib
  (cd sqlite && ./configure --disable-tcl && make sqlite3.c OPTS="-DSQLITE_ENABLE_FTS5 -DSQLITE_ENABLE_MATH_FUNCTIONS")
  # shellcheck disable=SC2086 # these are several words
  library sqlite3 -O1 $emulated -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_WAL -DSQLITE_TEMP_STORE=3 \
    -DSQLITE_ENABLE_FTS5 -DSQLITE_ENABLE_MATH_FUNCTIONS -DHAVE_USLEEP "$work/sqlite/sqlite3.c"
}

(libraries) &
cd python
# A clock's id is a pointer in wasi-libc, and an int in CPython. Each of them fits.
sed -i '/Py_BUILD_ASSERT(sizeof(clk_id) == sizeof(\*p))/d' Modules/timemodule.c
# This header repeats two macros of another, which would undo data/trampoline.h.
sed -i '/^#define _PyCFunction.*_TrampolineCall(/,+1d' Include/internal/pycore_object.h
CONFIG_SITE=Tools/wasm/config.site-wasm32-wasi ./configure --host="$1-unknown-wasi" --build="$(./config.guess)" \
  --with-build-python=python3.13 --prefix=/python --with-pymalloc --without-mimalloc --with-pkg-config=no \
  --disable-test-modules --disable-ipv6 --without-ensurepip CC="$cc" AR="$llvm/llvm-ar" OPT="-DNDEBUG $optimise"
wait $!
cat >Modules/Setup.local <<MODULES
*static*
zlib zlibmodule.c -I../zlib -L../lib -lz
_bz2 _bz2module.c -I../bzip2 -L../lib -lbz2
_lzma _lzmamodule.c -I../xz/src/liblzma/api -L../lib -llzma
_sqlite3 $(cd Modules && echo _sqlite/*.c) -I../sqlite -DPY_SQLITE_HAVE_SERIALIZE -L../lib -lsqlite3
MODULES

make Makefile
# CPython's flags let pointers wrap around, which would keep a field's offset out of the instruction that loads it.
make -j"$jobs" libpython3.13.a Programs/python.o Modules/{expat/libexpat,_decimal/libmpdec/libmpdec,_hacl/libHacl_Hash_SHA2}.a \
  CFLAGS_NODIST="-fprofile-instr-use=$profile -fno-wrapv-pointer"
make -o python.wasm pybuilddir.txt
[[ $1 == wasm32 ]] || exit 0 # data/link.sh links the other

# Every run resets its memory, so that starts small. Scripts get a larger stack from the host.
make python.wasm CONFIGURE_LDFLAGS_NODIST="$optimise --no-wasm-opt -z stack-size=524288 -Wl,--stack-first -Wl,--strip-all"
cp python.wasm ..
