// A pass along a merge path, of a ragged stage or of a keyed one once it is sorted.
#pragma once

#include "codegen/cuda/planner.hpp"

namespace segfold::codegen::cuda {

struct RaggedPass {
  Size segments;
  Size elements;
  Size columns;
  Budget budget;
  /// As in config.hpp.
  bool by_rows;
  bool numbers_columns = false;
  /// The most that the accesses allow, and where one starts.
  int vector = 1;
  int aligned_position = 0;
};

/// Whether the running values of a tile fit in a warp's share of shared memory.
inline bool suits_warps(const Budget& budget) {
  return std::max(budget.largest_state_bytes(), budget.local_bytes) <= tuning::max_warp_state_bytes;
}

/// `kernel` has its header, its name and any `config` besides that of config.hpp.
void launch_ragged_pass(Planner& planner, const RaggedPass& pass, const Problem& problem,
                        Kernel kernel);

}  // namespace segfold::codegen::cuda
