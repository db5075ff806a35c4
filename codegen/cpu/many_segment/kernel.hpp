// many-segment: each lane folds a whole segment, so nothing is combined across lanes. It is the
// "sequential segments" of Larsen and Henriksen (FHPC 2017), but transposes in registers.
#pragma once

#include "codegen/cpu/primitives/blocked.hpp"

namespace sf {

/// `Config::fixed_length` is 0, or the length of a run, which then fits one chunk.
template <class Problem>
SF_INLINE void many_segment(const Task<Problem>& given) {
  using Config = typename Problem::Config;
  constexpr int fixed_length = Config::fixed_length;
  run_regular(given, [](RegularTask<Problem>& task, auto phases) SF_LAMBDA {
    Elements tile = task.tile;
    if (fixed_length > 0) tile = {0, fixed_length, tile.first_run, tile.end_run};
    const i64 steps = fixed_length > 0 ? fixed_length : task.given.chunk_steps;
    const bool one_chunk = !Config::splits && tile.end_run == 1 && tile.end <= steps;
    task.for_each_group(phases, [&]<class Phase>(Phase, const auto& group, auto& segment,
                                                 const auto& start) SF_LAMBDA {
      Prefix<Problem, Phase, Config::lanes> prefix(task, task.carries,
                                                   group.index - task.first_group);
      auto state = fold_chunks<Phase>(task, tile, steps, 1, [&](Elements chunk) SF_LAMBDA {
        BlockedChunks<Problem, Along::segments, fixed_length> chunks = {
            task,
            task.seek(start, chunk.first_run, chunk.begin),
            group.count(),
            fixed_length > 0 ? fixed_length : int(chunk.end - chunk.begin),
            task.index_of(chunk.first_run, chunk.begin),
            chunk.begin,
            one_chunk};
        return chunks.fold(segment, prefix);
      });
      task.template deliver<Phase>(group, segment, state);
    });
  });
}

}  // namespace sf
