#pragma once

#include "codegen/cuda/primitives/range_fold.cuh"
#include "codegen/cuda/small_segment/config.hpp"

namespace sf {

/// From each block's state, in its first thread, to that of the cluster in every warp's first lane.
template <class Phase, int cluster, class Problem>
SF_DEVICE StateOf<Phase> cluster_reduce(const Thread<Problem>& thread, const StateOf<Phase>& state,
                                        u64 partials, int state_bytes) {
  const auto address = [&](u32 block) {
    return partials +
           (u64(block) * Problem::phase_count + phase_index<Problem, Phase>()) * state_bytes;
  };
  if (thread_index() == 0) store_record(Global{}, address(block_index()), state);
  sync_cluster();
  const u32 block = block_index() / cluster * cluster + lane_index() % cluster;
  return warp_reduce(load_record<StateOf<Phase>>(Coherent{}, address(block)),
                     thread.template combiner<Phase>(), cluster);
}

template <class Problem, class Config>
SF_DEVICE void small_segment(const u64* words) {
  using Count = typename RangeFold<Problem, Config>::Count;
  Thread<Problem> thread{{words}};
  const auto arguments = arguments_of<SmallSegmentArguments, Problem>(words);
  const int group = 1 << arguments.group_bits;
  const u32 rank = (thread_index() & (group - 1)) + u32(block_index()) % Config::cluster * group;
  const int lanes = minimum(group, warp_size);
  const Count first = minimum<Count>(rank / warp_size * arguments.warp_length, arguments.length);
  const Count count = minimum<Count>(arguments.warp_length, arguments.length - first);
  const int groups = Config::threads >> arguments.group_bits;

  SF_NO_UNROLL for (i64 first_segment = i64(u32(block_index()) / Config::cluster) * groups;;) {
    const i64 segment = first_segment + (thread_index() >> arguments.group_bits);
    const bool stores_results = rank == 0 && segment < arguments.segments;
    RangeFold<Problem, Config> range(thread, minimum(segment, arguments.segments - 1), lanes);
    for_each_phase<Problem>([&]<class Phase>(Phase) {
      Running<Problem, Phase> running;
      running.restart(thread);
      if constexpr (Scans<Phase>) {
        using Scan = typename Phase::Scan;
        if (group > warp_size) {
          const auto own = range.template reduce<Scan>(first, count);
          if (Config::repeats || !is_first_phase<Problem, Phase>) sync_block();
          running.carry =
              scan_warps(own, thread.template combiner<Scan>(), running.carry, group / warp_size)
                  .before;
        }
      }
      auto state = range.fold(first, count, running);
      if constexpr (Phase::reduces) {
        if (group > warp_size && (Config::repeats || !is_first_phase<Problem, Phase>)) sync_block();
        state = block_reduce(state, thread.template combiner<Phase>(), Config::ordered ? lanes : 1,
                             group);
        if constexpr (Config::cluster > 1) {
          state = cluster_reduce<Phase, Config::cluster>(thread, state, arguments.partials,
                                                         Config::state_bytes);
        }
      }
      if constexpr (is_last_phase<Problem, Phase>) {
        if (stores_results) range.template finish<Phase>(state, true);
      } else {
        range.template finish<Phase>(shuffle(state, 0, lanes), stores_results);
      }
    });
    first_segment += i64(block_count()) * groups;
    if (!Config::repeats || first_segment >= arguments.segments) break;
  }
}

}  // namespace sf
