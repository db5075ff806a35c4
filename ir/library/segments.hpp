// The programs with which a device makes `Segments`.
#pragma once

#include <limits>

#include "segfold/dynamic/builder.hpp"

namespace segfold::ir {

inline constexpr std::int64_t largest_offset = std::numeric_limits<std::int64_t>::max();

/// Each takes one array of at least one integer. A *survey* is an array of i64 that starts with the
/// first position that breaks the rule, or with `largest_offset`.
enum class SegmentsPass : std::uint8_t {
  /// A survey that goes on with the first and last offset and the longest length; a copy of all but
  /// the last; the last.
  copy_offsets,
  /// A survey that goes on with their sum and the longest. No length may be above `largest_offset /
  /// count`.
  survey_lengths,
  /// Where each segment begins.
  place_lengths,
  /// A survey that goes on with the number of runs.
  survey_keys,
  /// Where each run begins, and its key.
  place_runs,
};

dynamic::Definition segments_program(SegmentsPass pass, Type input, Type offset);

}  // namespace segfold::ir
