// small-segment: the lanes run along one segment at a time. W segments' states are then combined
// together, which leaves one segment in each lane for `finish` and the stores.
#pragma once

#include "codegen/cpu/kernels/along.hpp"
#include "codegen/cpu/kernels/partials.hpp"

namespace sf {

/// Unless `band_runs` is 0, the runs of neighbouring segments lie side by side. To read memory in
/// order, a task then takes a *band* of that many runs at a time across all its groups, whose
/// states wait in the workspace. That needs one phase, whose operator commutes.
template <class Problem, int W, bool ordered, int unroll, bool one_chunk, int band_runs>
SF_INLINE void small_segment(const Task<Problem>& task) {
  constexpr bool in_bands = band_runs > 0;
  using Tiles = TreeFinish<Problem, W, W>;
  Walk<Problem, W> walk(task);
  if constexpr (in_bands) {
    if (Pass(walk.schedule.pass) != Pass::fold) return Tiles::run(walk);
  }
  Tile whole = walk.tile;
  Tile& band = walk.tile;
  do {
    if (in_bands) band.end_run = band.first_run + band_runs;
    if (band_runs > 1) band.end_run = lesser(band.end_run, whole.end_run);
    Group<Problem, W> group(task.space, walk.first_group);
    for (i64 index = walk.first_group; index < walk.end_group; ++index, group.next()) {
      auto segments = enter_group<W>(task, group);
      auto first = walk.place_of(group);
      for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
        walk.rewind();
        auto* states =
            walk.template workspace<typename Phase::template State<W>>(walk.schedule.own_offset) +
            (in_bands ? (index - walk.first_group) * W : 0);
        SF_ROLLED for (int i = 0; i < group.count(); ++i) {
          auto start = Place<Problem>::of([&](auto access) SF_LAMBDA {
            return first[access] + i * walk.segment_stride(access);
          });
          auto state = fold_along<Phase, ordered, unroll, 1, one_chunk>(
              walk, permute(segments, uniform<W>(i)), start);
          if (in_bands && band.first_run > whole.first_run)
            state = walk.template combine<Phase>(states[i], state);
          states[i] = state;
        }
        if (in_bands && band.end_run < whole.end_run) return;
        SF_ROLLED for (int i = group.count(); i < W; ++i) states[i] = states[0];
        if constexpr (in_bands) {
          Tiles::template accept<Phase>(walk, index, group, segments,
                                        fold_each<Phase>(task.context, states));
        } else {
          finish_group<Phase>(task, group, segments, fold_each<Phase>(task.context, states));
        }
      });
    }
  } while (in_bands && (band.first_run = band.end_run) < whole.end_run);
}

}  // namespace sf
