// Small-segment: a team of 1 to `Config::threads` threads runs every phase of one segment.
#pragma once

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/kernels/walk.cuh"

namespace sf {

template <class Problem, class Config>
SF_DEVICE void small_segment(const u64* words) {
  Thread<Problem> thread(words);
  const auto arguments = thread.template arguments<SmallSegmentArguments<i64>>();
  const int team = 1 << arguments.team_bits;
  const int member = thread_index() & (team - 1);
  const int lanes = minimum(team, warp_size);
  const i64 segment =
      (i64(block_index()) * Config::threads + thread_index()) >> arguments.team_bits;
  const i64 begin = minimum(member / warp_size * arguments.warp_length, arguments.length);
  const i64 end = minimum(begin + arguments.warp_length, arguments.length);

  Walk<Problem, Config> walk(thread, minimum(segment, arguments.segments - 1),
                             segment < arguments.segments, lanes);
  for_each_phase<Problem>([&](auto phase) {
    using Phase = decltype(phase);
    auto state = walk.template fold<Phase>(begin, end);
    if constexpr (Phase::reduces) {
      if (team > warp_size) {
        if (!is_first_phase<Problem, Phase>) sync_block();
        state = reduce_warps<Phase>(thread, state, team / warp_size, 0);
      }
    }
    if constexpr (is_last_phase<Problem, Phase>) {
      if (member == 0) walk.template finish<Phase>(state, true);
    } else {
      walk.template finish<Phase>(broadcast_lanes(state, lanes), member == 0);
    }
  });
}

}  // namespace sf
