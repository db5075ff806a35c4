// Reports unchecked offsets that a call cannot use.
#pragma once

// Other kernels are vectorised by hand, so the compiler is told not to.
#pragma GCC optimize("tree-vectorize")

#include "codegen/common/kernels/offsets.hpp"

namespace sf {

template <class Offset>
inline void check_offsets(const u64* words, i64 task) {
  OffsetCheck<i64> check;
  __builtin_memcpy(&check, words, sizeof(check));
  const auto load = [&](i64 index) {
    return reinterpret_cast<const Offset*>(check.offsets)[index];
  };
  if (offsets_fail(check, task, 0, 1, load))
    __atomic_store_n(reinterpret_cast<u32*>(check.fault_word), check.fault, __ATOMIC_RELAXED);
}

}  // namespace sf
