// One stage as a selector sees it, and what the selector makes of it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "codegen/layout.hpp"
#include "codegen/target.hpp"
#include "ir/accumulators.hpp"

namespace segfold::codegen {

/// Of a GPU thread.
inline constexpr int register_file_bytes = 1024;

/// Sizes are with an endless chain: see `ProblemOptions::chain`.
struct PhaseFacts {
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
  bool writes_elements = false;
  /// The map loads from addresses that it computes.
  bool gathers = false;
  int item_bytes = 0;
  int local_bytes = 0;
  int state_bytes = 0;
  /// The widest type in `map` and `step`, leaving out indices.
  int widest_bytes = 1;
  /// Rough instructions for `map` and `step` of one element, and for one `combine`.
  Size element_cost = 0;
  Size combine_cost = 0;
};

struct Work {
  ir::Schedule* schedule = nullptr;
  const ir::Stage* stage = nullptr;
  const ir::Call* call = nullptr;
  /// It has at least one segment. Segments may have no elements, unless nothing is reduced.
  Layout layout;
  std::vector<PhaseFacts> phases;
  /// Bytes of `Element` that `ProblemOptions::keep_values` adds.
  int kept_bytes = 0;
  /// Whether the key differs along the kept axes, as for one histogram per row.
  bool key_per_column = false;
  /// Whether the target's `Value<T, W>` is T itself, as CUDA's is.
  bool plain_values = false;

  bool is_ragged() const { return stage->segments.has_value(); }
  bool is_keyed() const { return stage->key != ir::no_node; }
  /// Whether a GPU keeps its records in scratch memory: see cuda/kernels/arena.cuh.
  bool uses_arena() const {
    return plain_values && std::ranges::any_of(phases, [](const PhaseFacts& phase) {
             return phase.state_bytes > register_file_bytes;
           });
  }
  bool reduces() const { return phases.front().reduces; }
  const ir::Operand& offsets() const { return call->arguments[*stage->segments]; }
};

struct ProblemOptions {
  /// Promises that no element passes through more steps and combines. Float sums keep their own
  /// type if that is few enough, and otherwise their `State` is wider.
  Size chain = ir::endless_chain;
  /// Promises to hand every phase the same `Element`, in which `map` then leaves costly values for
  /// later phases.
  bool keep_values = false;
};

/// `struct Problem` in namespace `sf`, as common/kernels/problem.hpp describes it.
struct Problem {
  std::string source;
  /// A kernel's own arguments follow these, from `Problem::word_count`.
  std::vector<Word> words;
  /// Of the largest record in the arena, or 0 if there is none.
  int arena_rows = 0;
};

Problem print_problem(const Work& work, const ProblemOptions& options);

struct Selection {
  Strategy strategy = Strategy::automatic;
  Finish finish = Finish::tree;
  std::string reason;
  /// Their words may point into `slot::scratch` and `slot::counters`, from offset 0.
  std::vector<Launch> launches;
  Size scratch_bytes = 0;
  Size counter_bytes = 0;
};

// Each back end defines these two. `select` throws `Error` if it cannot do what is forced.
namespace cuda {
bool fuses(const ir::Range& range, const Gpu& gpu, const Options& options);
Selection select(Work& work, const Gpu& gpu, const Options& options);
}  // namespace cuda

namespace cpu {
bool fuses(const ir::Range& range, const Cpu& cpu, const Options& options);
Selection select(Work& work, const Cpu& cpu, const Options& options);
}  // namespace cpu

}  // namespace segfold::codegen
