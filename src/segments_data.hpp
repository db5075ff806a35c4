#pragma once

#include <cstdint>

#include "segfold/dynamic/memory.hpp"

namespace segfold::runtime {

struct SegmentsData {
  /// Contiguous i32 or i64, one more than there are segments. Unchecked ones have no owner.
  dynamic::Buffer offsets;
  bool checked = true;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

}  // namespace segfold::runtime
