// Arrays that lowering stores. A table depends on no axis around it, so only the indices of its
// lookups change when axes are rewritten.
#pragma once

#include "ir/lower/scalars.hpp"

namespace segfold::ir {

/// What a `Table` holds, for each point of the axes around it too, and where it is read.
struct TableUse {
  Id value;
  Ids axes = {};
  Ids writes = {};
  Ids extents = {};
  Ids reads = {};
  /// Of the writes and of the read. `no_node` is always.
  Id is_kept = no_node;
  Id is_written = no_node;
};

/// Returns the lookup.
Id through_table(Schedule& schedule, TableUse use);

/// Among the arguments and results. A table of so many values is in proportion to the call.
Size longest_extent(const Schedule& schedule);
/// Whether a stage can run over the axes, and a value for each point would be no larger than the
/// data suggests. The bound of computed segments may be far above what they hold.
bool can_store(const Schedule& schedule, const Ids& axes);

/// Outermost first.
Ids by_level(const Graph& graph, Ids axes);

}  // namespace segfold::ir
