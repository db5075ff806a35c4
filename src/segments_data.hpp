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

/// The passes that make `Segments`, on the device and stream of their argument. That is a
/// contiguous rank-1 view of integers. All of them synchronise.
struct SegmentPasses {
  /// The n + 1 running sums, as i64, of n lengths (i32 or i64). None is negative, and the sum fits.
  dynamic::Buffer (*offsets_from_lengths)(const dynamic::View& lengths);
  /// The i64 position of each key that differs from the one before, then the number of keys.
  dynamic::Buffer (*offsets_from_keys)(const dynamic::View& keys);
};

extern const SegmentPasses cpu_segment_passes;
extern const SegmentPasses cuda_segment_passes;

}  // namespace segfold::runtime
