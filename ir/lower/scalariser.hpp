// The first pass of lowering, whose methods are in scalarise*.cpp.
//
// Axes are canonical: one is known by its extent's identity, and by a level one above those of the
// axes that its loop depends on. So reductions over one range get the same axis, and share their
// loads.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <unordered_set>

#include "ir/lower/accesses.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/survey.hpp"

namespace segfold::ir {

class Scalariser {
 public:
  Scalariser(const Program& program, const Call& call, const Sizes& sizes, Schedule& schedule);

  std::vector<Output> run();

 private:
  /// A fault is a value too: a boolean that flows beside the value that it spoils.
  struct Lowered {
    Id value = no_node;
    Id fault = no_node;
  };

  /// The axes that run over some traced extents, and the index along each of those.
  struct Nest {
    Id fault = no_node;
    Ids axes = {};
    Ids indices = {};
  };

  /// Traced variables and their lowered values. Later entries hide earlier ones.
  using Scope = std::vector<std::pair<Id, Id>>;

  template <class Value>
  using ByIds = std::unordered_map<Ids, Value, boost::hash<Ids>>;

  // Scalars.
  std::vector<Output> lower_results();
  /// The element of `id` at `indices`.
  Lowered lower(Id id, const Scope& scope, const Ids& indices = {});
  Lowered compute(Id id, const Scope& scope, const Ids& indices);
  /// The node, followed by the values of its free variables.
  Ids instance(Id id, const Scope& scope) const;
  /// The axes and lambda variables that a node depends on.
  Ids surroundings(Id id, const Scope& scope) const;
  std::uint32_t level_inside(Id id, const Scope& scope) const;
  Lowered faulty(Lowered value, Id fault) const;
  Lowered only_if(Lowered value, Id condition) const;
  Lowered select(Lowered condition, Lowered a, Lowered b) const;
  Lowered primitive(const Node& node, const Scope& scope);
  Lowered flat_arithmetic(Op op, Lowered a, Lowered b) const;

  std::uint32_t parameter_of(Id id) const {
    const Node& segments = program_[program_[id].operands[0]];
    if (lengths_of(segments) != no_node) throw Error("computed Segments cannot be lowered");
    return segments.index;
  }

  // Arrays.
  /// With `by_segment`, the first extent that is all elements of some Segments becomes two axes.
  Nest nest_over(const Ids& extents, const Scope& scope, std::uint32_t level, bool by_segment);
  /// Takes a flattened extent apart, if `depth` allows. Returns the index.
  Id add_axes(Id extent, const Scope& scope, std::uint32_t level, int depth, Nest& nest);
  Id add_axis(Id extent, std::uint32_t level, Nest& nest) const;
  /// The segment and the index along it, if `index` into a concat came from `nest_over`.
  const Ids* ragged_index(Id concat, Id index) const;
  Lowered stack(const Node& node, const Scope& scope, const Ids& indices);
  Lowered element(Id id, Scope scope, const Ids& indices);
  /// About how many times an expression over these axes is evaluated.
  Real evaluations(const Ids& axes) const;
  bool is_stored(Id id, const Scope& scope, const Ids& indices);
  Lowered look_up(Id id, const Scope& scope, const Ids& indices);

  // Reductions.
  Lowered reduce(Id id, const Scope& outside);
  Ids lower_items(Id tuple, const Scope& scope, Id& fault);
  /// If a monoid's own functions can fault, a last member of its state and elements carries that.
  Id lower_monoid(Id id, Scope scope, Ids& elements);
  Id fault_monoid() const;

  const Program& program_;
  const Call& call_;
  const Sizes& sizes_;
  Graph& graph_;
  Scalars scalars_;
  Accesses accesses_;
  std::vector<NodeSurvey> survey_;
  std::vector<bool> stored_;
  Id no_fault_;
  std::unordered_set<Id> newly_stored_;
  std::size_t steps_ = 0;
  ByIds<Lowered> lowered_;
  ByIds<Ids> first_uses_;
  ByIds<Ids> ragged_indices_;
};

}  // namespace segfold::ir
