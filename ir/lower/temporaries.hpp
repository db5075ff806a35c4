// Values that pass from one stage to another.
#pragma once

#include <unordered_map>

#include "ir/stage.hpp"
#include "ir/views.hpp"

namespace segfold::ir {

struct Producer {
  int stage = 0;
  int phase = 0;
  Id place = no_node;  // of a table
};

/// By fold, table, or place of computed offsets.
using Producers = std::unordered_map<Id, Producer>;

/// A place in a new row-major array.
Id new_temporary(Schedule& schedule, Type type, const Ids& extents, Ids indices, Id guard);

/// Adds `condition` to one of a phase's faults. Either may be missing.
void add_fault(Graph& graph, Id& faults, Id condition);

/// Turns every use of a table, or of another stage's results, into a load. Turns folds that only
/// report faults into the faults of their phase, and lists each phase's scans.
void connect_stages(std::vector<Stage>& stages, const Producers& producers, Schedule& schedule);

}  // namespace segfold::ir
