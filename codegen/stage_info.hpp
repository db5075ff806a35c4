// The one description of a stage. It is worked out before fusion is settled, and never changed.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "codegen/layout.hpp"

namespace segfold::codegen {

class StageIndex;

/// Of a GPU thread.
inline constexpr int register_file_bytes = 1024;

/// The members of a generated record. They are laid out widest first, so only its end is padded.
struct RecordLayout {
  std::vector<Type> members;

  /// Without padding, where no member takes less than `least_member_bytes`.
  int packed_bytes(int least_member_bytes = 1) const;
  /// The size of the record of one lane, which is never 0.
  int bytes(int least_member_bytes = 1) const;
};

/// Records are those of an unbounded summation depth: see `ProblemOptions::depth`.
struct PhaseInfo {
  bool reduces = false;
  bool commutative = true;
  /// `Local` differs from `State`, and takes at most 128 elements.
  bool chunked = false;
  /// Every member of the state has an `Operator`, and none is a float.
  bool exact = false;
  /// Every member has an `Operator`, and is an integer or, with `any_order`, a float sum.
  bool atomic = false;
  /// Some member's `Operator` is `multiply`, which has no atomic instruction.
  bool multiplies = false;
  /// The map reads `Segment`.
  bool uses_segment = false;
  /// A state depends on where its elements stand, as that of `argmax` does.
  bool uses_positions = false;
  /// Its map reads the running values of a scan: see `StageInfo::scans`.
  bool scans = false;
  /// Its map stores to addresses that it computes.
  bool scatters = false;
  /// It has per-element output accesses.
  bool writes_elements = false;
  /// `finish` stores or reports something, so even an empty segment leaves a trace.
  bool writes_segments = false;
  bool may_fault = false;
  /// The map loads from addresses that it computes, or loops, so it must see real elements only.
  bool gathers = false;
  /// A keyed item's last member is its key.
  RecordLayout item;
  RecordLayout local;
  RecordLayout state;
  /// The widest type in `map` and `step`, leaving out indices.
  int widest_bytes = 1;
  /// Rough instructions for `map` and `step` of one element, and for one `combine`.
  Size element_cost = 0;
  Size combine_cost = 0;
};

struct StageInfo {
  /// For the printer. Planners need only what follows.
  std::shared_ptr<StageIndex> index;

  Layout layout;
  std::vector<PhaseInfo> phases;
  /// All phases together: the sums of their costs, their largest records, and the flags that hold
  /// for any of them. `commutative`, `exact` and `atomic` hold for every one that reduces.
  PhaseInfo total;
  /// For each phase, its scans as a phase that would reduce their elements, and their total.
  std::vector<PhaseInfo> scans;
  PhaseInfo total_scan;
  /// Neighbouring segments are nearer in memory than neighbouring elements are. In a ragged or
  /// keyed stage, neighbouring columns.
  bool runs_across = false;
  /// The loads of rows that the data picks, which run along the innermost element axis, or along
  /// the innermost segment axis, `column_axis`.
  ir::Ids rows_along;
  ir::Ids rows_across;
  ir::Id column_axis = ir::no_node;
  /// Bytes of `Element` that `ProblemOptions::save_values` adds.
  int saved_bytes = 0;

  /// Of a ragged stage.
  std::optional<ir::Offsets> offsets;
  /// Its segments may hold far fewer elements than their offsets allow.
  bool has_loose_bound = false;
  bool is_keyed = false;
  bool any_order = false;
  /// As in `ir::Stage`.
  bool by_rank = false;
  std::optional<Word> group_count;
  std::optional<Word> group_keys;
  /// Whether the key differs between columns, as for one histogram per row.
  bool key_per_column = false;
  /// Whether the target's `Value<T, W>` is T itself, as CUDA's is.
  bool plain_values = false;
  /// An elementwise stage whose outputs overwrite its inputs, place for place. The kernel must not
  /// load an element once any thread may have stored it.
  bool in_place = false;

  bool is_ragged() const { return offsets.has_value(); }
  /// Whether a GPU keeps its records in scratch memory.
  bool uses_arena() const {
    return plain_values &&
           std::max(total.state.bytes(), total_scan.state.bytes()) > register_file_bytes;
  }
  /// There is nothing to launch. No back end sees such a stage.
  bool is_empty() const {
    return layout.segment_count() == 0 || (!total.reduces && layout.segment_length() == 0);
  }
};

/// Where a memory starts.
Word base_of(const ir::Memory& memory, const ir::Call& call);

/// It appends nodes to the schedule's graph, and changes nothing that is there.
StageInfo describe(ir::Schedule& schedule, const ir::Stage& stage, const ir::Call& call,
                   bool plain_values);

}  // namespace segfold::codegen
