// A traced program, before lowering.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.hpp"

namespace segfold::ir {

inline constexpr int max_state_bytes = 4096;
inline constexpr Id max_nodes = 1 << 21;
/// How many enclosing maps and reductions one value may depend on.
inline constexpr std::size_t max_nesting = 32;

struct Parameter {
  std::string name;
  bool is_segments = false;
  int rank = 0;
  ElementType element = {};
  /// One at offset 0, unless the element is a record. Segments have none.
  std::vector<dynamic::Field> fields = {};
};

struct Result {
  ElementType element;
  std::vector<dynamic::Field> fields;
  std::vector<Id> values;  // one per field, all of one shape
};

/// A condition on shapes. The host checks it before a call writes anything, if it knows the values,
/// and otherwise the device does.
struct Requirement {
  enum class Kind : std::uint8_t {
    equal_extents,   // a == b
    non_negative,    // 0 <= a
    slice_in_range,  // 0 <= a <= c and 0 <= b <= c
    segments_fit,    // last offset a <= length b
    bins_hold_keys,  // a bins > 0, or b keys == 0
    at_most,         // a <= b, which gives the host a bound for a size that depends on data
  };

  Kind kind = Kind::equal_extents;
  std::string operation;  // for the message
  std::vector<Id> values;
};

/// The nodes of one `group_by`, from which `reduce_groups_by_key` may rewrite it.
struct Grouping {
  /// One integer for each element, and their `Op::sort`.
  Id keys, sort;
  /// The number of groups, and their Segments.
  Id count, segments;
  /// The position of each place of the order; and for each group its key, and its first position.
  Id positions, distinct, firsts;
};

class Program {
 public:
  std::vector<Parameter> parameters;
  std::vector<Result> results;
  std::vector<Requirement> requirements;
  /// For errors: the operation that made a node which the device checks. Text does not keep it.
  std::map<Id, std::string> operations;
  /// While it is being traced.
  std::vector<Grouping> groupings;

  /// Checks the node against its operands and the parameters, and throws `Error` if it is ill
  /// formed. Any node that it accepts is safe to lower and run, in a program that `verify` accepts.
  Id add(Node node);

  const Graph& graph() const { return graph_; }
  const Node& operator[](Id id) const { return graph_[id]; }
  /// Extents, outermost first. They are nodes that `add` makes as needed, so they may follow `id`.
  const Ids& shape(Id id) const { return facts_[id].shape; }
  int rank(Id id) const { return static_cast<int>(shape(id).size()); }
  /// Whether a scalar follows from constants, extents and scalar parameters alone.
  bool is_on_host(Id id) const { return facts_[id].on_host; }
  /// The number of segments.
  Id segment_count(Id segments);
  /// How many axes, counting outward from its own, an extent in a shape varies along.
  int varying_axes(Id extent) const;

 private:
  struct Facts {
    Ids shape;
    bool on_host = false;
  };

  Ids infer_shape(const Node& node);
  Ids shape_of_generate(const Node& node);
  Ids shape_of_row(Id array, Id index);
  Ids shape_of_concat(Id rows);

  Graph graph_;
  std::deque<Facts> facts_;
};

/// Throws `Error` unless the operands of `node` exist and suit it.
void verify(const Program& program, const Node& node);
void verify(const Parameter& parameter);
void verify(const Program& program, const Result& result);
/// Checks what concerns the whole: declarations, results, requirements and scopes.
void verify(const Program& program);

/// The types of a tuple's items.
std::vector<Type> types_of(const Graph& graph, Id tuple);

}  // namespace segfold::ir

namespace segfold::dynamic {

/// The library's way into the opaque handles.
struct Access {
  static const ir::Program& program(const Definition& definition) {
    if (!definition.program_)
      throw Error("the definition is empty. Get one from a Builder, or parse one");
    return *definition.program_;
  }
  static Definition definition(std::shared_ptr<const ir::Program> program) {
    Definition definition;
    definition.program_ = std::move(program);
    return definition;
  }

  static ir::Program& program(const Builder& builder) { return *builder.program_; }
  /// `no_node` if it is another program's.
  static ir::Id node_in(const ir::Program& program, const Value& value) {
    return value.program_.get() == &program ? value.node_ : ir::no_node;
  }
  /// Throws if the value is empty or belongs to another builder.
  static ir::Id node(const Builder& builder, const Value& value);
  static Value value(const Builder& builder, ir::Id node);
};

}  // namespace segfold::dynamic
