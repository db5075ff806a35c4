// What the keyed planners share.
#pragma once

#include "codegen/cuda/kernels/ragged_arguments.hpp"
#include "codegen/cuda/ragged.hpp"

namespace segfold::codegen::cuda {

/// Plans kernels/keyed_walk.cuh.
class KeyedWalk {
 public:
  /// Over the first `columns` columns. Without `vectors`, a warp's lanes hold consecutive elements.
  KeyedWalk(StageInfo& info, Size columns, bool across, bool vectors);

  /// The columns of one block.
  Size width() const { return width_; }
  /// Blocks that share a column.
  Size groups() const { return groups_; }

  /// Sizes the parts so that about this many blocks have at least `least` elements each.
  void share_out(Size blocks, Size least);
  /// Batches of loads by a whole block.
  Size steps() const;

  sf::KeyedWalkArguments<Word> arguments() const;
  /// All but the header, the name, the arguments and the resources.
  Kernel kernel() const;

 private:
  Size parts_per_block() const { return block_threads / lanes_ / width_; }
  Size column_blocks() const { return ceil_divide(columns_, width_); }

  Size columns_;
  int lanes_;
  Size width_;
  int count_;
  int vector_;
  Size origin_;
  /// From the origin to the end, and at least 1.
  Size span_;
  Size part_length_ = 0;
  Size groups_ = 0;
};

StagePlan plan_keyed_sort(StageInfo& info, const Gpu& gpu, const Options& options);

}  // namespace segfold::codegen::cuda
