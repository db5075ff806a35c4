// Elementwise: nothing is reduced, so each group of lanes maps one tile and meets no other.
#pragma once

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/kernels/walk.cuh"

namespace sf {

template <class Problem, class Config>
SF_DEVICE void elementwise(const u64* words) {
  using Phase = PhaseOf<Problem, 0>;
  Thread<Problem> thread(words);
  const auto arguments = thread.template arguments<ElementwiseArguments<i64>>();
  const int lanes = 1 << arguments.group_bits;
  const u64 group = (u64(block_index()) * Config::threads + thread_index()) >> arguments.group_bits;
  const i64 segment = group / arguments.parts;
  if (segment >= arguments.segments) return;
  const i64 length = thread.space.run_length();
  const i64 start = (group - segment * arguments.parts) * arguments.part_length;
  // A last part that might have no body overlaps the one before, and stores the same values again.
  const i64 first = Config::edge == 0 ? start : minimum(start, length - 2 * Config::vector);
  const i64 count = minimum(arguments.part_length, length - first);

  Walk<Problem, Config> walk(thread, segment, lanes);
  const auto nothing = walk.template fold<Phase>(first, count);
  if (first == 0 && (thread_index() & (lanes - 1)) == 0) walk.template finish<Phase>(nothing, true);
}

}  // namespace sf
