#include "ir/lower/scalars.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/primitives.hpp"
#include "ir/sizes.hpp"

namespace segfold::ir {

Id Scalars::constant(Literal literal) const {
  return graph_.add({Op::constant, literal.type, {}, 0, literal.bits});
}

Id Scalars::apply(Primitive primitive, Ids operands) const {
  const Id a = operands.front();
  const Id b = operands[operands.size() / 2];
  const Id c = operands.back();
  const Type type = graph_[c].type;
  if (primitive == Primitive::select) {
    if (b == c || is_constant(graph_, a, 1)) return b;
    if (is_constant(graph_, a, 0)) return c;
  }
  const bool zero_is_neutral = primitive == Primitive::add || primitive == Primitive::bit_or;
  const bool one_is_neutral = primitive == Primitive::multiply ||
                              (primitive == Primitive::bit_and && type == Type::boolean);
  if (!is_float(type) && (zero_is_neutral || one_is_neutral)) {
    if (is_constant(graph_, a, one_is_neutral ? 1 : 0)) return b;
    if (is_constant(graph_, b, one_is_neutral ? 1 : 0)) return a;
  }
  if ((primitive == Primitive::bit_or || primitive == Primitive::bit_and) && a == b) return a;
  if (primitive == Primitive::equal && a == b && !is_float(type)) return constant(true);
  if (primitive == Primitive::bit_and && is_constant(graph_, b, 0)) return b;
  if (primitive == Primitive::add && !is_float(type) && graph_[b].is(Primitive::subtract) &&
      graph_[b].operands[1] == a)
    return graph_[b].operands[0];
  if (primitive == Primitive::subtract && !is_float(type) && is_constant(graph_, b, 0)) return a;
  if (primitive == Primitive::add && graph_[b].op == Op::axis) {
    const Node& length = graph_[graph_[b].operands[0]];
    if (length.op == Op::segment_length && length.operands[1] == a)
      return graph_.add({Op::position, Type::i64, {a, b}});
  }

  const Node node{Op::primitive, is_comparison(primitive) ? Type::boolean : type,
                  std::move(operands), static_cast<std::uint32_t>(primitive)};
  const auto folded = fold_constants(graph_, node);
  return folded ? constant(*folded) : graph_.add(node);
}

Id Scalars::cast(Id value, Type type) const {
  const Node& source = graph_[value];
  if (source.type == type) return value;
  const Node node{Op::primitive, type, {value}, static_cast<std::uint32_t>(Primitive::cast)};
  if (const auto folded = fold_constants(graph_, node)) return constant(*folded);
  // Widening an integer on the way changes nothing.
  if (source.is(Primitive::cast) && is_integer(source.type) && is_integer(type)) {
    const Type first = graph_[source.operands[0]].type;
    if (is_integer(first) && size_of(source.type) >= std::max(size_of(first), size_of(type))) {
      return cast(source.operands[0], type);
    }
  }
  return graph_.add(node);
}

Id Scalars::tuple(Ids items) const {
  return graph_.add({Op::tuple, Type::record, std::move(items)});
}

Id Scalars::component(Id variable, std::uint32_t argument, std::size_t position, Type type) const {
  return graph_.add({Op::component, type, {variable}, argument, position});
}

Ids Scalars::components(Id variable, std::uint32_t argument, const std::vector<Type>& types) const {
  Ids items;
  for (const Type type : types) items.push_back(component(variable, argument, items.size(), type));
  return items;
}

Id Scalars::monoid(Id variable, std::vector<Ids> parts, std::uint32_t flags) const {
  Ids operands{tuple(parts[identity_part])};
  const Ids unchanged = components(variable, 0, types_of(graph_, operands[0]));
  if (parts.size() == start_part) {
    parts.insert(parts.end(), {unchanged, parts[combine_part], unchanged});
  } else {
    flags |= chunked_flag;
  }
  if (parts.size() == narrow_part) parts.push_back(unchanged);
  for (std::size_t part = combine_part; part < parts.size(); ++part) {
    operands.push_back(graph_.add({Op::lambda, Type::record, {variable, tuple(parts[part])}}));
  }
  return graph_.add({Op::monoid, Type::record, operands, flags});
}

Id Scalars::iterate(Id variable, Ids state, Id condition, Ids next) const {
  const auto lambda = [&](Ids results) {
    return graph_.add({Op::lambda, Type::record, {variable, tuple(std::move(results))}});
  };
  return graph_.add({Op::iterate,
                     Type::record,
                     {tuple(std::move(state)), lambda({condition}), lambda(std::move(next))}});
}

Id Scalars::add(Node node) const {
  if (node.op == Op::fault && is_constant(graph_, node.operands[0], 0)) return node.operands[0];
  if (node.op == Op::position) return apply(Primitive::add, std::move(node.operands));
  if (node.is(Primitive::cast)) return cast(node.operands[0], node.type);
  if (node.op == Op::primitive && !node.is(Primitive::bit_cast)) {
    return apply(static_cast<Primitive>(node.index), std::move(node.operands));
  }
  return graph_.add(std::move(node));
}

Id Scalars::rebuild(Id id, Ids operands) const {
  const Node& node = graph_[id];
  if (operands == node.operands) return id;
  const Id rebuilt = add({node.op, node.type, std::move(operands), node.index, node.immediate});
  if (graph_.is_array(id)) graph_.mark_as_array(rebuilt);
  return rebuilt;
}

Ids Scalars::substitute(const Ids& roots, const Ids& variables,
                        std::unordered_map<Id, Id> replacements) const {
  const auto is_untouched = [&](Id id) { return !intersects(graph_.free(id), variables); };
  const auto replaced = [&](Id id) { return is_untouched(id) ? id : replacements.at(id); };
  Ids results;
  for (const Id root : roots) {
    walk_up(
        graph_, root, [&](Id id) { return is_untouched(id) || replacements.contains(id); },
        [&](Id id) {
          Ids operands = graph_[id].operands;
          std::ranges::transform(operands, operands.begin(), replaced);
          replacements[id] = rebuild(id, std::move(operands));
        });
    results.push_back(replaced(root));
  }
  return results;
}

Ids Scalars::call(Id lambda, const std::vector<Ids>& arguments) const {
  const auto [variable, results] = as_lambda(graph_, lambda);
  std::unordered_map<Id, Id> replacements;
  for (std::uint32_t argument = 0; argument < arguments.size(); ++argument) {
    for (std::size_t position = 0; position < arguments[argument].size(); ++position) {
      const Id value = arguments[argument][position];
      replacements[component(variable, argument, position, graph_[value].type)] = value;
    }
  }
  return substitute(results, {variable}, std::move(replacements));
}

bool is_constant(const Graph& graph, Id id, std::uint64_t bits) {
  return graph[id].op == Op::constant && graph[id].immediate == bits;
}

std::optional<Size> known_value(const Graph& graph, Id id) {
  const Node& node = graph[id];
  if (node.type != Type::i64 || (node.op != Op::constant && node.op != Op::size))
    return std::nullopt;
  return node.op == Op::size ? graph.value_of(id) : node.immediate;
}

std::optional<Size> extent_of(const Graph& graph, Id axis) {
  return graph[axis].op == Op::axis ? known_value(graph, graph[axis].operands[0]) : std::nullopt;
}

bool is_rectangular(const Graph& graph, const Ids& axes) {
  return std::ranges::all_of(axes, [&](Id axis) { return extent_of(graph, axis).has_value(); });
}

Size volume(const Graph& graph, const Ids& axes) {
  Size product = 1;
  for (const Id axis : axes) {
    const Size extent = *extent_of(graph, axis);
    product = product_overflows(product, extent) ? INT64_MAX : product * extent;
  }
  return product;
}

std::optional<RaggedAxis> along_segment(const Graph& graph, Id axis) {
  if (graph[axis].op != Op::axis) return std::nullopt;
  const Id length = graph[axis].operands[0];
  const Node& node = graph[length];
  if (node.op != Op::segment_length) return std::nullopt;
  return RaggedAxis{node.operands[0], node.operands[1], length, node.index};
}

std::optional<RaggedAxis> as_ragged(const Schedule& schedule, Id axis) {
  const std::optional<RaggedAxis> row = along_segment(schedule.graph, axis);
  const bool counts_all = row && extent_of(schedule.graph, row->segment) ==
                                     schedule.memories[row->offsets].extents[0] - 1;
  return counts_all ? row : std::nullopt;
}

RowStorage storage_of(Schedule& schedule, const RaggedAxis& row) {
  const Scalars scalars(schedule.graph);
  const Offsets& offsets = *schedule.memories[row.offsets].offsets;
  return {scalars.apply(Primitive::subtract,
                        {row.begin, scalars.size(offsets.first, Type::i64, no_node)}),
          offsets.last - offsets.first};
}

bool is_stageable(const Schedule& schedule, Id axis) {
  return extent_of(schedule.graph, axis) || as_ragged(schedule, axis);
}

bool can_stage(const Schedule& schedule, const Ids& axes) {
  return std::ranges::all_of(axes, [&](Id axis) { return is_stageable(schedule, axis); }) &&
         std::ranges::count_if(axes, [&](Id axis) { return !extent_of(schedule.graph, axis); }) <=
             1;
}

Real evaluations(const Schedule& schedule, const Ids& axes) {
  const Graph& graph = schedule.graph;
  Real count = 1;
  for (const Id axis : axes) {
    if (const auto ragged = as_ragged(schedule, axis)) {
      count *= Real(schedule.memories[ragged->offsets].offsets->span()) /
               Real(larger(volume(graph, {ragged->segment}), 1));
    } else {
      count *= Real(extent_of(graph, axis).value_or(INT32_MAX));
    }
  }
  return count;
}

bool reads_along(const Schedule& schedule, Id id, Id axis) {
  const Graph& graph = schedule.graph;
  const Node& node = graph[id];
  if (node.op != Op::load && node.op != Op::lookup) return false;
  const auto moves = [&](Id index) { return contains(graph.free(index), axis); };
  const std::span<const Id> indices = std::span(node.operands).subspan(node.op == Op::load ? 1 : 2);
  if (std::ranges::count_if(indices, moves) != 1) return false;
  const auto moving = std::ranges::find_if(indices, moves);
  if (node.op == Op::lookup ? moving + 1 != indices.end()
                            : schedule.memories[node.index].strides[moving - indices.begin()] !=
                                  schedule.memories[node.index].element_bytes) {
    return false;
  }
  Id index = *moving;
  while (index != axis) {
    const Node& sum = graph[index];
    const bool adds = sum.is(Primitive::add) || sum.op == Op::position;
    if (!adds && !sum.is(Primitive::subtract) && sum.op != Op::flat_index) return false;
    const bool in_first = moves(sum.operands[0]);
    if (in_first == moves(sum.operands[1]) || (!adds && in_first == (sum.op == Op::flat_index)))
      return false;
    index = sum.operands[in_first ? 0 : 1];
  }
  return true;
}

bool is_indirect(const Graph& graph, Id id) {
  bool found = false;
  const Ids& operands = graph[id].operands;
  walk(graph, {operands.begin() + (graph[id].op == Op::load ? 1 : 2), operands.end()},
       [&](Id part) {
         const Op op = graph[part].op;
         if (graph.free(part).empty() || op == Op::axis || op == Op::position) return false;
         const bool is_of_row = op == Op::segment_begin || op == Op::segment_length;
         if (is_of_row && graph[graph[part].operands[0]].op == Op::axis) return false;
         found = found || op == Op::load || op == Op::lookup || op == Op::result;
         return !found;
       });
  return found;
}

void walk_up(const Graph& graph, Id root, const std::function<bool(Id)>& done,
             const std::function<void(Id)>& visit) {
  std::vector<std::pair<Id, std::size_t>> path;  // each with its next operand
  if (!done(root)) path.emplace_back(root, 0);
  while (!path.empty()) {
    const auto [id, next] = path.back();
    ++path.back().second;
    if (next == graph[id].operands.size()) {
      path.pop_back();
      visit(id);
    } else if (const Id operand = graph[id].operands[next]; !done(operand)) {
      path.emplace_back(operand, 0);
    }
  }
}

void walk(const Graph& graph, const Ids& roots, const std::function<bool(Id)>& enter) {
  std::unordered_set<Id> seen;
  Ids pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (id == no_node || !seen.insert(id).second || !enter(id)) continue;
    pending.insert(pending.end(), graph[id].operands.rbegin(), graph[id].operands.rend());
  }
}

}  // namespace segfold::ir
