// What a stage asks of one thread, and so how much a thread can hold and unroll.
#pragma once

#include <algorithm>

#include "codegen/cuda/primitives/config.hpp"
#include "codegen/stage_info.hpp"

namespace segfold::codegen::cuda {

namespace tuning = sf::tuning;
using sf::vector_bytes;
using sf::warp_size;
using tuning::block_threads;

inline constexpr int block_warps = block_threads / warp_size;

inline bool moves_elements(const Access& access) {
  return access.per_element && access.role != Access::Role::induction;
}

/// Of the cells of primitives/cells.cuh for one state.
inline int cell_bytes(const StageInfo& info) { return info.total.state.packed_bytes(4); }

struct Budget {
  explicit Budget(const StageInfo& info);

  /// The cap for a thread that holds this many accumulators besides its loads.
  int registers(int accumulators = 1) const;
  /// The vectors that a thread loads together: more where fewer threads are resident.
  int unroll(int vector, int accumulators = 1) const;
  /// The same for a ragged or keyed kernel: a power of two of elements, with `columns` of each.
  int tile_elements(int columns = 1) const;

  int largest_state_bytes() const { return std::max(state_bytes, scan_bytes); }

  /// As they are stored: the state of the folds, and that of the scans or else 0.
  int state_bytes;
  int scan_bytes;
  int local_bytes;
  int item_bytes;
  /// Of the inputs of one element, and of those of one segment.
  int input_bytes = 0;
  int segment_bytes = 0;
  /// The most that a scanning lane takes of its widest access, so that lanes store side by side.
  int scanned_vector_bytes;
  /// Rough instructions for one element, with its scans.
  Size element_cost;
  /// A segment has several runs, so addresses take a division.
  bool has_runs;
  /// Arithmetic takes longer than the memory traffic.
  bool compute_bound;
  /// The most that a loop may be unrolled over.
  int unrolled_elements;
};

}  // namespace segfold::codegen::cuda
