// How a stage walks memory: its axes, merged and ordered, and the accesses that move along them.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/launch.hpp"
#include "ir/stage.hpp"

namespace segfold::codegen {

/// How an access moves along an axis: not at all, to the adjacent record, or otherwise.
enum class Step : std::uint8_t { none, unit, other };

struct AccessField {
  Type type;
  int offset;
  ir::Id node;  // a load, an index, or the place of a store
};

/// Records whose address is linear in the stage's indices. Kernels load and store these; every
/// other access happens inside the problem's functions.
struct Access {
  /// A counter has no memory: its "address" is its value, an i64 index. Its `bytes` are 1.
  enum class Role : std::uint8_t { input, induction, output };

  Role role = Role::input;
  /// Otherwise it has one record per segment.
  bool per_element = true;
  /// Bit p is set if phase p reads or writes it.
  unsigned phases = 0;
  Word base;
  int misalignment = 0;  // of the base, modulo 16
  /// All of a record lies inside the view, so all of it may be read, or written for an output.
  int bytes = 0;
  std::vector<AccessField> fields;
  std::vector<Size> segment_strides;  // bytes, per axis of the layout
  std::vector<Size> element_strides;
  /// If its positions count from the first of some unchecked offsets, which only the kernel knows.
  /// `base` and `misalignment` take that to be 0.
  ir::Id origin = ir::no_node;

  /// Along the innermost axis of each kind.
  Step element_step() const;
  Step segment_step() const;
  /// Whether a record is a single value.
  bool is_scalar() const;
};

/// Each list of extents has at least one, outermost first. Axes that every access crosses evenly
/// are merged, and the rest are ordered by the strides of the largest access (element axes only
/// if operand order is free). A stage with no fold and no scan has one element axis.
///
/// Ragged and keyed: the first segment axis stays apart, and at least one axis of columns follows
/// it (of extent 1 for scalar values). Per-element accesses do not move along the first. A ragged
/// access's element index is the position in the whole array, from `first` to `last`.
struct Layout {
  std::vector<Size> segment_extents;
  std::vector<Size> element_extents;
  std::vector<Access> accesses;

  Size segment_count() const;
  /// In a ragged or keyed stage: the points of the other segment axes.
  Size column_count() const { return segment_count() / segment_extents.front(); }
  Size segment_length() const;
  /// Elements along the innermost axis.
  Size run_length() const { return element_extents.back(); }
  /// Whether the runs of consecutive segments follow each other with no gap.
  bool is_packed(const Access& access) const;
  /// Whether neighbouring segments read the same elements of it, as of a vector of weights.
  bool is_shared(const Access& access) const {
    return segment_count() > 1 && access.segment_step() == Step::none;
  }
  /// The per-element access that covers the most memory, or null.
  const Access* largest_access() const;
  /// Bytes that per-element accesses move for one element, each counted once.
  int element_bytes() const;
};

enum class Along : std::uint8_t { elements, segments };

}  // namespace segfold::codegen
