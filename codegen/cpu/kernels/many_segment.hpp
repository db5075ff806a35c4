// many-segment: each lane folds a whole segment, so nothing is combined across lanes.
#pragma once

#include "codegen/cpu/kernels/block.hpp"
#include "codegen/cpu/kernels/partials.hpp"

namespace sf {

/// `fixed_length` is 0, or the length of a run, which then fits one block. With `is_cut`,
/// segments have several tiles.
template <class Problem, int W, int fixed_length, int unroll, bool is_cut>
SF_INLINE void many_segment(const Task<Problem>& task) {
  Walk<Problem, W> walk(task);
  using Tiles = TreeFinish<Problem, W, W>;
  if constexpr (is_cut) {
    if (Pass(walk.schedule.pass) != Pass::fold) return Tiles::run(walk);
  }
  const i64 first = is_cut && fixed_length == 0 ? walk.tile.begin : 0;
  const i64 end = fixed_length > 0 ? fixed_length : walk.tile.end;
  const i64 block_length = fixed_length > 0 ? fixed_length : walk.schedule.block_length;
  const bool one_block = !is_cut && walk.tile.end_run == 1 && end <= block_length;

  Group<Problem, W> group(task.space, walk.first_group);
  for (i64 index = walk.first_group; index < walk.end_group; ++index, group.next()) {
    auto segment = enter_group<W>(task, group);
    auto start = walk.place_of(group);
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      walk.rewind();
      auto state = walk.template identity<Phase>();
      for (i64 run = walk.tile.first_run; run < walk.tile.end_run; ++run) {
        for (i64 begin = first; begin < end; begin += block_length) {
          Block<Problem, W, LanesAre::segments, fixed_length, unroll> block = {
              walk,
              walk.seek(start, run, begin),
              group.count(),
              int(lesser(block_length, end - begin)),
              walk.index_of(run, begin),
              begin,
              one_block};
          auto part = block.template fold<Phase>(segment);
          state = run == walk.tile.first_run && begin == first
                      ? part
                      : walk.template combine<Phase>(state, part);
        }
      }
      if constexpr (is_cut) {
        Tiles::template accept<Phase>(walk, index, group, segment, state);
      } else {
        finish_group<Phase>(task, group, segment, state);
      }
    });
  }
}

}  // namespace sf
