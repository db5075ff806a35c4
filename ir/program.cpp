#include "ir/program.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "ir/views.hpp"

namespace segfold::ir {

Id Program::add(Node node) {
  verify(*this, node);
  Facts facts{infer_shape(node)};
  if (facts.shape.size() > max_rank) {
    fail("an array would have rank {}, and the limit is {}", facts.shape.size(), max_rank);
  }
  switch (node.op) {
    case Op::parameter:
      facts.on_host = facts.shape.empty() && parameters[node.index].element.type != Type::record;
      break;
    case Op::segments_total:
    case Op::segments_last: facts.on_host = lengths_of(graph_[node.operands[0]]) == no_node; break;
    case Op::constant:
    case Op::primitive:
    case Op::extent:
    case Op::flat_extent:
      facts.on_host = std::all_of(node.operands.begin(), node.operands.end(),
                                  [&](Id operand) { return is_on_host(operand); });
      break;
    default: break;
  }
  const Id id = graph_.add(std::move(node));
  if (id == facts_.size()) facts_.push_back(std::move(facts));
  return id;
}

Ids Program::infer_shape(const Node& node) {
  Ids extents;
  switch (node.op) {
    case Op::parameter:
      for (int axis = 0; axis < parameters[node.index].rank; ++axis) {
        extents.push_back(add({Op::extent, Type::i64, {}, node.index, std::uint64_t(axis)}));
      }
      break;
    case Op::generate: return shape_of_generate(node);
    case Op::at:
    case Op::gather: return shape_of_row(node.operands[0], node.operands[1]);
    case Op::concat: return shape_of_concat(node.operands[0]);
    case Op::stack:
      extents = shape(node.operands[0]);
      extents.insert(extents.begin(), add({Op::constant, Type::i64, {}, 0, node.operands.size()}));
      break;
    default: break;
  }
  return extents;
}

Id Program::segment_count(Id segments) {
  const Id lengths = lengths_of(graph_[segments]);
  return lengths != no_node ? shape(lengths)[0]
                            : add({Op::extent, Type::i64, {}, graph_[segments].index});
}

int Program::varying_axes(Id extent) const {
  if (graph_[extent].op != Op::ragged) return 0;
  const Id lengths = lengths_of(graph_[extent]);
  return lengths == no_node ? 1 : rank(lengths);
}

Ids Program::shape_of_generate(const Node& node) {
  const auto [extent, variable, body] = as_generate(node);
  Ids extents{extent};
  for (Id inner : shape(body)) {
    const Node& length = graph_[inner];
    const Id lengths = length.op == Op::ragged ? lengths_of(length) : inner;
    if (!contains(graph_.free(inner), variable)) {
      extents.push_back(inner);
    } else if (varying_axes(inner) + 1 != std::ssize(extents)) {
      fail(
          "map: the function returns arrays whose inner lengths differ from row to row, while "
          "their "
          "outer ones do not. Transpose them, so that the length that differs comes first");
    } else if (length.op == Op::segment_length && length.operands[1] == variable &&
               !contains(graph_.free(length.operands[0]), variable) &&
               (lengths_of(graph_[length.operands[0]]) == no_node ||
                segment_count(length.operands[0]) == extent)) {
      extents.push_back(length.operands[0]);
    } else {
      extents.push_back(add(
          {Op::ragged, Type::i64, {add({Op::generate, Type::i64, {extent, variable, lengths}})}}));
    }
  }
  return extents;
}

Ids Program::shape_of_row(Id array, Id index) {
  Ids extents(shape(array).begin() + 1, shape(array).end());
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    Id& extent = extents[axis];
    if (varying_axes(extent) <= axis) continue;
    extent = axis == 0 ? add({Op::segment_length, Type::i64, {extent, index}})
                       : add({Op::ragged,
                              Type::i64,
                              {add({Op::at, Type::i64, {lengths_of(graph_[extent]), index}})}});
  }
  return extents;
}

Ids Program::shape_of_concat(Id rows) {
  Ids extents(shape(rows).begin() + 1, shape(rows).end());
  extents[0] = add({Op::segments_total, Type::i64, {extents[0]}});
  for (int axis = 1; axis < std::ssize(extents); ++axis) {
    Id& extent = extents[axis];
    if (varying_axes(extent) < axis) continue;
    if (varying_axes(extent) == axis) fail("concat: the rows of each row must be its own");
    extent =
        add({Op::ragged, Type::i64, {add({Op::concat, Type::i64, {lengths_of(graph_[extent])}})}});
  }
  return extents;
}

}  // namespace segfold::ir
