#pragma once

#include "codegen/cuda/large_segment/config.hpp"
#include "codegen/cuda/primitives/cells.cuh"
#include "codegen/cuda/primitives/look_back.cuh"
#include "codegen/cuda/primitives/range_fold.cuh"

namespace sf {

/// What precedes this warp in its segment. The first lane of each warp has its `own` part.
template <class Scan>
SF_DEVICE StateOf<Scan> before_warp(const auto& thread, const LookBackArguments<i64>& arguments,
                                    int segment, int partition, const StateOf<Scan>& own) {
  const auto in_block = scan_warps(own, thread.template combiner<Scan>(),
                                   thread.template identity<Scan>(), blockDim.x / warp_size);
  if (warp_index() == 0) {
    const auto before =
        look_back<Scan, warp_size>(thread, arguments, segment, partition, in_block.total);
    if (lane_index() == 0) store_record(Shared{}, 0, before);
  }
  sync_block();
  const auto before_block = load_record<StateOf<Scan>>(Shared{}, 0);
  sync_block();
  return thread.template combine<Scan>(before_block, in_block.before);
}

template <class Problem, class Config>
SF_DEVICE void large_segment(const u64* words) {
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  constexpr int threads = Config::threads;
  constexpr i64 partial_bytes = record_bytes<State>;

  Thread<Problem> thread{{words}};
  const auto arguments = arguments_of<LargeSegmentArguments, Problem>(words);
  const int partitions = int(arguments.partitions);
  const int block = take_ticket<LargeSegmentArguments, Problem>(words);
  if (Scans<Phase> && block < 0) return;
  const int segment = u32(block) / partitions;
  const int partition = block - segment * partitions;
  const i64 warp = i64(partition) * (threads / warp_size) + warp_index();
  const i64 first = minimum(warp * arguments.warp_length, arguments.length);
  const i64 count = minimum(arguments.warp_length, arguments.length - first);
  const bool leads = thread_index() == 0;

  RangeFold<Problem, Config> range(thread, segment, warp_size);
  Running<Problem, Phase> running;
  if constexpr (Scans<Phase>) {
    using Scan = typename Phase::Scan;
    running.carry = before_warp<Scan>(thread, arguments.look_back, segment, partition,
                                      range.template reduce<Scan>(first, count));
  }
  State state = range.fold(first, count, running);
  constexpr int reduced = Config::ordered ? warp_size : 1;

  const u64 counter = arguments.counters + segment * arguments.counter_bytes;
  if constexpr (!Phase::reduces) {
    if (partition != 0) return;
  } else if constexpr (Config::atomic) {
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
