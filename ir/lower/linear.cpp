#include "ir/lower/linear.hpp"

#include "ir/lower/scalars.hpp"

namespace segfold::ir {
namespace {

bool add_product(Size& sum, Size a, Size b) {
  if (product_overflows(a, b) || sum_overflows(sum, a * b)) return false;
  sum += a * b;
  return true;
}

/// `sum + factor * term`, unless either is missing or something overflows.
std::optional<Linear> plus(std::optional<Linear> sum, Size factor,
                           const std::optional<Linear>& term) {
  if (!sum || !term || !add_product(sum->constant, factor, term->constant)) return std::nullopt;
  for (const auto& [atom, coefficient] : term->terms) {
    if (!add_product(sum->terms[atom], factor, coefficient)) return std::nullopt;
    if (sum->terms[atom] == 0) sum->terms.erase(atom);
  }
  return sum;
}

}  // namespace

std::vector<Subscript> subscripts_of(const Graph& graph, const Memory& memory,
                                     std::span<const Id> indices) {
  std::vector<Subscript> all;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Subscript own{indices[axis], memory.extents[axis], memory.strides[axis]};
    const Node& inner = graph[own.index];
    if (!all.empty() && inner.is(Primitive::remainder) &&
        graph[all.back().index].is(Primitive::divide) &&
        graph[all.back().index].operands == inner.operands &&
        known_value(graph, inner.operands[1]) == own.extent &&
        all.back().stride == own.extent * own.stride) {
      all.back() = {inner.operands[0], all.back().extent * own.extent, own.stride};
    } else {
      all.push_back(own);
    }
  }
  return all;
}

const std::optional<Linear>& LinearAnalysis::of(Id index) {
  const auto add = [&](Id id) { forms_[id] = compute(id); };
  const auto done = [&](Id id) {
    const Node& node = schedule_.graph[id];
    const bool is_arithmetic = node.op == Op::flat_index || node.op == Op::position ||
                               (node.op == Op::primitive && node.type == Type::i64);
    if (!is_arithmetic && !forms_.contains(id)) add(id);
    return forms_.contains(id);
  };
  walk_up(schedule_.graph, index, done, add);
  return forms_.at(index);
}

std::optional<Linear> LinearAnalysis::compute(Id index) {
  const Graph& graph = schedule_.graph;
  const Node& node = graph[index];
  const auto operand = [&](int position) -> const auto& {
    return forms_.at(node.operands[position]);
  };
  if (node.type != Type::i64) return std::nullopt;
  if (const auto value = known_value(graph, index)) return Linear{*value};
  if (node.op == Op::axis || node.op == Op::segment_begin) return Linear{0, {{index, 1}}};
  if (node.op == Op::flat_index)
    return plus(operand(1), *known_value(graph, node.operands[2]), operand(0));
  if (node.is(Primitive::add) || node.op == Op::position) return plus(operand(0), 1, operand(1));
  if (node.is(Primitive::subtract)) return plus(operand(0), -1, operand(1));
  if (node.is(Primitive::negate)) return plus(Linear{}, -1, operand(0));
  for (int side = 0; side < 2 && node.is(Primitive::multiply); ++side) {
    if (operand(side) && operand(side)->terms.empty()) {
      return plus(Linear{}, operand(side)->constant, operand(1 - side));
    }
  }
  return std::nullopt;
}

std::optional<Linear> LinearAnalysis::address(Id load) {
  const auto [guard, indices, memory, offset] = as_load(schedule_.graph[load]);
  // Constants lie in the kernel's own module, so no argument can give their address.
  if (!is_constant(schedule_.graph, guard, 1) || schedule_.memories[memory].values)
    return std::nullopt;
  std::optional<Linear> sum = Linear{offset};
  for (const Subscript& subscript :
       subscripts_of(schedule_.graph, schedule_.memories[memory], indices))
    sum = plus(sum, subscript.stride, of(subscript.index));
  return sum;
}

Id LinearAnalysis::drop_origin(Linear& address, Id axis) const {
  for (const auto& term : address.terms) {
    const auto [atom, coefficient] = term;
    const Node& node = schedule_.graph[atom];
    if (!is_origin(node) || node.immediate != axis || coefficient != -address[axis]) continue;
    address.terms.erase(atom);
    return atom;
  }
  return no_node;
}

bool LinearAnalysis::is_within(Id index, Size extent) {
  const Graph& graph = schedule_.graph;
  const Node& node = graph[index];
  if (node.is(Primitive::cast)) {
    const Type narrow = graph[node.operands[0]].type;
    return is_unsigned(narrow) && size_of(narrow) < 8 &&
           extent >= std::int64_t{1} << 8 * size_of(narrow);
  }
  const std::optional<Linear>& form = of(index);
  if (!form) return false;

  Size lowest = form->constant;
  Size highest = form->constant;
  bool bounded = true;
  std::map<Id, Size> unpaired;
  for (const auto& [atom, coefficient] : form->terms) {
    Size begin = 0;
    Size end = 0;
    if (const auto own = extent_of(graph, atom)) {
      end = *own;
    } else if (is_origin(graph[atom])) {
      if ((*form)[static_cast<Id>(graph[atom].immediate)] != -coefficient) return false;
      continue;
    } else if (graph[atom].op == Op::segment_begin) {
      unpaired[atom] += coefficient;
      continue;
    } else if (const Node& length = graph[graph[atom].operands[0]];
               length.op == Op::segment_length) {
      // A segment's begin plus an index along it lies between the first offset and the last.
      unpaired[length.operands[1]] -= coefficient;
      begin = schedule_.memories[length.index].offsets->first;
      end = schedule_.memories[length.index].offsets->last;
    } else {
      return false;
    }
    if (begin >= end) return true;
    bounded = bounded && add_product(lowest, coefficient, coefficient > 0 ? begin : end - 1) &&
              add_product(highest, coefficient, coefficient > 0 ? end - 1 : begin);
  }
  for (const auto& [atom, coefficient] : unpaired) bounded = bounded && coefficient == 0;
  return bounded && lowest >= 0 && highest < extent;
}

}  // namespace segfold::ir
