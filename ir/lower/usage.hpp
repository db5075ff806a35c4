// What scalarising needs to know about the traced program as a whole.
#pragma once

#include <vector>

#include "ir/program.hpp"

namespace segfold::ir {

struct NodeUsage {
  /// Instructions for one element, saturating, without what is computed once for many elements.
  int cost = 0;
  /// A fault in it may be dropped further on, by a `select` or a mask.
  bool maskable = false;
  /// Unless it is maskable: the conditions of the call, with their values, under which it is used.
  std::vector<std::pair<Id, bool>> gates = {};
  /// A condition that a `guard` checks.
  bool is_check = false;
  /// A variable that counts the bins of a keyed reduction.
  bool is_bin = false;
  /// A variable that indexes a scan or a filter, which give their elements only in order.
  bool is_sequential = false;
  bool indexes_scan = false;
  /// Of a mask: the node that counts it.
  Id filter_extent = no_node;
  /// It holds a loop whose length the data sets.
  bool iterates = false;
  /// An array at the end of a long chain: of reductions, each of which would recompute the last,
  /// or of more primitives than one kernel should have.
  bool ends_chain = false;
  /// It holds a concat or a keyed reduction that depends on the indices around it. Those need a
  /// stage, and so cannot be fused into a ragged or data-dependent range.
  bool needs_rectangle = false;
};

std::vector<NodeUsage> usage_of(const Program& program);

}  // namespace segfold::ir
