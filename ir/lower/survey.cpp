#include "ir/lower/survey.hpp"

#include <algorithm>

#include "ir/lower/passes.hpp"
#include "ir/primitives.hpp"

namespace segfold::ir {
namespace {

constexpr int longest_chain = 8;

int cost_of(const Graph& graph, Id id, const std::vector<NodeSurvey>& nodes) {
  const Node& node = graph[id];
  if (node.op == Op::result) return costly;
  if (node.op == Op::concat) return 0;
  const bool indexes = node.op == Op::at || node.op == Op::gather;
  // Indexing an array of memory is a load; indexing any other is free.
  int cost = node.op == Op::primitive ? primitives()[node.index].cost
             : indexes && graph[node.operands[0]].op == Op::parameter ? 1
                                                                      : 0;
  for (const Id operand : node.operands) {
    const Ids& free = graph.free(operand);
    const bool repeated = node.op == Op::generate    ? contains(free, node.operands[1])
                          : node.op == Op::primitive ? free.size() == graph.free(id).size()
                                                     : true;
    if (repeated) cost = std::min(cost + nodes[operand].cost, costly);
  }
  return cost;
}

}  // namespace

std::vector<NodeSurvey> survey(const Program& program) {
  const Graph& graph = program.graph();
  std::vector<NodeSurvey> nodes(graph.size());
  std::vector<int> chain(graph.size());
  for (Id id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    nodes[id].cost = cost_of(graph, id, nodes);
    for (const Id operand : node.operands) chain[id] = std::max(chain[id], chain[operand]);
    nodes[id].needs_rectangle =
        node.op == Op::concat || (node.op == Op::reduce && node.operands.size() > 4);
    for (const Id operand : node.operands) {
      nodes[id].needs_rectangle |= nodes[operand].needs_rectangle && !graph.free(operand).empty();
    }
    if (node.op == Op::reduce) {
      ++chain[id];
      if (node.operands.size() > 4) nodes[node.operands[5]].is_bin = true;
    }
    if (node.op == Op::generate && chain[id] >= longest_chain) {
      nodes[id].ends_chain = true;
      chain[id] = 0;
    }
  }
  for (Id id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      nodes[node.operands[position]].maskable |= nodes[id].maskable || node.op == Op::stack ||
                                                 (node.is(Primitive::select) && position > 0);
    }
  }
  return nodes;
}

}  // namespace segfold::ir
