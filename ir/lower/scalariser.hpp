// The first pass of lowering, whose methods are in scalarise*.cpp.
//
// Axes are canonical: one is known by its extent's identity, and by a level one above those of the
// axes that its loop depends on. So reductions over one range get the same axis, and share their
// loads.
//
// A size that depends on data is a host bound and a value on the device. Its axis runs over the
// bound, with a mask. A filter is the same, except that its index is a running count of the mask.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <set>
#include <unordered_set>

#include "ir/lower/accesses.hpp"
#include "ir/lower/causes.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/tables.hpp"
#include "ir/lower/usage.hpp"

namespace segfold::ir {

class Scalariser {
 public:
  Scalariser(const Program& program, const Sizes& sizes, Schedule& schedule);

  std::vector<Output> run();

 private:
  /// A fault is a value too: a boolean that flows beside the value that it spoils.
  struct Lowered {
    Id value = no_node;
    Id fault = no_node;
  };

  struct Scope {
    /// Traced variables and their lowered values. Later entries hide earlier ones.
    std::vector<std::pair<Id, Id>> bindings = {};
    /// Unless all of these hold, the value is dropped, and so its loops must take no step.
    Ids conditions = {};
  };

  /// How the indices of a traced extent are visited: in order, at the active points of `axes`.
  struct Range {
    Id index;
    Ids axes;
    Id active;
    /// Of the extent as a whole, and of one point.
    Id fault;
    Id point_fault;
    /// The index in a filter's mask, or the segment of a concat and the index along it.
    Ids sources = {};
    /// Whether inactive points have indices of their own, past those of the active ones.
    bool is_dense = true;
    /// What `sources` index, since equal extents may come from different ones: the lowered extent
    /// of that mask, or those traced Segments.
    Id source_of = no_node;
  };

  /// What the user of a range needs of it.
  struct Needs {
    bool one_axis = false;
    /// The index must be that axis.
    bool plain_axis = false;
    /// It will be stored, so it needs a host bound.
    bool bound = false;
    /// All elements of some Segments may become two axes.
    bool by_segment = false;
    /// A row of any computed length runs along offsets, whatever picks it.
    bool ragged_axis = false;
  };

  using Body = std::function<Lowered(const std::vector<Range>&, const Scope&)>;
  template <class Value>
  using ByIds = std::unordered_map<Ids, Value, boost::hash<Ids>>;

  // scalarise.cpp: outputs and scalars.
  void lower_result(const Result& result, std::uint32_t memory);
  void check_on_device(const Requirement& requirement);
  void add_check(Id fault);
  void drop_unread_offsets();
  /// The element of `id` at `indices`.
  Lowered lower(Id id, const Scope& scope, const Ids& indices = {});
  Lowered compute(Id id, const Scope& scope, const Ids& indices);
  /// The node, followed by the values of its free variables.
  Ids instance(Id id, const Scope& scope) const;
  /// The axes and lambda variables that a node depends on.
  Ids enclosing_axes(Id id, const Scope& scope) const;
  std::uint32_t level_inside(Id id, const Scope& scope) const;
  std::uint32_t level_above(const Ids& axes) const;
  /// With only what concerns that element of the node.
  Scope scope_of(Id id, const Scope& scope, const Ids& indices = {}) const;
  Scope assuming(Scope scope, Id condition) const;
  Lowered faulty(Lowered value, Id fault) const;
  Lowered guard(Id id, const Scope& scope);
  Lowered select(Lowered condition, Lowered a, Lowered b) const;
  Lowered primitive(Id id, const Scope& scope);
  Lowered flat_arithmetic(Op op, Lowered a, Lowered b) const;

  // scalarise_ranges.cpp.
  /// `find_range` then knows the range by its index.
  Range range_over(Id extent, const Scope& scope, std::uint32_t level, Needs needs);
  std::vector<Range> ranges_over(const Ids& extents, const Scope& scope, std::uint32_t level,
                                 Needs needs);
  /// The range whose index this is, if it covers the extent and the node does not depend on it.
  const Range* find_range(Id index, Id extent, Id id, const Scope& scope);
  Id value_of_extent(Id extent, const Scope& scope);
  Id canonical_extent(Id value) const;
  /// The range by segment whose index this is, if it is that of the concat.
  const Range* find_segments(Id concat, const Scope& scope, Id index);
  Range enumerate(Id extent, const Scope& scope, std::uint32_t level, Needs needs);
  Range axis_over(Id extent, std::uint32_t level) const;
  Range filtered_range(Id mask, const Scope& scope, std::uint32_t level, Needs needs);
  /// Gives the range the index that counts its active points.
  Range ranked(Range range) const;
  Range bounded_range(Id extent, const Scope& scope, std::uint32_t level, Needs needs);
  /// Whether it holds a loop whose length nothing but the data limits.
  bool may_not_end(Id id);
  /// The narrowest type that can count the points of the axes.
  Type count_type(const Ids& axes) const;
  /// One range for a nest of them. It has no index.
  Range joined(const std::vector<Range>& ranges) const;

