// What the host and make_segments.cuh pass each other.
#pragma once

#include "codegen/common/kernels/types.hpp"

namespace sf {

enum class MadeFrom { offsets, lengths, sorted_keys };

inline constexpr int make_segments_threads = 256;
/// Per thread and step, so that as many loads are in flight.
inline constexpr int make_segments_batch = 4;

struct MakeSegmentsArguments {
  i64 input = 0;
  i64 stride = 0;  // bytes
  i64 size = 0;
  i64 longest = 0;
  /// Positions per block: a multiple of its threads times the batch.
  i64 share = 0;
  i64 findings = 0;
  /// Zero in the first pass.
  i64 offset_bytes = 0;
  i64 offsets = 0;
  i64 distinct_keys = 0;
};

/// What the first pass finds in one block's share of the input.
struct Findings {
  /// Of the lengths, or the number of runs that start here.
  u64 sum;
  /// The size of the input, if all is well.
  i64 first_bad;
  i64 first_value;
  i64 last_value;
};

}  // namespace sf
