#!/bin/bash
# An outside project runs against the unpacked archive, which must not refer to our trees.
set -euo pipefail
source=$1 build=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
fail() { echo "$*" >&2; exit 1; }

cpack --config "$build/CPackConfig.cmake" -B "$work/packed"
mkdir "$work/prefix"
tar -xf "$work"/packed/segfold-*.tar.gz -C "$work/prefix" --strip-components 1
library=$(find "$work/prefix" -name libsegfold.so)

readelf --dynamic "$library" > "$work/dynamic"
if grep -rF -e "$source/" -e "$build/" "$work/dynamic" "$(dirname "$library")/cmake"; then
  fail "The archive refers to the source or build tree."
fi
if grep -E 'libcuda|libnvrtc' "$work/dynamic"; then
  fail "The library would not start on a machine without CUDA."
fi
nm --dynamic --defined-only --demangle --format=just-symbols "$library" > "$work/symbols"
if grep -vE '^((typeinfo|typeinfo name|vtable) for )?segfold::' "$work/symbols" ||
  grep -E '^segfold::(ir|codegen|runtime)::' "$work/symbols"; then
  fail "The library exports more than the public interface."
fi

cp -r "$source/tests/packaging/consumer" "$work"
cmake -S "$work/consumer" -B "$work/build" -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build "$work/build"
"$work/build/consumer"
