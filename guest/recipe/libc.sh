#!/usr/bin/env bash
# Usage: libc.sh wasm32|wasm64
#
# Builds wasi-libc into the folder sysroot.
source "$(dirname "$0")/common.sh"
unpack libc libc
cd libc

# wasi-libc knows only 32 bits. With these changes it has Linux's 64-bit types, and data/wasi64.c does the rest.
widen() {
  local bits=libc-top-half/musl/arch/wasm32/bits api=libc-bottom-half/headers/public/wasi/api.h
  sed -i -e 's/ifndef __wasm32__/ifndef __wasm__/' -e '/^_Static_assert/d' \
    -e 's/__wasi_size_t pr_name_len/uint32_t pr_name_len/' $api
  sed -i '/^#define _/s/long long/long/' $bits/alltypes.h.in
  sed -i '/^typedef/s/long long/long/' libc-bottom-half/headers/public/__typedef_*.h
  sed -i -E '/PTR|SIZE_MAX/s/INT32/INT64/' $bits/stdint.h
  sed -i 's/ILP32_OFFBIG/LP64_OFF64/' $bits/posix.h
  echo '#define a_cas_p(p, t, s) __sync_val_compare_and_swap((void *volatile *)(p), (t), (s))' >>$bits/../atomic_arch.h
}
[[ $1 == wasm32 ]] || widen

sysroot=$(realpath -m ../sysroot)
make -j"$jobs" CC="$llvm/clang" AR="$llvm/llvm-ar" NM="$llvm/llvm-nm" TARGET_TRIPLE="$1-wasi" SYSROOT="$sysroot" \
  EXTRA_CFLAGS="-O2 -DNDEBUG -w" CHECK_SYMBOLS=no -o check-symbols
