// small-segment: the lanes share one segment at a time. A group's states are then combined
// together, which leaves one segment in each lane for `finish` and the stores. It has the place of
// the strategy of that name in Larsen and Henriksen (FHPC 2017), and needs no segmented scan.
#pragma once

#include "codegen/cpu/primitives/shared_segment.hpp"

namespace sf {

/// Unless `Config::runs_at_once` is 0, the runs of neighbouring segments lie side by side. To read
/// memory in order, a task then takes that many runs at a time across all its groups, whose states
/// wait in the workspace. That needs one phase, whose operator commutes. On a Zen 5 it is 1.3
/// to 1.6 times as fast as large-segment.
template <class Problem>
SF_INLINE void small_segment(const Task<Problem>& given) {
  constexpr int W = Problem::Config::lanes;
  constexpr int runs_at_once = Problem::Config::runs_at_once;
  constexpr bool is_blocked = runs_at_once > 0;
  run_regular(given, [](RegularTask<Problem>& task, auto phases) SF_LAMBDA {
    Elements whole = task.tile;
    Elements& now = task.tile;
    const auto fold_group = [&]<class Phase>(Phase, const auto& group, auto& segments,
                                             const auto& start) SF_LAMBDA {
      auto* states = reinterpret_cast<StateOf<Phase, W>*>(task.workspace + task.given.own_offset) +
                     (is_blocked ? (group.index - task.first_group) * W : 0);
      SF_ROLLED for (int i = 0; i < group.count(); ++i) {
        auto state = fold_shared<Phase, 1>(task, permute(segments, uniform<W>(i)),
                                           start.moved(task.space, i, 0));
        if (is_blocked && now.first_run > whole.first_run)
          state = task.template combine<Phase>(states[i], state);
        states[i] = state;
      }
      if (is_blocked && now.end_run < whole.end_run) return;
      SF_ROLLED for (int i = group.count(); i < W; ++i) states[i] = states[0];
      task.template deliver<Phase>(group, segments, fold_each<Phase>(task.context, states));
    };
    do {
      if (is_blocked) now.end_run = now.first_run + runs_at_once;
      if (runs_at_once > 1) now.end_run = lesser(now.end_run, whole.end_run);
      task.for_each_group(phases, fold_group);
    } while (is_blocked && (now.first_run = now.end_run) < whole.end_run);
  });
}

}  // namespace sf
