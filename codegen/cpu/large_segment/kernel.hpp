// large-segment: the lanes share one segment, which may be split into tiles for several tasks.
// After Larsen and Henriksen, "Strategies for Regular Segmented Reductions on GPU" (FHPC 2017),
// with tasks for workgroups and lanes for threads. With a `Config::group_size` above 1, the lanes
// share that many narrow columns.
#pragma once

#include "codegen/cpu/primitives/shared_segment.hpp"

namespace sf {

/// Combines the lanes of each of a group's segments, and leaves the result in all of them.
template <class Phase, class Problem, template <int> class State, int W>
SF_INLINE State<W> join_lanes(const Task<Problem>& task, State<W> state) {
  constexpr int width = Group<Problem>::size;
  if constexpr (width == 1) {
    return fold_lanes<Phase>(task.context, state);
  } else {
    SF_ROLLED for (int left = W / width; left > 1; left = (left + 1) / 2) {
      auto partner = add(lane_numbers<W>(), uniform<W>((left + 1) / 2 * width));
      auto joined =
          task.template combine<Phase>(state, permute(state, bit_and(partner, uniform<W>(W - 1))));
      state = select(first_lanes<W>(left / 2 * width), joined, state);
    }
    return Group<Problem>::repeated(state);
  }
}

template <class Problem>
SF_INLINE void large_segment(const Task<Problem>& given) {
  run_regular(given, [](RegularTask<Problem>& task, auto phases) SF_LAMBDA {
    task.for_each_group(phases, [&]<class Phase>(Phase, const auto& group, auto& segment,
                                                 const auto& start) SF_LAMBDA {
      auto state = fold_shared<Phase, Group<Problem>::size>(task, segment, start);
      task.template deliver<Phase>(group, segment, join_lanes<Phase>(task, state));
    });
  });
}

}  // namespace sf
