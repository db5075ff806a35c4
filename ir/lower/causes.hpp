// What an error says of a fault.
//
// A fault flows as a boolean, and each condition that starts one is wrapped in an `Op::fault`,
// which names its site and its culprit. Nothing computes those until a fault has been found.
#pragma once

#include "ir/faults.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::ir {

class FaultSites {
 public:
  FaultSites(const Program& program, Graph& graph);

  /// The site of a check that belongs to a traced node, and concerns the value `about`.
  FaultSite site(FaultKind kind, Id node, Id about) const;
  FaultSite site(FaultKind kind, const Requirement& requirement) const;

  /// These return `condition` as a fault. Its culprit is a value; or its row if it has one, and
  /// otherwise the value, if there is one.
  Id with_value(FaultSite site, Id condition, Id value) const;
  Id with_row(FaultSite site, Id condition, Id value = no_node) const;
  /// For a flag that has brought `fault` through a loop or a table, and so has lost its culprit.
  Id carried(Id flag, Id fault, bool per_row = false) const;

 private:
  Id wrap(FaultSite site, Id condition, Culprit culprit, Id value) const;

  const Program& program_;
  Graph& graph_;
  Scalars scalars_;
  /// For each traced node, the parameter that it most plainly comes from.
  Ids sources_;
};

/// The bits of a `FaultSite` as a u32, and its culprit as an i32 or an i64.
struct Cause {
  Id site;
  Id culprit;
};

/// Wherever `fault` is true, one of its causes.
Cause cause_of(Graph& graph, Id fault);

}  // namespace segfold::ir
