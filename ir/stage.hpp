// What lowering produces, and all that back ends see.
//
// The graph holds scalars only. A `size` is a value that the host has worked out from the call's
// shapes; kernels get it as an argument. A lowered monoid always has six operands: identity,
// combine, start, step, close, and a last lambda from the state to the reduction's results.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/call.hpp"
#include "ir/program.hpp"

namespace segfold::ir {

enum FoldFlags : std::uint32_t {
  any_order_flag = 1,
  /// Its elements are an index fault and a key fault, which nothing downstream can mask.
  reports_flag = 2,
  /// Its extent is a constant of the program.
  fixed_flag = 4,
};

/// A lowered monoid has this flag if its local state differs from its state.
inline constexpr std::uint32_t chunked_flag = 4;

struct Memory {
  enum class Kind : std::uint8_t { argument, result, temporary };

  Kind kind = Kind::argument;
  int index = 0;  // of the argument or result
  int element_bytes = 0;
  std::vector<Size> extents;
  std::vector<Size> strides;  // in bytes
  int misalignment = 0;
  Size offset = 0;  // of a temporary, from the first
};

struct Store {
  Id place;  // the `load` that would read the value back
  Id value;
};

/// One pass over a segment's elements. It may use the results of earlier phases.
struct Phase {
  std::vector<Id> folds;
  std::vector<Store> element_stores;
  std::vector<Store> segment_stores;
  /// Booleans that raise an error where they are true.
  Id element_fault = no_node;
  Id key_fault = no_node;
  Id segment_fault = no_node;
};

/// In a ragged stage the first segment axis counts the segments, and in a keyed one the bins. The
/// other segment axes are then kept axes, and there is one element axis.
struct Stage {
  Ids segment_axes;
  Ids element_axes;
  std::optional<int> segments;  // the parameter, if ragged
  Id key = no_node;             // always in range
  bool any_order = false;
  std::vector<Phase> phases;
};

struct Schedule {
  Graph graph;
  std::vector<Memory> memories;  // arguments, then results, then temporaries
  std::vector<Stage> stages;     // in running order
  Size temporary_bytes = 0;
};

/// Says whether the phases of a stage, which depend on each other, should share a kernel.
using FusionRule = std::function<bool(Schedule&, const Stage&)>;

/// The call must meet the program's requirements.
Schedule lower(const Program& program, const Call& call, const FusionRule& fuses);

/// Throws the `Error` that lowering would, whatever the shapes.
void check_lowers(const Program& program);

}  // namespace segfold::ir
