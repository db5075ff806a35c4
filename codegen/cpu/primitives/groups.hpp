// A *group* is the segments that share a register: neighbours along the innermost segment axis.
#pragma once

#include "codegen/cpu/primitives/task.hpp"

namespace sf {

/// Steps through the groups of up to `Config::group_size` segments, in row-major order.
template <class Problem>
class Group {
 public:
  static constexpr int size = Problem::Config::group_size;

  SF_INLINE Group(Space<Problem> space, u64 first)
      : index(first), space_(space), inner_(space.segment_extent(Problem::segment_rank - 1)) {
    if constexpr (Problem::segment_rank > 1) {
      const u64 per_outer = ceil_divide<u64>(inner_, size);
      outer_ = first / per_outer;
      first %= per_outer;
    }
    column_ = first * size;
  }

  SF_INLINE void next() {
    ++index;
    column_ += size;
    if (Problem::segment_rank > 1 && column_ >= inner_) {
      column_ = 0;
      ++outer_;
    }
  }

  SF_INLINE int count() const { return size == 1 ? 1 : lesser<i64>(size, left_in_row()); }
  /// The segments from its first to the end of the innermost axis.
  SF_INLINE i64 left_in_row() const { return inner_ - column_; }

  /// The address of its first segment's first record.
  template <class Access>
  SF_INLINE u64 operator()(Access) const {
    if constexpr (Problem::segment_rank == 2) {
      return space_.template address<Access>(outer_, column_);  // saves a division
    } else {
      return space_.template address<Access>(outer_ * inner_ + column_);
    }
  }

  /// Of per-segment records.
  SF_INLINE auto location(const Task<Problem>& task) const {
    return task.template locate < size == 1
               ? Along::none
               : Along::segments > (count(), *this, task.write_policy());
  }

  SF_INLINE auto enter(const Task<Problem>& task) const {
    SegmentOf<Problem> segment;
    task.enter(segment, location(task));
    return 1 < size && size < task.W ? repeated(segment) : segment;
  }

  /// Gives lane i of a record what belongs to segment `i % size`.
  template <template <int> class Record, int W>
  static SF_INLINE Record<W> repeated(const Record<W>& record) {
    return permute(record, remainder(lane_numbers<W>(), uniform<W>(size)));
  }

  i64 index;

 private:
  Space<Problem> space_;
  i64 inner_;
  i64 outer_ = 0;
  i64 column_;
};

}  // namespace sf
