#pragma once

#include "codegen/cuda/elementwise/config.hpp"
#include "codegen/cuda/primitives/range_fold.cuh"

namespace sf {

template <class Problem, class Config>
SF_DEVICE void elementwise(const u64* words) {
  using Phase = PhaseOf<Problem, 0>;
  Thread<Problem> thread{{words}};
  const auto arguments = arguments_of<ElementwiseArguments, Problem>(words);
  const int lanes = 1 << arguments.group_bits;
  const u64 group = (u64(block_index()) * Config::threads + thread_index()) >> arguments.group_bits;
  const i64 segment = group / arguments.tiles;
  if (segment >= arguments.segments) return;
  const i64 length = thread.space.run_length();
  const i64 start = (group - segment * arguments.tiles) * arguments.tile_length;
  // A last tile that might have no body overlaps the one before, and stores the same values again.
  const i64 first = Config::peel == 0 ? start : minimum(start, length - 2 * Config::vector);
  const i64 count = minimum(arguments.tile_length, length - first);
  if (in_place && (thread_index() & (lanes - 1)) * Config::vector >= count) return;

  RangeFold<Problem, Config> range(thread, segment, lanes);
  const auto nothing = range.template fold<Phase>(first, count, {});
  if (first == 0 && (thread_index() & (lanes - 1)) == 0)
    range.template finish<Phase>(nothing, true);
}

}  // namespace sf
