#!/usr/bin/env bash
# Usage: profile.sh FILE
#
# Builds a native CPython in the present folder, runs its own training tests, and writes how often each branch was taken
# to FILE. The counts are of the source, so they fit WASI too.
source "$(dirname "$0")/common.sh"
unpack python native
cd native
export LLVM_PROFILE_FILE=/dev/null PYTHONHASHSEED=0
./configure --without-computed-gotos --without-mimalloc --without-ensurepip --with-pkg-config=no --disable-test-modules \
  CC="$llvm/clang -fprofile-instr-generate" OPT="-DNDEBUG -O1"
make -j"$jobs"
LLVM_PROFILE_FILE=$PWD/counts/%m.profraw ./python -m test --pgo --timeout 600 -j"$jobs" || true # one that fails has counted too
"$llvm/llvm-profdata" merge -o "$1.part" counts
mv "$1.part" "$1"
