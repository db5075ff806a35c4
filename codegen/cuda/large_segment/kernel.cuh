#pragma once

#include "codegen/cuda/large_segment/config.hpp"
#include "codegen/cuda/primitives/cells.cuh"
#include "codegen/cuda/primitives/range_fold.cuh"

namespace sf {

template <class Problem, class Config>
SF_DEVICE void large_segment(const u64* words) {
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  constexpr int threads = Config::threads;
  constexpr i64 partial_bytes = record_bytes<State>;

  Thread<Problem> thread{{words}};
  const auto arguments = arguments_of<LargeSegmentArguments, Problem>(words);
  const int partitions = int(arguments.partitions);
  const int segment = u32(block_index()) / partitions;
  const int partition = block_index() - segment * partitions;
  const i64 warp = i64(partition) * (threads / warp_size) + warp_index();
  const i64 first = minimum(warp * arguments.warp_length, arguments.length);
  const i64 count = minimum(arguments.warp_length, arguments.length - first);
  const bool leads = thread_index() == 0;

  RangeFold<Problem, Config> range(thread, segment, warp_size);
  State state = range.template fold<Phase>(first, count);
  constexpr int reduced = Config::ordered ? warp_size : 1;

  const u64 counter = arguments.counters + segment * arguments.counter_bytes;
  if constexpr (Config::atomic) {
    state = block_reduce(state, thread.combiner(), reduced, threads);
    const Cells<Phase, u64> cells{counter + cells_offset, 1};
    if (leads) cells.add(0, state);
    if (!block_arrives_last(counter, partitions) || !leads) return;
    state = cells.take(0, thread.identity());
  } else {
    // The last block goes round again, with the partial results of all.
    SF_NO_UNROLL for (bool has_partials = false;; has_partials = true) {
      state = block_reduce(state, thread.combiner(), has_partials ? 1 : reduced, threads);
      if (has_partials || partitions == 1) break;
      const u64 partials = arguments.partials + segment * partitions * partial_bytes;
      if (leads) store_record(Global{}, partials + partition * partial_bytes, state);
      if (!block_arrives_last(counter, partitions)) return;
      state = fold_partials<Phase, (Config::unroll > 1)>(thread, partials, partial_bytes,
                                                         partitions, thread_index(),
                                                         (partitions + threads - 1) / threads);
    }
  }
  if (leads) range.template finish<Phase>(state, true);
}

}  // namespace sf
