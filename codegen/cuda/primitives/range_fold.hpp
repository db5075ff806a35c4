// Configures range_fold.cuh, for the strategies whose lanes run along a segment.
#pragma once

#include "codegen/cuda/planner.hpp"

namespace segfold::codegen::cuda {

class RangeFold {
 public:
  /// Chooses vectors and peeling for the widest accesses. `unroll` suits a loop.
  RangeFold(const Planner& planner, bool may_peel);

  int vector;
  int unroll;
  /// Ranges or runs are not whole, aligned vectors.
  bool peels = false;
  /// A range is one tile, which stays in registers from phase to phase. If it is peeled, it is
  /// empty or as long as two vectors, so that it has a body.
  bool in_registers = false;

  /// Whether a range is split at the ends of runs. Otherwise tiles cross them, at the cost of a
  /// division per vector.
  bool splits_at_runs() const { return planner_.budget.has_runs && peels; }
  /// The fewest lanes that can share a prologue or an epilogue.
  int min_lanes() const { return peels ? std::min(vector, tuning::peel_lanes) : 1; }

  /// For groups of `lanes` that fold ranges of this length, with so many combines after a block's,
  /// for its folds and for its scans.
  Problem problem(int lanes, Size length, Size later_combines = 0, Size scan_combines = 0) const;
  std::vector<std::pair<std::string_view, int>> config(int lanes) const;
  /// "4 x 4 elements per lane and tile, ends peeled"
  std::string describe() const;
  /// How many whole tiles a lane folds before it closes a chunk.
  int chunk_tiles() const;

 private:
  int alignment(const Access& access, const Access* reference) const;
  int access_cost(const Access* reference) const;

  const Planner& planner_;
  /// The access whose vectors the prologue aligns. Modelled: 80% for rows of 4,097 bytes.
  const Access* reference_ = nullptr;
};

}  // namespace segfold::codegen::cuda
