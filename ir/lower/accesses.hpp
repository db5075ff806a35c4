// Reads of memory in the lowered graph. Each is either proven in range or guarded, so lowering
// trusts no index.
#pragma once

#include "ir/lower/index_bounds.hpp"
#include "ir/lower/linear.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::ir {

class Accesses {
 public:
  explicit Accesses(Schedule& schedule)
      : schedule_(schedule), scalars_(schedule.graph), linear_(schedule), bounds_(schedule) {}

  IndexBounds& bounds() { return bounds_; }

  /// 0 <= index < extent, which is the constant `true` where that can be shown.
  Id in_range(Id index, Id extent);
  Id all_in_range(const Ids& indices, const std::vector<Size>& extents);
  Id load(std::uint32_t memory, int offset, Type type, const Ids& indices);

  /// The operands of a lowered `segment_begin` are the segment and an expression for the value;
  /// those of `segment_length` are the segment, its begin, and an expression.
  Id segment_begin(std::uint32_t memory, Id segment);
  Id segment_length(std::uint32_t memory, Id segment);
  Id segment_exists(std::uint32_t memory, Id segment);
  /// Of unchecked offsets: the last minus the first.
  Id span(std::uint32_t memory);
  /// Their first: see `is_origin`. A stage must run along the ragged `axis`.
  Id origin(std::uint32_t memory, Id axis);
  /// Of unchecked offsets, which may leave positions out at either end.
  Id is_covered(std::uint32_t memory, Id position);

  /// A temporary for the offsets of `count` segments, which hold at most `bound` elements.
  std::uint32_t new_offsets(Size count, Size bound);
  /// `end` is that of each point of the axis `segment`. The faults are of all, and of one.
  std::array<Output, 2> write_offsets(std::uint32_t memory, Id segment, Id end, Id fault,
                                      Id point_fault);

 private:
  Id offset(std::uint32_t memory, Id position);

  Schedule& schedule_;
  Scalars scalars_;
  LinearAnalysis linear_;
  IndexBounds bounds_;
};

}  // namespace segfold::ir
