// small-segment: the lanes run along one segment at a time. W segments' states are then combined
// together, which leaves one segment in each lane for `finish` and the stores.
#pragma once

#include "codegen/cpu/kernels/along.hpp"

namespace sf {

template <class Problem, int W, bool ordered, int unroll, bool one_chunk>
SF_INLINE void small_segment(const Task<Problem>& task) {
  Walk<Problem, W> walk(task);
  Group<Problem, W> group(task.space, walk.first_group);
  for (i64 index = walk.first_group; index < walk.end_group; ++index, group.next()) {
    auto segments = enter_group<W>(task, group);
    auto first = walk.place_of(group);
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      walk.rewind();
      auto* states =
          walk.template workspace<typename Phase::template State<W>>(walk.schedule.own_offset);
      SF_ROLLED for (int i = 0; i < group.count(); ++i) {
        auto start = Place<Problem>::of(
            [&](auto stream) SF_LAMBDA { return first[stream] + i * walk.segment_stride(stream); });
        states[i] = fold_along<Phase, ordered, unroll, 1, one_chunk>(
            walk, permute(segments, uniform<W>(i)), start);
      }
      SF_ROLLED for (int i = group.count(); i < W; ++i) states[i] = states[0];
      finish_group<Phase>(task, group, segments, fold_each<Phase>(task.context, states));
    });
  }
}

}  // namespace sf
