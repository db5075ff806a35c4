// What reductions and scans share: from arrays of any rank down to one column of scalars.
#pragma once

#include "ir/trace/tracer.hpp"

namespace segfold::ir {

/// A monoid with its arrays and initial values. The axes of an initial value are the outermost of
/// those that the fold keeps.
class Folding {
 public:
  /// `axis_count` axes of the arrays have no counterpart in the initial values.
  Folding(const Tracer& tracer, const dynamic::Values& arrays, const dynamic::Monoid& monoid,
          const dynamic::Values& initial, int axis_count);

  Id length() const { return tracer_.common_extent(arrays_, 0); }
  void change_arrays(const std::function<Id(Id)>& change);
  void split(const dynamic::Value& segments);
  /// `extent`, which this axis of the initial values must share.
  Id with_initial(Id extent, int axis) const;
  void index_initial(Id index);

  /// Maps over `depth` outer axes.
  Ids for_rows(int depth, const std::function<Ids(Folding&)>& body) const;
  /// Maps over all but the outer axis. `body` has scalars: the elements at the variable `position`.
  Ids for_columns(Id position, const std::function<Ids(Folding&)>& body) const;

  /// Whether it is no monoid, but has `Monoid::of_whole`; and a column's results by that.
  bool takes_whole() const { return bool(monoid_.of_whole); }
  Ids of_whole(Id length, Id position) const;

  /// The `reduce` or `scan` of a column.
  Node node(Op op, Id length, Id position) const;
  /// A column's results from the state of `count` elements, which nodes like `member` read.
  Ids finish(const Node& member, Id count) const;

 private:
  const Tracer& tracer_;
  const dynamic::Monoid& monoid_;
  Ids arrays_;
  Ids initial_;
};

/// `Builder::reduce_by_index`, under the tracer's name.
dynamic::Values reduce_keyed(dynamic::Builder& builder, const Tracer& tracer,
                             const dynamic::Value& keys, Folding fold, Id bins, bool any_order);

}  // namespace segfold::ir
