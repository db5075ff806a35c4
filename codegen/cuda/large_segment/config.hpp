// Large-segment: several blocks fold one segment, and the last to arrive finishes it. It is the
// strategy of that name in Larsen and Henriksen, "Strategies for Regular Segmented Reductions on
// GPU" (FHPC 2017), in one launch and with no transposition. It runs a single phase.
//
// In a scan, a block reduces its partition, looks back, and then scans it from the cache.
//
// Config: that of primitives/range_fold.hpp, and `atomic` if blocks combine by atomics.
#pragma once

#include "codegen/cuda/primitives/config.hpp"

namespace sf {

/// A segment's counter memory has a u32, and from this offset any atomic cells.
inline constexpr int cells_offset = 8;

/// A segment has a block and a partial result for each of its `partitions`.
template <class Word>
struct LargeSegmentArguments {
  Word length;
  Word partitions;
  Word warp_length;
  Word partials;
  Word counters;
  Word counter_bytes;
  LookBackArguments<Word> look_back;
};

}  // namespace sf
