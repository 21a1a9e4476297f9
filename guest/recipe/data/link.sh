#!/usr/bin/env bash
# Links CPython and the extension modules in the folder site as python.wasm, and lowers that to what the host runs: 32-bit
# memory, and no exceptions. C's pointers and longs stay 64 bits wide, and so do numpy's default integers.
source "$(dirname "$0")/../common.sh"
export WORK=$PWD
mapfile -t modules < <(find site -name '*.so' ! -name '_simd.*' ! -name 'lapack_lite.*' | sort) # only tests use those two

# Each is built in under its full name, such as numpy.random._common.
for module in "${modules[@]}"; do
  name=${module#site/} && name=${name%%.*}
  echo "MODULE(\"${name//\//.}\", PyInit_${name##*/})"
done >modules.h
"$recipe/data/compiler" clang -I. -Ipython -Ipython/Include -c "$recipe"/data/{main,runtime,wasi64}.c

"$llvm/llvm-ar" d sysroot/lib/wasm64-wasi/libc.a condvar.o # CPython has the same stubs
mapfile -t wrapped < <("$llvm/llvm-nm" --defined-only --just-symbol-name main.o wasi64.o | sed -n 's/^__wrap_/-Wl,--wrap=/p')
"$llvm/clang" --target=wasm64-wasi --sysroot=sysroot -Wno-deprecated -O3 -flto=thin -o linked.wasm \
  -Wl,-z,stack-size=1048576,--stack-first,--thinlto-cache-dir=lto "${wrapped[@]}" --no-wasm-opt \
  main.o runtime.o wasi64.o "${modules[@]}" python/libpython3.13.a lib/*.a \
  python/Modules/{expat/libexpat,_decimal/libmpdec/libmpdec,_hacl/libHacl_Hash_SHA2}.a \
  -lc++ -lc++abi -lunwind -lsetjmp -lc-printscan-long-double -ldl -lwasi-emulated-{signal,getpid,mman,process-clocks,pthread}

python3 -B "$recipe/data/parameters.py" linked.wasm

# A longjmp may pass through these libraries' calls by pointer.
"$llvm/llvm-nm" --defined-only --just-symbol-name lib/lib{freetype2,qhull_r}.a >unwinding.txt
python3 -B "$recipe/data/exceptions.py" linked.wasm unwinding.txt
wasm-opt linked.wasm --all-features --memory64-lowering --table64-lowering --strip-debug -o python.wasm
