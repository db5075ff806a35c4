// What the keyed planners share.
#pragma once

#include "codegen/cuda/kernels/ragged_arguments.hpp"
#include "codegen/cuda/ragged.hpp"

namespace segfold::codegen::cuda {

/// Plans kernels/keyed_walk.cuh.
class KeyedWalk {
 public:
  /// Over the first `columns` columns. Without `vectors`, a warp's lanes hold consecutive elements.
  KeyedWalk(Work& work, std::int64_t columns, bool across, bool vectors);

  /// The columns of one block.
  int width() const { return width_; }
  /// Blocks that share a column.
  std::int64_t groups() const { return groups_; }

  /// Sizes the parts so that about this many blocks have at least `least` elements each.
  void share_out(std::int64_t blocks, std::int64_t least);
  /// Batches of loads by a whole block.
  std::int64_t steps() const;

  sf::KeyedWalkArguments<Word> arguments() const;
  /// All but the header, the name, the arguments and the resources.
  Kernel kernel() const;

 private:
  int parts_per_block() const { return block_threads / lanes_ / width_; }
  std::int64_t column_blocks() const { return ceil_divide(columns_, width_); }

  std::int64_t columns_;
  int lanes_;
  int width_;
  int count_;
  int vector_;
  std::int64_t origin_;
  /// From the origin to the end, and at least 1.
  std::int64_t span_;
  std::int64_t part_length_ = 0;
  std::int64_t groups_ = 0;
};

Selection plan_keyed_sort(Work& work, const Gpu& gpu, const Options& options);

}  // namespace segfold::codegen::cuda