  // scalarise_segments.cpp.
  Lowered segments_value(Id id, const Scope& scope);
  /// Of a parameter's unchecked offsets, which must then rise.
  Id unchecked_total(Id segments);
  /// No plan serves unchecked offsets that span more than `most_unchecked_span`.
  void check_span(std::uint32_t parameter);
  /// The scalar expression behind one of computed lengths, and its scope.
  std::optional<std::pair<Id, Scope>> length_expression(Id segments, Scope scope, Id segment);
  Lowered length_of(Id segments, const Scope& scope, Id segment);
  /// The memory that holds the offsets of Segments that depend on no variable.
  std::uint32_t offsets_of(Id segments);
  Lowered running_length(Id segments, const Scope& scope, const Range& range, bool exclusive);
  Lowered begin_of(Id segments, const Scope& scope, Id segment);
  /// The segment that holds an element of a concat, and the index along it.
  Ids locate(Id segments, const Scope& scope, Id index);
  std::optional<Range> range_along(Id segments, const Scope& scope, Id segment, std::uint32_t level,
                                   Needs needs);
  /// An extent that differs from row to row, as a ragged axis with offsets of its own.
  std::optional<Range> range_along_own_offsets(Id extent, const Scope& scope, std::uint32_t level);
  Range range_by_segment(Id total, const Scope& scope, std::uint32_t level);

  // scalarise_arrays.cpp.
  /// The memory that holds a long stack of constants, or of such stacks.
  std::optional<std::uint32_t> constants_of(Id stack);
  Lowered stack(Id id, const Scope& scope, const Ids& indices);
  Lowered array(Id id, const Scope& scope, const Ids& indices);
  Lowered element(Id id, Scope scope, const Ids& indices);
  /// Of a known extent, or one that a ragged row of an argument encloses.
  std::optional<Real> typical_length(Id extent) const;
  /// The same for a whole row.
  std::optional<Real> mean_row_length(Id extent) const;
  bool is_worth_storing(Id id, const Scope& scope, const Ids& indices);
  /// Stores what `body` gives, and reads it at `indices`. Nothing if no stage could do so.
  std::optional<Lowered> stored(Id id, const Scope& scope, const Ids& extents, Needs needs,
                                const Ids& indices, const Body& body);
  /// For a value that only a walk over the whole extent can give.
  Lowered at_index(Id id, const Scope& scope, Id extent, Id index, const Body& body);

  // scalarise_loops.cpp.
  Lowered reduce(Id id, const Scope& outside);
  Lowered prefix(Id id, const Scope& scope);
  Lowered iterate(Id id, const Scope& scope);
  /// A fold of the active points, on behalf of the traced node `id`. `keyed` is empty, or the key,
  /// the bin, and the key's fault.
  Lowered fold(Id id, const Range& range, Ids elements, Id monoid, Id element_fault,
               std::uint32_t flags = 0, const Ids& keyed = {});
  Lowered count(Id id, const Range& range);
  /// A scan of the active points. `name` tells it from others.
  Id running(const Range& range, Ids elements, Id monoid, std::uint64_t name) const;
  Id member(Id loop, std::size_t position, bool exclusive = false) const;
  Ids lower_items(Id tuple, const Scope& scope, Id& fault);
  Ids lower_lambda(Id lambda, Id variable, Scope scope, Id& fault);
  /// If a monoid's own functions can fault, a last member of its state and elements carries that.
  Id lower_monoid(Id id, const Scope& scope, Ids& elements);

  // scalarise_sorts.cpp.
  /// The distinct keys of a range. `keys` is a value for each point of `bin`.
  struct Ranks {
    Range range;
    Id key, bin, count, keys, fault;
  };
  /// Whether any active point has a fault.
  Id any_fault(Id id, const Range& range, Id element_fault);
  Lowered sorted_element(Id id, const Scope& outside);
  /// For rows that no stage can sort. Each place takes about log n passes over the row.
  Lowered selected_element(Id id, const Scope& scope, Id place);
  Ranks ranks_of(Id id, Id extent, const std::function<Lowered(const Scope&, Id)>& key_at);
  /// Stores a value of each bin, and reads that of one group.
  Id of_group(const Ranks& ranks, Id value, Id group);
  Lowered distinct_keys(Id id, const Scope& scope);
  Lowered reduce_by_rank(Id id, const Scope& outside);

  // scalarise_flatten.cpp.
  /// The axis over the elements of all segments, and the position that each of its points has.
  Range flat_range(const RaggedAxis& rows, std::uint32_t level);
  /// A keyed fold within each ragged row becomes one over all rows, whose bins lie end to end.
  /// Returns a tuple of its results.
  std::optional<Id> flatten_keyed(Id keyed_fold, const Range& range);
  /// If the Segments are those of filtered rows, whose mask does not depend on the row: one filter
  /// of all rows. Its sources are the position within the rows, and what takes its place.
  std::optional<Range> flat_filter(Id segments);
  /// Rewrites the stores of a concat as those of its flat filter, unless they depend on the row.
  void flatten_stores(Id segments, const Range& by_segment, std::vector<Output>& outputs);
  /// Rewrites values for each point of `segment`, a new axis, in place of the one that `picked`
  /// gives. Nothing if they depend on the pick in any other way.
  std::optional<Ids> for_all_segments(const Ids& values, Id picked, Id segment);

  const Program& program_;
  const Sizes& sizes_;
  Schedule& schedule_;
  Graph& graph_;
  Scalars scalars_;
  Accesses accesses_;
  FaultSites sites_;
  std::vector<NodeUsage> usage_;
  std::vector<bool> stored_;
  Id no_fault_;
  Id always_;
  std::unordered_set<Id> newly_stored_;
  std::size_t steps_ = 0;
  ByIds<Lowered> lowered_;
  ByIds<Ids> first_uses_;
  /// By index and extent.
  ByIds<Range> ranges_;
  ByIds<std::uint32_t> offsets_;
  std::unordered_map<Id, std::optional<std::uint32_t>> constants_;
  std::set<Ids> written_offsets_;
  std::unordered_map<Id, bool> may_not_end_;
  /// The axes and condition of each check of keys that is always raised.
  std::set<Ids> checked_keys_;
  std::vector<Output> outputs_;
};

}  // namespace segfold::ir
