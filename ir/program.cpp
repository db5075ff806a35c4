#include "ir/program.hpp"

#include <algorithm>

#include "ir/fail.hpp"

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
    case Op::constant:
    case Op::primitive:
    case Op::extent:
    case Op::flat_extent:
    case Op::segments_total:
    case Op::segments_last:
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
    case Op::generate:
      extents.push_back(node.operands[0]);
      for (Id inner : shape(node.operands[2])) {
        if (contains(graph_.free(inner), node.operands[1])) {
          const Node& length = graph_[inner];
          if (extents.size() > 1 || length.op != Op::segment_length ||
              length.operands[0] != node.operands[1]) {
            fail(
                "map: the function returns arrays whose lengths differ from row to row. Only rows "
                "of split may do that, whole: reduce the others to scalars inside the function");
          }
          inner = add({Op::ragged, Type::i64, {}, length.index});
        }
        extents.push_back(inner);
      }
      break;
    case Op::at:
    case Op::gather:
      extents = shape(node.operands[0]);
      extents.erase(extents.begin());
      if (!extents.empty() && graph_[extents[0]].op == Op::ragged) {
        extents[0] =
            add({Op::segment_length, Type::i64, {node.operands[1]}, graph_[extents[0]].index});
      }
      break;
    case Op::stack:
      extents = shape(node.operands[0]);
      extents.insert(extents.begin(), add({Op::constant, Type::i64, {}, 0, node.operands.size()}));
      break;
    case Op::concat:
      extents = shape(node.operands[0]);
      extents.erase(extents.begin());
      extents[0] = add({Op::segments_total, Type::i64, {}, graph_[extents[0]].index});
      break;
    default: break;
  }
  return extents;
}

}  // namespace segfold::ir
