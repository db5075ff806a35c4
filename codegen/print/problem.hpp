#pragma once

#include <functional>
#include <string>
#include <vector>

#include "codegen/stage_info.hpp"
#include "ir/accumulators.hpp"

namespace segfold::codegen {

/// What a planner promises of its kernel.
struct ProblemOptions {
  /// No element passes through more steps and combines. Float sums keep their own type if that is
  /// few enough, and otherwise their `State` is wider.
  Size depth = ir::unbounded_depth;
  /// The same for the scans.
  Size scan_depth = ir::unbounded_depth;
  /// Every phase gets the same `Element`, in which `map` then leaves costly values for later ones.
  bool save_values = false;
  /// The CPU's lanes hold neighbours along the innermost segment axis, and one element.
  bool lanes_hold_columns = false;
  /// Compiled in as each access's `alignment`, which is otherwise 1.
  std::function<int(const Access&)> alignment = {};
};

/// `struct Problem` in namespace `sf`, as common/kernels/problem.hpp describes it.
struct Problem {
  std::string source;
  /// A kernel's own arguments follow these, from `Problem::word_count`.
  std::vector<Word> words;
  /// Of the largest record in the arena, or 0 if there is none.
  int arena_rows = 0;
  int segment_members = 0;
};

Problem print_problem(const StageInfo& info, const ProblemOptions& options);

}  // namespace segfold::codegen
