// Reports unchecked offsets that a call cannot use.
#pragma once

#include "codegen/common/kernels/offsets.hpp"
#include "codegen/cuda/primitives/intrinsics.cuh"

namespace sf {

template <class Offset, int threads>
SF_DEVICE void check_offsets(const OffsetCheck<i64>& check) {
  const auto load = [&](i64 index) {
    return load_cached<Offset>(check.offsets + index * sizeof(Offset));
  };
  if (offsets_fail(check, block_index(), thread_index(), threads, load))
    store(check.fault_word, u32(check.fault));
}

}  // namespace sf
