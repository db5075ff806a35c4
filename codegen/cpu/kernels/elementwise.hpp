// elementwise: nothing is reduced, and the lanes run along the innermost axis.
#pragma once

#include "codegen/cpu/kernels/along.hpp"

namespace sf {

template <class Problem, int W>
SF_INLINE void elementwise(const Task<Problem>& task) {
  using Phase = PhaseOf<Problem, 0>;
  Walk<Problem, W> walk(task);
  constexpr i64 piece_length = 32 * W;  // short, so that reading and writing overlap
  Group<Problem, 1> group(task.space, walk.first_group);
  for (i64 index = walk.first_group; index < walk.end_group; ++index, group.next()) {
    auto segment = enter_group<W>(task, group);
    auto start = walk.place_of(group);
    Interleaved<Problem, W> along = {walk, segment};
    for (i64 begin = walk.tile.begin; begin < walk.tile.end; begin += piece_length) {
      const i64 length = lesser(piece_length, walk.tile.end - begin);
      auto place = walk.seek(start, 0, begin);
      walk.template open_outputs<Phase>(place, length);
      if constexpr (Task<Problem>::template is_paired<Phase>()) {
        typename Phase::template Item<W> items[2];
        SF_ROLLED for (int done = 0; done < length; done += paired) {
          typename Interleaved<Problem, W>::Both both = {place, done, int(length)};
          along.template read_both<Phase>(both);
          task.template map_both<Phase>(segment, both.elements, items);
          along.template leave_both<Phase>(both);
        }
      } else {
        for (i64 done = 0; done < length; done += W) {
          along.template map<Phase>(place, done, int(lesser<i64>(length - done, W)));
        }
      }
      walk.template send_outputs<Phase>(length);
    }
    if (walk.tile_index == 0)
      finish_group<Phase>(task, group, segment, walk.template identity<Phase>());
  }
}

}  // namespace sf
