#include "ir/accumulators.hpp"

#include <algorithm>

#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"

namespace segfold::ir {
namespace {

using Parts = std::vector<Ids>;

/// So many roundings stay within the promised error: 7.6e-6 of 1e-5, and 2.3e-13 of 1e-12.
constexpr std::int64_t deepest_f32_sum = 128;
constexpr std::int64_t deepest_f64_sum = 2048;

/// Rewrites a lambda's f32 arithmetic in f64. With `wide_arguments`, so are its components.
class Retyper {
 public:
  Retyper(Graph& graph, bool wide_arguments)
      : graph_(graph), scalars_(graph), wide_arguments_(wide_arguments) {}

  Id operator()(Id root) {
    walk_up(
        graph_, root,
        [&](Id id) {
          if (graph_.free(id).empty() || graph_[id].op == Op::component)
            done_.try_emplace(id, compute(id));
          return done_.contains(id);
        },
        [&](Id id) { done_[id] = compute(id); });
    return done_.at(root);
  }

 private:
  Id compute(Id id) {
    Node node = graph_[id];
    const Type type = node.type == Type::f32 ? Type::f64 : node.type;
    if (graph_.free(id).empty()) return scalars_.cast(id, type);
    // These depend on the exact type of their operands.
    const bool is_rigid = node.op == Op::component
                              ? !wide_arguments_
                              : node.op != Op::primitive || node.is(Primitive::bit_cast) ||
                                    class_of(node.type) == halves ||
                                    class_of(graph_[node.operands[0]].type) == halves;
    for (Id& operand : node.operands) {
      if (node.op == Op::component) break;
      operand =
          is_rigid ? scalars_.cast(done_.at(operand), graph_[operand].type) : done_.at(operand);
    }
    if (!is_rigid) node.type = type;
    return scalars_.cast(scalars_.add(node), type);
  }

