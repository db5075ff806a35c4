#include "ir/lower/longest.hpp"

#include <map>

#include "ir/lower/scalars.hpp"

namespace segfold::ir {
namespace {

constexpr int most_depth = 7;
constexpr std::size_t most_forms = 24;

/// A constant plus multiples of nodes.
struct Form {
  Size constant = 0;
  std::map<Id, int> terms = {};
};
using Forms = std::vector<Form>;

Form sum_of(Form a, const Form& b) {
  a.constant = clamp(a.constant + b.constant, -most_total, most_total);
  for (const auto& [id, factor] : b.terms) {
    if ((a.terms[id] += factor) == 0) a.terms.erase(id);
  }
  return a;
}

std::optional<Size> least_constant(const Forms& forms) {
  std::optional<Size> least;
  for (const Form& form : forms) {
    if (form.terms.empty()) least = smaller(least.value_or(form.constant), form.constant);
  }
  return least;
}

/// Forms that are each at least `sign * id`.
Forms bounds_of(const Schedule& schedule, Id id, int sign, int depth) {
  const Graph& graph = schedule.graph;
  const Node& node = graph[id];
  if (const auto known = known_value(graph, id))
    return {{clamp(*known, -most_total, most_total) * sign}};
  Forms forms{{0, {{id, sign}}}};
  if (depth == most_depth || node.type != Type::i64) return forms;
  const auto operand = [&](int from_last, int factor = 1) {
    return bounds_of(schedule, node.operands.end()[-1 - from_last], sign * factor, depth + 1);
  };
  const bool is_minimum = node.is(Primitive::minimum);
  const bool is_extreme = is_minimum || node.is(Primitive::maximum);
  if (node.op == Op::axis || node.op == Op::segment_length) {
    const Forms most = sign < 0 ? Forms{{}}
                       : node.op == Op::axis
                           ? operand(0)
                           : Forms{{schedule.memories[node.index].offsets->span()}};
    forms.insert(forms.end(), most.begin(), most.end());
  } else if (node.is(Primitive::add) || node.is(Primitive::subtract)) {
    const Forms rights = operand(0, node.is(Primitive::add) ? 1 : -1);
    for (const Form& left : operand(1)) {
      for (const Form& right : rights) forms.push_back(sum_of(left, right));
    }
  } else if (is_extreme && is_minimum == (sign > 0)) {
    for (const Forms& side : {operand(0), operand(1)})
      forms.insert(forms.end(), side.begin(), side.end());
  } else if (is_extreme || node.is(Primitive::select)) {
    const std::optional<Size> a = least_constant(operand(0));
    const std::optional<Size> b = least_constant(operand(1));
    if (a && b) forms.push_back({larger(*a, *b)});
  }
  if (forms.size() > most_forms) {
    const std::optional<Size> least = least_constant(forms);
    forms.resize(most_forms);
    if (least) forms.back() = {*least};
  }
  return forms;
}

}  // namespace

std::optional<Size> longest(const Schedule& schedule, Id length) {
  const std::optional<Size> most = least_constant(bounds_of(schedule, length, 1, 0));
  return most ? std::optional(larger(*most, 0)) : most;
}

}  // namespace segfold::ir
