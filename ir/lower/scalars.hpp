// Building and rewriting the lowered graph.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/stage.hpp"
#include "ir/views.hpp"

namespace segfold::ir {

/// Makes nodes, simplified where that changes no bits.
class Scalars {
 public:
  explicit Scalars(Graph& graph) : graph_(graph) {}

  Id constant(Literal literal) const;
  template <class T>
  Id constant(T value) const {
    return constant(Literal::of(value));
  }
  /// A value that reaches the kernel as an argument. Sizes with one tag and identity are one node.
  Id size(Size value, Type type = Type::i64, std::uint32_t tag = 0) const {
    return graph_.add_size(type, value, tag);
  }
  Id apply(Primitive primitive, Ids operands) const;
  Id either(Id a, Id b) const { return apply(Primitive::bit_or, {a, b}); }
  Id both(Id a, Id b) const { return apply(Primitive::bit_and, {a, b}); }
  Id negated(Id a) const { return apply(Primitive::bit_not, {a}); }
  Id cast(Id value, Type type) const;
  Id tuple(Ids items) const;
  Id component(Id variable, std::uint32_t argument, std::size_t position, Type type) const;
  Ids components(Id variable, std::uint32_t argument, const std::vector<Type>& types) const;
  /// From the results of the first two, five or six parts, in the order of `MonoidPart`.
  Id monoid(Id variable, std::vector<Ids> parts, std::uint32_t flags) const;
  /// The condition and the next state are in terms of the variable.
  Id iterate(Id variable, Ids state, Id condition, Ids next) const;
  Id add(Node node) const;
  /// The node with other operands.
  Id rebuild(Id id, Ids operands) const;

  /// Replaces whole nodes, each of which must depend on one of `variables`.
  Ids substitute(const Ids& roots, const Ids& variables,
                 std::unordered_map<Id, Id> replacements) const;
  /// The results of a lambda that holds no loop.
  Ids call(Id lambda, const std::vector<Ids>& arguments) const;

 private:
  Graph& graph_;
};

bool is_constant(const Graph& graph, Id id, std::uint64_t bits);
/// The value of an i64 constant or size.
std::optional<Size> known_value(const Graph& graph, Id id);
/// The extent of an axis, if it is a size.
std::optional<Size> extent_of(const Graph& graph, Id axis);
/// Whether all are axes whose extents are sizes.
bool is_rectangular(const Graph& graph, const Ids& axes);
/// The number of points, saturating, of rectangular axes.
Size volume(const Graph& graph, const Ids& axes);

/// An axis along ragged segments, all of which another axis counts. Its own value is the rank of an
/// element in its segment, and `Op::position` is the element's place among those of all segments.
struct RaggedAxis {
  Id segment, begin, length;
  std::uint32_t offsets;  // the memory
};
/// Whatever gives the segment.
std::optional<RaggedAxis> along_segment(const Graph& graph, Id axis);
std::optional<RaggedAxis> as_ragged(const Schedule& schedule, Id axis);
/// Where a row starts in an array that holds the elements of all segments, and that array's length.
struct RowStorage {
  Id start;
  Size length;
};
RowStorage storage_of(Schedule& schedule, const RaggedAxis& row);
/// Whether it is rectangular or ragged.
bool is_stageable(const Schedule& schedule, Id axis);
/// Whether a stage can run over all these axes: at most one is ragged, and the rest rectangular.
bool can_stage(const Schedule& schedule, const Ids& axes);

/// About how many points the axes have. One whose length varies freely counts as very long.
Real evaluations(const Schedule& schedule, const Ids& axes);
/// Whether it is a load or a lookup that goes to the adjacent element with each step of the axis.
bool reads_along(const Schedule& schedule, Id id, Id axis);

/// Whether the address of a load or a lookup depends on what another one reads.
bool is_indirect(const Graph& graph, Id id);

/// Visits each node under `roots` once, users first. `enter` says whether to go on to its operands.
void walk(const Graph& graph, const Ids& roots, const std::function<bool(Id)>& enter);
/// Visits the nodes under `root` that are not `done`, operands first. A visit makes a node done.
void walk_up(const Graph& graph, Id root, const std::function<bool(Id)>& done,
             const std::function<void(Id)>& visit);

}  // namespace segfold::ir
