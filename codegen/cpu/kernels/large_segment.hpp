// large-segment: the lanes run along one segment, which may be cut into tiles for several tasks.
// With a `width` above 1 they run along that many narrow columns at once.
#pragma once

#include "codegen/cpu/kernels/along.hpp"
#include "codegen/cpu/kernels/partials.hpp"

namespace sf {

template <class Problem, int W, bool ordered, int unroll, int width, bool atomic>
SF_INLINE void large_segment(const Task<Problem>& task) {
  using Tiles = Finish<Problem, W, width, atomic>;
  Walk<Problem, W> walk(task);
  if constexpr (Problem::phase_count == 1) {
    if (Pass(walk.schedule.pass) != Pass::fold) return Tiles::run(walk);
  }
  Group<Problem, width> group(task.space, walk.first_group);
  for (i64 index = walk.first_group; index < walk.end_group; ++index, group.next()) {
    auto segment = enter_group<W>(task, group);
    auto start = walk.place_of(group);
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      walk.rewind();
      auto state = Interleaved<Problem, W, width>{walk, segment}.template join_lanes<Phase>(
          fold_along<Phase, ordered, unroll, width>(walk, segment, start));
      Tiles::template accept<Phase>(walk, index, group, segment, state);
    });
  }
}

}  // namespace sf
