#include "ir/lower/cost.hpp"

#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"

namespace segfold::ir {

int own_cost(const Node& node) {
  if (node.op == Op::loop || node.op == Op::iterate) return costly;
  return node.op == Op::primitive ? primitives()[node.index].cost : 0;
}

bool is_costly(const Graph& graph, Id value, const std::function<bool(Id)>& given) {
  int cost = 0;
  walk(graph, {value}, [&](Id id) {
    if (cost >= costly || given(id)) return false;
    cost += own_cost(graph[id]);
    return true;
  });
  return cost >= costly;
}

}  // namespace segfold::ir
