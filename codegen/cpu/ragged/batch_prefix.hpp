// The running values of a batch's segments, by a segmented scan of each register.
#pragma once

#include "codegen/cpu/ragged/batch.hpp"

namespace sf {

/// Has the place of a `Prefix`. No segment of a batch is longer than a chunk.
template <class Problem, class Scan>
struct BatchPrefix {
  using Local = typename Scan::template Local<lanes>;

  /// As `Batch::find_reaches` leaves them, from the next element on.
  const u8* reaches;
  /// The last element's running value, in every lane.
  Local last;

  template <class Count>
  SF_INLINE void operator()(const Task<Problem>& task, ElementOf<Problem>& element, Local own,
                            Count count) {
    const auto join = [&](const Local& left, const Local& right) SF_LAMBDA {
      return Scan::template join<lanes>(task.context, left, right);
    };
    Numbers reach = cast<i32>(load_adjacent<u8>(u64(reaches), Whole<lanes>{}));
    reaches += count;
    own = scan_lanes(own, join, reach);
    const auto go_on = [&](const Local& part, Numbers lane, Numbers its_reach) SF_LAMBDA {
      return select(less(lane, its_reach), join(last, part), part);
    };
    Local after = go_on(own, lane_numbers<lanes>(), reach);
    Local before =
        select(is_nonzero(reach), select(first_lanes<lanes>(1), last, lanes_up(after, 1)),
               Scan::template empty<lanes>(task.context));
    Scan::template emit<lanes>(task.context, element, padded(before, count), padded(after, count));
    // Not taken from `after`, so that the next register waits for one join only.
    Numbers end = uniform<lanes>(count - 1);
    last = go_on(permute(own, end), end, permute(reach, end));
  }

  SF_INLINE void end_chunk(const Task<Problem>&) {}
};

}  // namespace sf
