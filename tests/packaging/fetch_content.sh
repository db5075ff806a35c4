#!/bin/bash
# An outside project fetches our sources with git, and configures them for the CPU only. A long run
# also builds and runs it. FetchContent calls add_subdirectory, so this covers both.
set -euo pipefail
source=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A copy without tests, examples or benchmarks: none of them may be needed.
mkdir "$work/segfold"
cp -r "$source"/{CMakeLists.txt,cmake,include,ir,codegen,src} "$work/segfold"
git -C "$work/segfold" init --quiet --initial-branch=main
git -C "$work/segfold" add .
git -C "$work/segfold" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
  commit --quiet -m Snapshot

cmake -S "$source/tests/packaging/consumer" -B "$work/build" \
  -DSEGFOLD_URL="file://$work/segfold" -DSEGFOLD_CUDA=OFF | tee "$work/log"
grep -q "building for the CPU only" "$work/log"
# Building the library again takes minutes.
[[ ${SEGFOLD_TEST_LONG:-} == 1 ]] || exit 0
cmake --build "$work/build" --parallel 2
SEGFOLD_DEVICE=cpu "$work/build/consumer"
