// Prints the folds of a phase, which run side by side as one monoid.
#pragma once

#include <map>

#include "codegen/print/function.hpp"
#include "codegen/print/record.hpp"

namespace segfold::codegen {

struct PhaseText {
  ir::Phase phase;
  const PhaseInfo& facts;
  Record item;
  Record local;
  Record state;
  std::string text = {};
  /// Each fold's monoid, and where its members start in the state.
  std::vector<std::pair<ir::Id, std::size_t>> monoids = {};
  std::map<ir::Id, std::string> items = {};
};

/// Starts a function that sees only its arguments and the values of the call.
using NewFunction = std::function<FunctionPrinter()>;

void print_monoid(PhaseText& out, StageIndex& index, Size depth, const NewFunction& new_function);
/// What a scan needs beyond its monoid. `running` has the members of `Element` that take its
/// results.
void print_scan(PhaseText& out, const ir::Graph& graph,
                const std::map<ir::Id, std::string>& running, const NewFunction& new_function);
/// If a phase's scans only count the elements that meet a condition, that condition.
ir::Id counted_by(const ir::Graph& graph, const ir::Phase& scans);

}  // namespace segfold::codegen
