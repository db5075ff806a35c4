#include "ir/graph.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

#include "ir/fail.hpp"
#include "ir/program.hpp"

namespace segfold::ir {
namespace {

std::size_t hash_of(const Node& node) {
  std::size_t hash = boost::hash_range(node.operands.begin(), node.operands.end());
  boost::hash_combine(hash, static_cast<int>(node.op) << 8 | static_cast<int>(node.type));
  boost::hash_combine(hash, node.index);
  boost::hash_combine(hash, node.immediate);
  return hash;
}

bool binds_axes(Op op) { return op == Op::fold || op == Op::loop || op == Op::table; }

/// The variables that `node` binds in its operand at `position`.
Ids bound_in(const Graph& graph, const Node& node, std::size_t position) {
  if (node.op == Op::lambda) return {node.operands[0]};
  if (node.op == Op::generate && position > 0) return {node.operands[1]};
  if ((node.op == Op::reduce || node.op == Op::scan) &&
      (position == 1 || position == 2 || position == 4)) {
    return {node.operands[1]};
  }
  return binds_axes(node.op) ? sorted(graph[node.operands[0]].operands) : Ids{};
}

}  // namespace

std::string_view name_of(Op op) {
  constexpr std::string_view names[] = {
      "constant",
      "parameter",
      "primitive",
      "variable",
      "component",
      "tuple",
      "lambda",
      "monoid",
      "reduce",
      "result",
      "extent",
      "generate",
      "at",
      "gather",
      "stack",
      "guard",
      "flat_extent",
      "outer_index",
      "inner_index",
      "segment_begin",
      "segment_length",
      "segments_total",
      "segments_last",
      "concat",
      "ragged",
      "scan",
      "prefix",
      "iterate",
      "filter_extent",
      "filter_index",
      "sort",
      "sorted",
      "group_count",
      "group_key",
      "size",
      "axis",
      "flat_index",
      "position",
      "load",
      "fault",
      "fold",
      "loop",
      "running",
      "table",
      "lookup",
      "distinct",
  };
  static_assert(std::size(names) == static_cast<std::size_t>(Op::distinct) + 1);
  return names[static_cast<int>(op)];
}

Id Graph::add(Node node) {
  const std::size_t hash = hash_of(node);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    if ((*this)[entry->second] == node) return entry->second;
  }
  if (size() == max_nodes) {
    fail("the program needs more than {} IR nodes, which is the limit. Split it in two", max_nodes);
  }

  Entry entry;
  entry.has_loop = binds_axes(node.op) || node.op == Op::running || node.op == Op::iterate;
  for (std::size_t position = 0; position < node.operands.size(); ++position) {
    const Entry& operand = entries_[node.operands[position]];
    entry.has_loop |= operand.has_loop;
    if (operand.free.empty()) continue;
    entry.free =
        set_union(entry.free, set_difference(operand.free, bound_in(*this, node, position)));
    if (entry.free.size() > max_nesting) {
      fail("a value depends on more than {} nested maps and reductions, which is the limit",
           max_nesting);
    }
  }
  if (node.op == Op::variable || node.op == Op::axis) entry.free.push_back(size());
  entry.node = std::move(node);
  entries_.push_back(std::move(entry));
  by_hash_.emplace(hash, size() - 1);
  return size() - 1;
}

Id Graph::add_size(Type type, Size bits, std::uint32_t tag) {
  const auto [entry, is_new] = size_numbers_.try_emplace(bits.identity(), sizes_.size());
  if (is_new) sizes_.push_back(bits);
  return add({Op::size, type, {}, tag, entry->second});
}

Ids sorted(Ids ids) {
  std::sort(ids.begin(), ids.end());
  return ids;
}

Ids set_union(const Ids& a, const Ids& b) {
  Ids result;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

Ids set_difference(const Ids& a, const Ids& b) {
  Ids result;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(result));
  return result;
}

bool contains(const Ids& set, Id id) { return std::find(set.begin(), set.end(), id) != set.end(); }

bool intersects(const Ids& a, const Ids& b) {
  return std::any_of(a.begin(), a.end(), [&](Id id) { return contains(b, id); });
}

std::vector<Type> types_of(const Graph& graph, Id tuple) {
  std::vector<Type> types;
  for (const Id item : graph[tuple].operands) types.push_back(graph[item].type);
  return types;
}

}  // namespace segfold::ir
