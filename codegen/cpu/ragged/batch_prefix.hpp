// The running values of a batch's segments, by a segmented scan of each register.
#pragma once

#include "codegen/cpu/ragged/batch.hpp"

namespace sf {

/// Has the place of a `Prefix`. No segment of a batch is longer than a chunk.
template <class Problem, class Scan>
struct BatchPrefix {
  using Local = typename Scan::template Local<lanes>;

  /// For each element from the next one on, whether it is the first of its segment.
  const u8* heads;
  /// The last element's running value, in every lane.
  Local last;

  template <class Count>
  SF_INLINE void operator()(const Task<Problem>& task, ElementOf<Problem>& element, Local own,
                            Count count) {
    const auto join = [&](const Local& left, const Local& right) SF_LAMBDA {
      return Scan::template join<lanes>(task.context, left, right);
    };
    const u32 starts = lane_bits(is_nonzero(load_adjacent<u8>(u64(heads), Whole<lanes>{})));
    heads += count;
    Local empty = Scan::template empty<lanes>(task.context);
    Local after = join(select(mask_of(~starts & starts - 1), last, empty),
                       scan_lanes(own, ~(starts | 1), join));
    Local before =
        select(mask_of(starts), empty, select(first_lanes<lanes>(1), last, lanes_up(after, 1)));
    Scan::template emit<lanes>(task.context, element, padded(before, count), padded(after, count));
    last = permute(after, uniform<lanes>(count - 1));
  }
};

}  // namespace sf
