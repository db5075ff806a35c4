#pragma once

#include <cstdint>
#include <optional>

#include "segfold/dynamic/memory.hpp"

namespace segfold::runtime {

struct SegmentsData {
  /// Contiguous integers, one more than there are segments. Unchecked ones may have no owner.
  dynamic::Buffer offsets;
  bool checked = true;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// The first segment that ends past `length`, for an error message. Some segment must.
std::int64_t first_segment_past(const dynamic::Segments& segments, std::int64_t length);

struct MadeSegments {
  SegmentsData data;
  dynamic::Buffer distinct_keys;
  /// The first position of the input that breaks the rule. The rest is then unspecified.
  std::optional<std::int64_t> first_bad;
};

/// The passes that make `Segments`, on the device and stream of their argument: a valid rank-1 view
/// of any integer type and stride. Their results are ready for every stream when they return.
struct SegmentPasses {
  /// One or more, copied. Each must fit an i64, and be neither negative nor below the one before.
  MadeSegments (*from_offsets)(const dynamic::View& offsets);
  /// Any number. Each must lie from 0 to `longest`, which keeps their sum in range.
  MadeSegments (*from_lengths)(const dynamic::View& lengths, std::int64_t longest);
  /// Any number. None may be below the one before.
  MadeSegments (*from_sorted_keys)(const dynamic::View& keys);
};

const SegmentPasses& cpu_segment_passes();
const SegmentPasses& cuda_segment_passes();

}  // namespace segfold::runtime
