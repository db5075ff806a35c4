// A *group* is the segments that share a register: neighbours along the innermost segment axis.
#pragma once

#include "codegen/cpu/kernels/task.hpp"

namespace sf {

/// Steps through the groups of up to `width` segments, in row-major order.
template <class Problem, int width>
class Group {
 public:
  SF_INLINE Group(Space<Problem> space, u64 index)
      : space_(space), inner_(space.segment_extent(Problem::segment_rank - 1)) {
    if constexpr (Problem::segment_rank > 1) {
      const u64 per_outer = ceil_divide<u64>(inner_, width);
      outer_ = index / per_outer;
      index %= per_outer;
    }
    column_ = index * width;
  }

  SF_INLINE void next() {
    column_ += width;
    if (Problem::segment_rank > 1 && column_ >= inner_) {
      column_ = 0;
      ++outer_;
    }
  }

  SF_INLINE int count() const { return width == 1 ? 1 : lesser<i64>(width, left_in_row()); }
  /// The segments from its first to the end of the innermost axis.
  SF_INLINE i64 left_in_row() const { return inner_ - column_; }
  SF_INLINE i64 first_segment() const { return outer_ * inner_ + column_; }

  template <class Access>
  SF_INLINE u64 address(Access) const {
    if constexpr (Problem::segment_rank == 2) {
      return space_.template address<Access>(outer_, column_);  // saves a division
    } else {
      return space_.template address<Access>(first_segment());
    }
  }

 private:
  Space<Problem> space_;
  i64 inner_;
  i64 outer_ = 0;
  i64 column_;
};

/// Lane i belongs to segment `i % width` of the group.
template <int W, int width>
SF_INLINE Value<i32, W> segment_of_lane() {
  return remainder(lane_numbers<W>(), uniform<W>(width));
}

template <int W, class Problem, int width>
SF_INLINE auto enter_group(const Task<Problem>& task, const Group<Problem, width>& group) {
  typename Problem::template Segment<W> segment;
  Problem::segment_inputs([&]<class Access>(Access access) SF_LAMBDA {
    load<Access, (width == 1 ? Step::none : Access::segment_step)>(
        segment, group.address(access), task.space.template segment_stride<Access>(),
        group.count());
    if constexpr (1 < width && width < W) {
      Access::fields([](auto, auto& value)
                         SF_LAMBDA { value = permute(value, segment_of_lane<W, width>()); },
                     segment);
    }
  });
  Problem::template enter<W>(task.context, segment);
  return segment;
}

/// Finishes a phase and stores its results.
template <class Phase, class Problem, int width, template <int> class Segment, int W, class State>
SF_INLINE void finish_group(const Task<Problem>& task, const Group<Problem, width>& group,
                            Segment<W>& segment, const State& state) {
  task.template finish<Phase>(segment, state, first_lanes<W>(group.count()));
  Phase::results([&]<class Access>(Access access) SF_LAMBDA {
    store<Access, Access::segment_step>(segment, group.address(access),
                                        task.space.template segment_stride<Access>(), group.count(),
                                        task.write_policy());
  });
}

}  // namespace sf
