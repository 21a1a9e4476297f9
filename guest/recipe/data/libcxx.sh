#!/usr/bin/env bash
# Builds C++'s standard library for wasm64, with exceptions, into the folder sysroot.
source "$(dirname "$0")/../common.sh"
unpack llvm llvm --wildcards --no-wildcards-match-slash --exclude '*/*/test' \
  '*/libcxx' '*/libcxxabi' '*/libunwind' '*/libc' '*/runtimes' '*/cmake' '*/llvm/cmake'
flags="-w -O2 -fdeclspec -fwasm-exceptions -mllvm -wasm-use-legacy-eh=false -D_WASI_EMULATED_PTHREAD"
off=(
  {LIBCXX,LIBCXXABI,LIBUNWIND}_{ENABLE_SHARED,INCLUDE_TESTS} LLVM_INCLUDE_TESTS LIBCXX_INCLUDE_BENCHMARKS LIBUNWIND_ENABLE_THREADS
  LIBCXX_{ENABLE_FILESYSTEM,ENABLE_TIME_ZONE_DATABASE,INSTALL_MODULES} LIBCXXABI_USE_LLVM_UNWINDER
)
off=("${off[@]/%/=OFF}")
cmake -G Ninja -S llvm/runtimes -B libcxx -DLLVM_ENABLE_RUNTIMES="libunwind;libcxxabi;libcxx" "${off[@]/#/-D}" \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY \
  -DCMAKE_{C,ASM}_COMPILER="$llvm/clang" -DCMAKE_CXX_COMPILER="$llvm/clang++" -DCMAKE_{C,CXX,ASM}_COMPILER_TARGET=wasm64-wasi \
  -DCMAKE_AR="$llvm/llvm-ar" -DCMAKE_RANLIB="$llvm/llvm-ranlib" -DCMAKE_SYSROOT="$PWD/sysroot" -DCMAKE_{C,CXX}_FLAGS="$flags" \
  -DCMAKE_INSTALL_PREFIX="$PWD/sysroot" -D{LIBCXX,LIBCXXABI,LIBUNWIND}_INSTALL_LIBRARY_DIR=lib/wasm64-wasi \
  -DLIBCXX_HAS_{MUSL_LIBC,PTHREAD_API}=ON -DLIBCXXABI_{HAS_PTHREAD_API,SILENT_TERMINATE}=ON -DLIBUNWIND_{IS_BAREMETAL,HIDE_SYMBOLS}=ON
ninja -C libcxx install
