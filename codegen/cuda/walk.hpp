// Configures kernels/walk.cuh, for the strategies whose lanes run along a segment.
#pragma once

#include "codegen/cuda/budget.hpp"

namespace segfold::codegen::cuda {

/// The members up to `resident` are those of the kernel's `Config`.
struct Walk {
  int vector = 1;
  int unroll = 1;
  bool ordered = false;
  bool has_edges = false;
  int anchor_bytes = 0;
  bool short_runs = false;
  bool huge = false;
  bool resident = false;
  /// A range is not cut at the ends of runs.
  bool is_one_span = true;

  /// The fewest lanes that can share a head or a tail.
  int min_lanes() const;
  /// The length of each of `parts` ranges that cover a segment.
  Size part_length(Size length, Size parts) const;
  /// `ProblemOptions::depth`, for ranges of this length and so many combines after a block's own.
  Size chain(Size length, int lanes, Size later = 0) const;
  std::vector<std::pair<std::string_view, int>> config(int lanes) const;
  /// "4 vectors of 4 elements per lane, heads and tails peeled"
  std::string describe() const;
};

/// Chooses vectors and peeling for the widest accesses, and sets the accesses' alignments to match.
/// `unroll` suits a loop. A lone lane cannot peel.
Walk plan_walk(Layout& layout, const Demand& demand, bool may_peel);

}  // namespace segfold::codegen::cuda
