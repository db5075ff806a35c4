// Small-segment: a team of 1 to `Config::threads` threads runs every phase of one segment.
//
// Config: that of walk.cuh, and `repeats` if a block goes on to further segments.
#pragma once

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/kernels/walk.cuh"

namespace sf {

template <class Problem, class Config>
SF_DEVICE void small_segment(const u64* words) {
  Thread<Problem> thread(words);
  const auto arguments = thread.template arguments<SmallSegmentArguments<i64>>();
  using Count = typename Walk<Problem, Config>::Count;
  const int team = 1 << arguments.team_bits;
  const int teams = Config::threads >> arguments.team_bits;
  const u32 member = thread_index() & (team - 1);
  const int lanes = minimum(team, warp_size);
  const Count first = minimum<Count>(member / warp_size * arguments.warp_length, arguments.length);
  const Count count = minimum<Count>(arguments.warp_length, arguments.length - first);

  SF_NO_UNROLL for (i64 first_segment = i64(block_index()) * teams;;) {
    const i64 segment = first_segment + (thread_index() >> arguments.team_bits);
    const bool stores_results = member == 0 && segment < arguments.segments;
    Walk<Problem, Config> walk(thread, minimum(segment, arguments.segments - 1), lanes);
    for_each_phase<Problem>([&](auto phase) {
      using Phase = decltype(phase);
      auto state = walk.template fold<Phase>(first, count);
      if constexpr (Phase::reduces) {
        if ((Config::repeats || !is_first_phase<Problem, Phase>)&&team > warp_size) sync_block();
        state = reduce_team<Phase>(thread, state, Config::ordered ? lanes : 1, team);
      }
      if constexpr (is_last_phase<Problem, Phase>) {
        if (stores_results) walk.template finish<Phase>(state, true);
      } else {
        walk.template finish<Phase>(shuffle(state, 0, lanes), stores_results);
      }
    });
    first_segment += i64(block_count()) * teams;
    if (!Config::repeats || first_segment >= arguments.segments) break;
  }
}

}  // namespace sf
