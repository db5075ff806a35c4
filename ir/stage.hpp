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
#include "ir/sort.hpp"

namespace segfold::ir {

/// Of one stage: more than a GPU visits in an hour. It leaves selectors room to multiply counts by
/// bytes.
inline constexpr std::int64_t most_elements = std::int64_t{1} << 52;

enum FoldFlags : std::uint32_t {
  any_order_flag = 1,
  /// Its elements are an index fault and a key fault, which nothing downstream can mask.
  reports_flag = 2,
  /// Its extent is a constant of the program.
  fixed_flag = 4,
  /// Its bins are the distinct keys, in rising order. Those past the last need not be finished.
  by_rank_fold_flag = 8,
};

struct Memory {
  enum class Kind : std::uint8_t { argument, result, temporary, constant };

  Kind kind = Kind::argument;
  int index = 0;  // of the argument or result
  int element_bytes = 0;
  std::vector<Size> extents = {};
  std::vector<Size> strides = {};  // in bytes
  int misalignment = 0;
  Size offset = 0;  // of a temporary, from the first
  /// If it holds the offsets of some Segments.
  std::optional<Offsets> offsets = {};
  /// Flattening made those offsets, whose bound may be far above any memory.
  bool is_flattened = false;
  /// The bits of constants, in row-major order.
  std::shared_ptr<const std::vector<std::uint64_t>> values = {};
};

struct Store {
  /// The `load` that would read the value back. Nothing is stored where its guard is false.
  Id place = no_node;
  Id value = no_node;
};

/// One pass over a segment's elements. It may use the results of earlier phases.
struct Phase {
  std::vector<Id> folds;
  /// The `running` nodes that its elements use. None uses another.
  std::vector<Id> scans;
  /// Unguarded, at addresses that are affine in the stage's axes.
  std::vector<Store> element_stores;
  /// Stores of an element that are not. No two go to one address.
  std::vector<Store> scatters;
  std::vector<Store> segment_stores;
  /// Booleans that raise an error where they are true.
  Id element_fault = no_node;
  Id key_fault = no_node;
  Id segment_fault = no_node;
};

/// In a ragged stage the first segment axis counts the segments, and in a keyed one the bins. The
/// other segment axes are then its columns, and there is one element axis.
struct Stage {
  Ids segment_axes;
  Ids element_axes;
  std::optional<int> segments;  // the memory of the offsets, if ragged
  Id key = no_node;             // always in range
  bool any_order = false;
  std::vector<Phase> phases;
  /// The key may be any, and its bin is its rank among the distinct ones. The stage also stores how
  /// many those are, and them, if it has memories for that.
  bool by_rank = false;
  std::optional<std::uint32_t> group_count;
  std::optional<std::uint32_t> group_keys;
  /// If it sorts, it has nothing else.
  std::optional<Sort> sort;
};

/// The memories that a stage writes apart from its phases.
std::vector<std::uint32_t> own_results(const Stage& stage);

/// Everything that a phase computes for an element, apart from its scans' elements. Some may be
/// `no_node`.
Ids element_roots(const Graph& graph, const Stage& stage, const Phase& phase);
/// The same for a segment.
Ids segment_roots(const Phase& phase);

/// A value to write at every point of some axes, and the condition under which it is a fault. A
/// check has no store.
struct Output {
  Ids axes;
  Store store;
  Id fault = no_node;
};

struct Schedule {
  Graph graph;
  std::vector<Memory> memories;  // arguments, then results, then the rest
  std::vector<Output> outputs;   // until there are stages
  std::vector<Stage> stages;     // in running order
  Size temporary_bytes = 0;
};

/// Says whether the phases of a stage, which depend on each other, should share a kernel.
using FusionRule = std::function<bool(Schedule&, const Stage&)>;

enum class Pass : std::uint8_t { scalarise, flatten, place_folds, form_stages, pack_temporaries };
using Observer = std::function<void(Pass, const Schedule&)>;

/// The call must meet the requirements that the host can check. Where a result's extent depends on
/// data, the call has a capacity. `observe` sees the schedule after each pass.
Schedule lower(const Program& program, const Call& call, const FusionRule& fuses,
               const Observer& observe = {});

/// For people to read.
std::string print(const Schedule& schedule);
/// Throws `std::logic_error` unless the schedule is as that pass must leave it.
void verify(Pass pass, const Schedule& schedule);

}  // namespace segfold::ir
