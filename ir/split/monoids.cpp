#include "ir/split/monoids.hpp"

#include <algorithm>
#include <set>

#include "ir/accumulators.hpp"
#include "ir/fail.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"
#include "ir/split/copier.hpp"

namespace segfold::ir {
namespace {

using enum Primitive;

/// The argument of `close` that is the index of a chunk's first element.
constexpr std::uint32_t first_argument = 2;

[[noreturn]] void refuse_positions() {
  fail(
      "accumulator: the program cannot be split, since a monoid computes with the positions of "
      "elements. It may only keep and compare them, and must hold a negative number or the "
      "largest one while it has none");
}

bool is_first(const Node& node, Id variable) {
  return node.op == Op::component && node.operands[0] == variable && node.index == first_argument;
}

/// The members to which `close` gives the position of an element.
std::vector<std::size_t> positions_from_close(const Graph& graph, Id monoid) {
  if (graph[monoid].operands.size() == start_part) return {};
  const Lambda close = as_lambda(graph, part_of(graph, monoid, close_part));
  std::vector<std::size_t> members;
  Ids others;
  for (std::size_t member = 0; member < close.results.size(); ++member) {
    const Id result = close.results[member];
    Ids terms = graph[result].is(add) ? graph[result].operands : Ids{result};
    const auto first =
        std::ranges::find_if(terms, [&](Id id) { return is_first(graph[id], close.variable); });
    if (first != terms.end()) {
      members.push_back(member);
      terms.erase(first);
    }
    others.insert(others.end(), terms.begin(), terms.end());
  }
  walk(graph, others, [&](Id id) {
    if (is_first(graph[id], close.variable)) refuse_positions();
    return contains(graph.free(id), close.variable);
  });
  return members;
}

/// Adding one number to all positions must commute with `combine`.
void check_positions(const Graph& graph, Id monoid, const std::vector<std::size_t>& members) {
  const Id none = results_of(graph, monoid, identity_part)[members[0]];
  const auto none_value = static_cast<std::int64_t>(graph[none].immediate);
  if (graph[none].op != Op::constant || (none_value >= 0 && none_value != INT64_MAX))
    refuse_positions();
  const auto is_member = [&](std::size_t member) {
    return std::ranges::count(members, member) > 0;
  };
  const Lambda combine = as_lambda(graph, part_of(graph, monoid, combine_part));

  std::set<Id> seen;
  std::set<Id> positions;
  const auto is_position = [&](Id id) { return positions.contains(id); };
  const auto moves_along = [&](Id id) { return id == none || is_position(id); };
  const auto visit = [&](Id id) {
    seen.insert(id);
    const Node& node = graph[id];
    const std::span<const Id> operands = node.operands;
    if (node.op == Op::component && operands[0] == combine.variable && is_member(node.immediate))
      positions.insert(id);
    if (std::ranges::none_of(operands, is_position)) return;
    const bool tests_sign = (node.is(less) && is_constant(graph, operands[1], 0)) ||
                            (node.is(less_equal) && is_constant(graph, operands[0], 0));
    if (tests_sign) return;
    const bool compares = node.op == Op::primitive && is_comparison(Primitive(node.index));
    const bool keeps = node.is(Primitive::select) || node.is(minimum) || node.is(maximum) ||
                       (node.is(cast) && is_integer(node.type) && size_of(node.type) == 8);
    if (!(compares || keeps) ||
        !std::ranges::all_of(operands.subspan(node.is(Primitive::select) ? 1 : 0), moves_along))
      refuse_positions();
    if (keeps) positions.insert(id);
  };
  for (std::size_t member = 0; member < combine.results.size(); ++member) {
    const Id result = combine.results[member];
    walk_up(
        graph, result,
        [&](Id id) { return seen.contains(id) || !contains(graph.free(id), combine.variable); },
        visit);
    if (is_position(result) != is_member(member) ||
        (is_member(member) && results_of(graph, monoid, identity_part)[member] != none))
      refuse_positions();
  }
}

/// Whether `widen` can retype all of it.
bool is_plain_arithmetic(const Graph& graph, Id monoid) {
  bool is_plain = graph.free(monoid).empty();
  walk(graph, results_of(graph, monoid, combine_part), [&](Id id) {
    if (graph.free(id).empty() || graph[id].op == Op::component) return false;
    is_plain = is_plain && graph[id].op == Op::primitive;
    return is_plain;
  });
  return is_plain;
}

}  // namespace

WideMonoid::WideMonoid(Program& program, Id monoid)
    : program_(program),
      monoid_(monoid),
      identity_(results_of(program.graph(), monoid, identity_part)),
      combine_(part_of(program.graph(), monoid, combine_part)),
      positions_(positions_from_close(program.graph(), monoid)) {
  if (has_positions()) check_positions(program.graph(), monoid, positions_);

  // `widen` works on a lowered monoid, whose `close` then turns a state into a wide one.
  Graph lowered = program.graph();
  const Id known = lowered.size();
  const Lambda given = as_lambda(lowered, combine_);
  const std::uint32_t flags =
      is_plain_arithmetic(lowered, monoid) ? lowered[monoid].index & widens_flag : 0U;
  const Id narrow = Scalars(lowered).monoid(given.variable, {identity_, given.results}, flags);
  const Id wide = widen(lowered, narrow);
  if (wide == narrow) return;

  Copier copy(lowered, program, [&](Id id) {
    return id < known && !contains(lowered.free(id), given.variable) ? id : no_node;
  });
  identity_ = copy(results_of(lowered, wide, identity_part));
  combine_ = copy(part_of(lowered, wide, combine_part));
  widen_ = copy(part_of(lowered, wide, close_part));
  narrow_ = copy(part_of(lowered, wide, narrow_part));
  reduces_wide_ = flags != 0;
}

Ids WideMonoid::combine(const Ids& earlier, const Ids& later) const {
  return call_lambda(program_, combine_, {earlier, later});
}

Id WideMonoid::of_states() const {
  return program_.add(
      {Op::monoid, Type::record, {program_.add({Op::tuple, Type::record, identity_}), combine_}});
}

Ids WideMonoid::narrow(const Ids& state) const {
  return narrow_ == no_node ? state : call_lambda(program_, narrow_, {state});
}

Ids WideMonoid::widened(const Ids& state) const {
  return widen_ == no_node ? state : call_lambda(program_, widen_, {state});
}

Ids WideMonoid::state_of(Id reduce) const {
  const Graph& graph = program_.graph();
  const auto tuple = [&](Ids items) {
    return program_.add({Op::tuple, Type::record, std::move(items)});
  };
  const auto members = [&](Id of, Ids like) {
    for (std::uint32_t member = 0; member < like.size(); ++member)
      like[member] = program_.add({Op::result, graph[like[member]].type, {of}, member});
    return like;
  };
  if (!reduces_wide_) return widened(members(reduce, results_of(graph, monoid_, identity_part)));

  Node monoid = graph[monoid_];
  Node wide = graph[reduce];
  monoid.operands[identity_part] = tuple(identity_);
  monoid.operands[combine_part] = combine_;
  if (monoid.operands.size() == start_part) {
    wide.operands[2] = tuple(widened(graph[as_reduce(wide).elements].operands));
  } else {
    const Lambda close = as_lambda(graph, monoid.operands[close_part]);
    monoid.operands[close_part] =
        program_.add({Op::lambda, Type::record, {close.variable, tuple(widened(close.results))}});
  }
  wide.operands[3] = program_.add(monoid);
  const Id id = program_.add(wide);
  if (program_.operations.contains(reduce)) program_.operations[id] = program_.operations[reduce];
  return members(id, identity_);
}

Ids WideMonoid::shifted(Ids state, Id count) const {
  const auto apply = [&](Primitive primitive, Type type, Ids operands) {
    return program_.add({Op::primitive, type, std::move(operands), std::uint32_t(primitive)});
  };
  for (const std::size_t member : positions_) {
    const Id position = state[member];
    state[member] = apply(Primitive::select, Type::i64,
                          {apply(equal, Type::boolean, {position, identity_[member]}), position,
                           apply(add, Type::i64, {position, count})});
  }
  return state;
}

}  // namespace segfold::ir
