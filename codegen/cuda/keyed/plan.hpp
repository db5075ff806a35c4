// What the keyed planners share.
#pragma once

#include "codegen/cuda/keyed/config.hpp"
#include "codegen/cuda/planner.hpp"

namespace segfold::codegen::cuda {

/// Plans reader.cuh, over the first `columns` columns.
struct Reader {
  const Planner& planner;
  Size columns;
  /// Whether workers are threads, side by side, and not warps.
  bool across;
  /// Otherwise a warp's lanes hold consecutive elements.
  bool in_vectors;

  int lanes = across ? 1 : warp_size;
  int count = planner.budget.tile_elements();
  int vector = in_vectors && !across
                   ? std::min(count, widest_vector(planner.layout, planner.budget, Along::elements))
                   : 1;
  int aligned = aligned_position(planner.layout, vector);
  /// Positions count from an aligned one, at or before 0.
  int origin = aligned == 0 ? 0 : aligned - vector;
  Size length = larger(1, planner.layout.segment_length() - origin);
  /// A block takes consecutive partitions of a panel of this many columns.
  Size width = across ? ceil_divide(columns, ceil_divide(columns, block_threads)) : 1;
  Size panels = ceil_divide(columns, width);
  Size block_partitions = block_threads / lanes / width;

  Problem problem() const { return planner.problem(Along::elements, vector, aligned); }

  /// Partitions the elements so that about this many blocks have at least `least` each, and gives
  /// `kernel` that grid and the reader's `config`.
  sf::ReaderArguments<Word> partition(Size blocks, Size least, Kernel& kernel) const;
};

void plan_keyed_sort(Planner& planner);

}  // namespace segfold::codegen::cuda
