// many-segment: each lane folds a whole segment, so nothing is combined across lanes.
#pragma once

#include "codegen/cpu/kernels/block.hpp"

namespace sf {

/// `fixed_length` is 0, or the length of a run, which then fits one block.
template <class Problem, int W, int fixed_length, int unroll>
SF_INLINE void many_segment(const Task<Problem>& task) {
  Walk<Problem, W> walk(task);
  const i64 run_length = fixed_length > 0 ? fixed_length : walk.tile.end;
  const i64 block_length = fixed_length > 0 ? fixed_length : walk.schedule.block_length;
  const bool one_block = walk.tile.end_run == 1 && run_length <= block_length;

  Group<Problem, W> group(task.space, walk.first_group);
  for (i64 index = walk.first_group; index < walk.end_group; ++index, group.next()) {
    auto segment = enter_group<W>(task, group);
    const auto start = walk.place_of(group);
    for_each_phase<Problem>([&]<class Phase>(Phase) {
      walk.rewind();
      auto state = walk.template identity<Phase>();
      for (i64 run = 0; run < walk.tile.end_run; ++run) {
        for (i64 begin = 0; begin < run_length; begin += block_length) {
          const Block<Problem, W, LanesAre::segments, fixed_length, unroll> block = {
              walk,
              walk.seek(start, run, begin),
              group.count(),
              int(lesser(block_length, run_length - begin)),
              walk.index_of(run, begin),
              begin,
              one_block};
          const auto part = block.template fold<Phase>(segment);
          state = run == 0 && begin == 0 ? part : walk.template combine<Phase>(state, part);
        }
      }
      finish_group<Phase>(task, group, segment, state);
    });
  }
}

}  // namespace sf
