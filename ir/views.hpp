// The operands of nodes, by name. An operand that a node may lack is then `no_node`.
#pragma once

#include "ir/graph.hpp"

namespace segfold::ir {

inline Id operand_or_none(const Node& node, std::size_t position) {
  return position < node.operands.size() ? node.operands[position] : no_node;
}

struct Generate {
  Id extent, variable, body;
};
inline Generate as_generate(const Node& node) {
  return {node.operands[0], node.operands[1], node.operands[2]};
}

/// A traced `reduce` or `scan`.
struct Reduce {
  Id extent, variable, elements, monoid, key, bin, bins;

  bool is_keyed() const { return key != no_node; }
};
inline Reduce as_reduce(const Node& node) {
  const Ids& all = node.operands;
  return {all[0],
          all[1],
          all[2],
          all[3],
          operand_or_none(node, 4),
          operand_or_none(node, 5),
          operand_or_none(node, 6)};
}

struct Iterate {
  Id state, condition, body;
};
inline Iterate as_iterate(const Node& node) {
  return {node.operands[0], node.operands[1], node.operands[2]};
}

struct Lambda {
  Id variable;
  const Ids& results;
};
inline Lambda as_lambda(const Graph& graph, Id lambda) {
  return {graph[lambda].operands[0], graph[graph[lambda].operands[1]].operands};
}

/// One of a monoid's operands.
inline Id part_of(const Graph& graph, Id monoid, MonoidPart part) {
  return graph[monoid].operands[part];
}
/// The identity of a monoid, or what one of its lambdas returns.
inline const Ids& results_of(const Graph& graph, Id monoid, MonoidPart part) {
  const Id operand = part_of(graph, monoid, part);
  return part == identity_part ? graph[operand].operands : as_lambda(graph, operand).results;
}

/// The lengths of Segments that a program computes, or `no_node` for a parameter.
inline Id lengths_of(const Node& segments) { return operand_or_none(segments, 0); }

/// A lowered `fold`, `loop` or `running`. Axes are outermost first.
struct Fold {
  const Ids& axes;
  const Ids& elements;
  Id monoid, key, bin;

  bool is_keyed() const { return key != no_node; }
};
inline Fold as_fold(const Graph& graph, Id id) {
  const Node& node = graph[id];
  return {graph[node.operands[0]].operands, graph[node.operands[1]].operands, node.operands[2],
          operand_or_none(node, 3), operand_or_none(node, 4)};
}

/// It holds `value` at `indices`, for each point of `axes` at which `guard` holds.
struct Table {
  const Ids& axes;
  Id value;
  const Ids& indices;
  const Ids& extents;
  Id guard;
};
inline Table as_table(const Graph& graph, Id id) {
  const Ids& all = graph[id].operands;
  return {graph[all[0]].operands, all[1], graph[all[2]].operands, graph[all[3]].operands, all[4]};
}

struct Load {
  Id guard;
  std::span<const Id> indices;
  std::uint32_t memory;
  std::int64_t offset;
};
inline Load as_load(const Node& node) {
  return {node.operands[0], std::span(node.operands).subspan(1), node.index,
          static_cast<std::int64_t>(node.immediate)};
}

}  // namespace segfold::ir