  Graph& graph_;
  Scalars scalars_;
  bool wide_arguments_;
  std::unordered_map<Id, Id> done_;
};

void widen_all(Graph& graph, Id variable, Parts& parts) {
  const Scalars scalars(graph);
  for (const MonoidPart part : {identity_part, combine_part, close_part}) {
    std::ranges::transform(parts[part], parts[part].begin(), Retyper(graph, part == combine_part));
  }
  for (std::size_t member = 0; member < parts[narrow_part].size(); ++member) {
    Id& result = parts[narrow_part][member];
    result = scalars.cast(
        scalars.component(variable, 0, member, graph[parts[identity_part][member]].type),
        graph[result].type);
  }
}

std::optional<Primitive> operator_of(const Graph& graph, Id combined, std::size_t member) {
  const Node& node = graph[combined];
  const auto is_own = [&](Id id) {
    return graph[id].op == Op::component && graph[id].immediate == member;
  };
  const auto primitive = static_cast<Primitive>(node.index);
  const bool found = node.op == Op::primitive && is_operator(primitive) &&
                     node.operands[0] != node.operands[1] &&
                     std::ranges::all_of(node.operands, is_own);
  return found ? std::optional(primitive) : std::nullopt;
}

/// The `b + term` of an f64 member that is combined as `a + (b + term)`, as a sum of squared
/// deviations is.
std::optional<Id> addend_of(const Graph& graph, Id combined, std::size_t member) {
  const auto adds_to = [&](Id sum, std::uint32_t side) {
    if (!graph[sum].is(Primitive::add) || graph[sum].type != Type::f64) return false;
    const Node& first = graph[graph[sum].operands[0]];
    return first.op == Op::component && first.index == side && first.immediate == member;
  };
  if (!adds_to(combined, 0) || !adds_to(graph[combined].operands[1], 1)) return std::nullopt;
  return graph[combined].operands[1];
}

void widen_sum(Graph& graph, Id variable, std::size_t member, Parts& parts) {
  using enum Primitive;
  const Scalars scalars(graph);
  const auto state = [&](std::uint32_t side, std::size_t position) {
    return scalars.component(variable, side, position, Type::f64);
  };
  const Id a = state(0, member);
  const Id b = addend_of(graph, parts[combine_part][member], member).value_or(state(1, member));
  const Id sum = scalars.apply(add, {a, b});
  parts[combine_part][member] = sum;
  if (graph[parts[identity_part][member]].type == Type::f32) {
    for (const MonoidPart part : {identity_part, close_part}) {
      parts[part][member] = scalars.cast(parts[part][member], Type::f64);
    }
    parts[narrow_part][member] = scalars.cast(a, Type::f32);
    return;
  }

  // Knuth's two-sum gives the exact error of an addition.
  const std::size_t lost = parts[identity_part].size();
  const Id b_part = scalars.apply(subtract, {sum, a});
  const Id error =
      scalars.apply(add, {scalars.apply(subtract, {a, scalars.apply(subtract, {sum, b_part})}),
                          scalars.apply(subtract, {b, b_part})});
  parts[identity_part].push_back(scalars.constant(0.0));
  parts[close_part].push_back(scalars.constant(0.0));
  parts[combine_part].push_back(
      scalars.apply(add, {scalars.apply(add, {state(0, lost), state(1, lost)}), error}));
  // The error is NaN once the sum is infinite, and adding a zero could change the sum's sign.
  const Id has_error =
      scalars.apply(less, {scalars.constant(0.0), scalars.apply(abs, {state(0, lost)})});
  parts[narrow_part][member] =
      scalars.apply(Primitive::select, {has_error, scalars.apply(add, {a, state(0, lost)}), a});
}

}  // namespace

std::vector<std::optional<Primitive>> operators_of(const Graph& graph, Id monoid) {
  const Ids& combined = results_of(graph, monoid, combine_part);
  std::vector<std::optional<Primitive>> operators(combined.size());
  Ids others;
  for (std::size_t member = 0; member < combined.size(); ++member) {
    operators[member] = operator_of(graph, combined[member], member);
    if (!operators[member]) others.push_back(combined[member]);
  }
  const Id variable = as_lambda(graph, part_of(graph, monoid, combine_part)).variable;
  walk(graph, others, [&](Id id) {
    if (!contains(graph.free(id), variable)) return false;
    if (graph[id].op == Op::component && graph[id].operands[0] == variable)
      operators[graph[id].immediate].reset();
    return true;
  });
  return operators;
}

std::optional<Id> start_of_float_sum(const Graph& graph, Id monoid, std::size_t member) {
  const Id combined = results_of(graph, monoid, combine_part)[member];
  if (!is_float(graph[combined].type) || operator_of(graph, combined, member) != Primitive::add)
    return std::nullopt;
  return results_of(graph, monoid, identity_part)[member];
}

bool is_commutative(const Graph& graph, Id monoid) {
  if ((graph[monoid].index & commutative_flag) != 0) return true;
  return !may_round(graph, monoid) &&
         std::ranges::count(operators_of(graph, monoid), std::optional<Primitive>()) == 0;
}

bool may_round(const Graph& graph, Id monoid) {
  const Ids& state = results_of(graph, monoid, identity_part);
  const auto operators = operators_of(graph, monoid);
  for (std::size_t member = 0; member < state.size(); ++member) {
    if (is_float(graph[state[member]].type) && operators[member] != Primitive::minimum &&
        operators[member] != Primitive::maximum)
      return true;
  }
  return false;
}

Id widen(Graph& graph, Id monoid, Size depth) {
  if (depth <= deepest_f32_sum) return monoid;
  const Id variable = as_lambda(graph, part_of(graph, monoid, combine_part)).variable;
  Parts parts;
  for (int part = identity_part; part <= narrow_part; ++part) {
    parts.push_back(results_of(graph, monoid, static_cast<MonoidPart>(part)));
  }
  const Parts before = parts;
  if ((graph[monoid].index & widens_flag) != 0 && !graph.has_loop(monoid)) {
    widen_all(graph, variable, parts);
  } else {
    const auto operators = operators_of(graph, monoid);
    for (std::size_t member = 0; member < operators.size(); ++member) {
      const Type type = graph[before[identity_part][member]].type;
      const bool drifts = type == Type::f32 || (type == Type::f64 && depth > deepest_f64_sum);
      const bool is_sum = operators[member] == Primitive::add ||
                          addend_of(graph, before[combine_part][member], member).has_value();
      if (is_sum && drifts) widen_sum(graph, variable, member, parts);
    }
  }
  if (parts == before) return monoid;
  return Scalars(graph).monoid(variable, parts,
                               is_commutative(graph, monoid) ? commutative_flag : 0U);
}

}  // namespace segfold::ir
