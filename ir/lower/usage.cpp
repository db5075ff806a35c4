#include "ir/lower/usage.hpp"

#include <algorithm>

#include "ir/lower/cost.hpp"
#include "ir/views.hpp"

namespace segfold::ir {
namespace {

/// In reductions, and in primitives. The host compiler's time for a kernel is quadratic in those.
constexpr int longest_chain = 8;
constexpr int greatest_depth = 2000;
constexpr std::size_t most_gates = 4;

int cost_of(const Graph& graph, Id id, const std::vector<NodeUsage>& nodes) {
  const Node& node = graph[id];
  if (node.op == Op::result || node.op == Op::prefix) return costly;
  if (node.op == Op::concat || node.op == Op::filter_index || node.op == Op::ragged ||
      node.op == Op::sort)
    return 0;
  const bool indexes = node.op == Op::at || node.op == Op::gather;
  // Indexing an array of memory is a load; indexing any other is free.
  int cost = indexes && graph[node.operands[0]].op == Op::parameter ? 1 : own_cost(node);
  for (const Id operand : node.operands) {
    const Ids& free = graph.free(operand);
    const bool repeated = node.op == Op::generate    ? contains(free, as_generate(node).variable)
                          : node.op == Op::primitive ? free.size() == graph.free(id).size()
                                                     : true;
    if (repeated) cost = std::min(cost + nodes[operand].cost, costly);
  }
  return cost;
}

/// Whether lowering may round it up to a bound.
bool is_dynamic(const Program& program, Id extent) {
  const Node& node = program[extent];
  return !program.is_on_host(extent) &&
         (node.op != Op::segment_length || lengths_of(program[node.operands[0]]) != no_node);
}

bool has_dynamic_extent(const Program& program, const Node& node) {
  return (node.op == Op::generate || node.op == Op::reduce || node.op == Op::scan) &&
         is_dynamic(program, node.operands[0]);
}

bool iterates(const Program& program, const Node& node) {
  if (node.op != Op::reduce) return node.op == Op::iterate;
  // A filter is a mask on the loop over its source.
  Id extent = node.operands[0];
  while (program[extent].op == Op::filter_extent)
    extent = program.shape(program[extent].operands[0])[0];
  return is_dynamic(program, extent);
}

}  // namespace

std::vector<NodeUsage> usage_of(const Program& program) {
  const Graph& graph = program.graph();
  std::vector<NodeUsage> nodes(graph.size());
  std::vector<int> chain(graph.size());
  std::vector<int> depth(graph.size());
  for (Id id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    nodes[id].cost = cost_of(graph, id, nodes);
    for (const Id operand : node.operands) {
      chain[id] = std::max(chain[id], chain[operand]);
      depth[id] = std::max(depth[id], depth[operand] + int{node.op == Op::primitive});
    }
    const bool is_keyed =
        node.op == Op::reduce && as_reduce(node).is_keyed() && node.index != by_rank_flag;
    nodes[id].needs_rectangle = node.op == Op::concat || is_keyed;
    nodes[id].iterates = iterates(program, node);
    for (const Id operand : node.operands) {
      nodes[id].needs_rectangle |= nodes[operand].needs_rectangle && !graph.free(operand).empty();
      nodes[id].iterates |= nodes[operand].iterates;
    }
    if (node.op == Op::filter_extent) nodes[node.operands[0]].filter_extent = id;
    if (node.op == Op::reduce) ++chain[id];
    if (is_keyed) nodes[as_reduce(node).bin].is_bin = true;
    if (node.op == Op::prefix || node.op == Op::filter_index)
      nodes[node.operands[1]].is_sequential = true;
    if (node.op == Op::prefix) nodes[node.operands[1]].indexes_scan = true;
    if (node.op == Op::generate && (chain[id] >= longest_chain || depth[id] >= greatest_depth)) {
      nodes[id].ends_chain = true;
      chain[id] = depth[id] = 0;
    }
  }
  std::vector<bool> is_always_used(graph.size());
  for (const Result& result : program.results) {
    for (const Id id : result.values) is_always_used[id] = true;
  }
  std::vector<bool> is_used = is_always_used;
  for (Id id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    // All uses of this one see the same faults, so one that is never dropped decides.
    if (node.op == Op::reduce && is_always_used[id] &&
        set_difference(graph.free(id), {as_reduce(node).bin}).empty()) {
      nodes[id].maskable = false;
      nodes[id].gates.clear();
    }
    if (node.op == Op::guard) nodes[node.operands[1]].is_check = true;
    for (const Id part : nodes[id].is_check&& node.is(Primitive::bit_and) ? node.operands : Ids())
      nodes[part].is_check = true;
    const bool masks =
        node.is(Primitive::select) || node.op == Op::iterate || has_dynamic_extent(program, node);
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const Id operand = node.operands[position];
      const bool may_drop = node.op == Op::stack || (masks && position > 0);
      auto gates = nodes[id].gates;
      const bool is_gated = may_drop && node.is(Primitive::select) && gates.size() < most_gates &&
                            program.is_on_host(node.operands[0]);
      if (is_gated) gates.emplace_back(node.operands[0], position == 1);
      nodes[operand].maskable |= nodes[id].maskable || (may_drop && !is_gated) ||
                                 (is_used[operand] && nodes[operand].gates != gates);
      nodes[operand].gates = std::move(gates);
      is_used[operand] = true;
      if (is_always_used[id] && !may_drop) is_always_used[operand] = true;
    }
  }
  return nodes;
}

}  // namespace segfold::ir
