// What the ragged and keyed planners share.
#pragma once

#include "codegen/cuda/budget.hpp"

namespace segfold::codegen::cuda {

/// Whether neighbouring lanes should take neighbouring columns rather than neighbouring elements.
bool runs_across_columns(const Layout& layout);

/// Sets each access's `alignment`, for vectors along the elements or the columns. Returns the
/// position, below `vector`, at which vectors along the elements start.
int align_accesses(Layout& layout, Along axis, int vector);

/// The elements, a power of two, that a thread loads together if it holds `columns` of each.
int batch_size(const Demand& demand, int columns);

/// Those that registers allow, if shared memory does.
int resident_blocks_with_shared(const Gpu& gpu, int registers, Size shared_bytes);

/// One pass along a merge path.
struct RaggedPass {
  Size segments = 0;
  Size elements = 0;
  Size columns = 1;
  Demand demand;
  bool reduces = true;
  /// Whether the end of a segment stores or reports anything.
  bool finishes = true;
  bool uses_segment = false;
  bool flat = false;
  /// As in `ir::Operand`.
  bool checked = true;
  bool must_cover = false;
  /// ragged_rows.cuh, or else ragged.cuh.
  bool by_rows = false;
  /// The most that the accesses allow.
  int vector = 1;
  int aligned_position = 0;
};

/// Whether the running values of a tile fit in a warp's share of shared memory.
bool suits_warps(const Demand& demand);

/// Adds its memory and its description to `selection`.
std::vector<Kernel> plan_ragged_pass(const RaggedPass& pass, const Gpu& gpu, const Options& options,
                                     StagePlan& stage_plan);

}  // namespace segfold::codegen::cuda
