#include <algorithm>

#include "ir/fail.hpp"
#include "ir/lower/monoids.hpp"
#include "ir/lower/scalariser.hpp"
#include "ir/stack_room.hpp"

namespace segfold::ir {
namespace {

/// Each item adds a store to the kernel, and may add arguments to it.
constexpr std::int64_t most_separate_items = 64;

struct Stacking {
  std::ptrdiff_t axis = 0;
  std::int64_t items = 0;
};

std::optional<Stacking> find_stacking(const Program& program, Id array) {
  std::ptrdiff_t axis = 0;
  for (; program[array].op == Op::generate; ++axis) array = as_generate(program[array]).body;
  const std::int64_t items = std::ssize(program[array].operands);
  if (program[array].op != Op::stack || items > most_separate_items) return std::nullopt;
  return Stacking{axis, items};
}

}  // namespace

void scalarise(const Program& program, const Sizes& sizes, Schedule& schedule) {
  schedule.outputs = Scalariser(program, sizes, schedule).run();
}

Scalariser::Scalariser(const Program& program, const Sizes& sizes, Schedule& schedule)
    : program_(program),
      sizes_(sizes),
      schedule_(schedule),
      graph_(schedule.graph),
      scalars_(graph_),
      accesses_(schedule),
      sites_(program, graph_),
      usage_(usage_of(program)),
      stored_(usage_.size()),
      no_fault_(scalars_.constant(false)),
      always_(scalars_.constant(true)) {}

std::vector<Output> Scalariser::run() {
  // An array is found worth storing at its second use, so its first must then be done again.
  do {
    newly_stored_.clear();
    lowered_.clear();
    first_uses_.clear();
    ranges_.clear();
    written_offsets_.clear();
    outputs_.clear();
    auto memory = static_cast<std::uint32_t>(program_.parameters.size());
    for (const Result& result : program_.results) lower_result(result, memory++);
    for (const Requirement& requirement : program_.requirements) {
      if (!sizes_.is_checked_on_host(requirement)) check_on_device(requirement);
    }
    for (std::uint32_t parameter = 0; parameter < program_.parameters.size(); ++parameter)
      check_span(parameter);
  } while (!newly_stored_.empty());
  if (!offsets_.empty()) drop_unread_offsets();
  return std::move(outputs_);
}

void Scalariser::drop_unread_offsets() {
  std::set<std::uint32_t> read;
  std::vector<Output> kept;
  std::ranges::reverse(outputs_);
  for (const Output& output : outputs_) {
    const Id place = output.store.place;
    const bool writes_offsets = place != no_node && schedule_.memories[graph_[place].index].offsets;
    if (writes_offsets && !read.contains(graph_[place].index)) continue;
    kept.push_back(output);
    Ids roots = roots_of({&output, 1});
    roots.insert(roots.end(), output.axes.begin(), output.axes.end());
    walk(graph_, roots, [&](Id id) {
      if (graph_[id].op == Op::load) read.insert(graph_[id].index);
      return true;
    });
  }
  outputs_.assign(kept.rbegin(), kept.rend());
}

void Scalariser::lower_result(const Result& result, std::uint32_t memory) {
  // Each item of a stack is stored by itself, so that it can come straight from a finish step.
  Ids shape = program_.shape(result.values[0]);
  std::vector<Size> capacities = schedule_.memories[memory].extents;
  const std::optional<Stacking> stacking = find_stacking(program_, result.values[0]);
  if (stacking) {
    shape.erase(shape.begin() + stacking->axis);
    capacities.erase(capacities.begin() + stacking->axis);
  }
  Id array = result.values[0];
  while (program_[array].op == Op::generate &&
         !usage_[as_generate(program_[array]).variable].is_sequential)
    array = as_generate(program_[array]).body;
  const std::vector<Range> ranges =
      ranges_over(shape, {}, 0, {.bound = true, .by_segment = program_[array].op != Op::generate});
  Range all = joined(ranges);
  if (!can_stage(schedule_, all.axes)) fail("a result has too many ragged axes. Split it in two");
  const Scope scope = assuming({}, all.active);
  Id guard = all.active;
  Ids places;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Range& range = ranges[axis];
    places.push_back(range.index);
    if (sizes_.is_known(shape[axis])) continue;
    const Id capacity = scalars_.size(capacities[axis]);
    const FaultSite site{.kind = FaultKind::capacity,
                         .operand = std::uint16_t(schedule_.memories[memory].index + 1)};
    if (range.sources.empty())
      guard = scalars_.both(guard, accesses_.in_range(range.index, capacity));
    if (range.sources.size() != 1) {
      if (!sizes_.is_limited(shape[axis])) continue;
      const Id length = lower(shape[axis], {}).value;
      const Id last = scalars_.apply(Primitive::add, {length, scalars_.constant(std::int64_t{-1})});
      add_check(sites_.with_value(site, scalars_.apply(Primitive::less, {capacity, length}), last));
    } else if (capacities[axis] < volume(graph_, range.axes)) {
      // A filter finds that it has no room on its way, and so needs no count.
      const Id fits = accesses_.in_range(range.index, capacity);
      guard = scalars_.both(guard, fits);
      all.point_fault = scalars_.either(
          all.point_fault,
          scalars_.both(range.active, sites_.with_value(site, scalars_.negated(fits), capacity)));
    }
  }
  add_check(all.fault);

  for (std::int64_t item = 0; item < (stacking ? stacking->items : 1); ++item) {
    Ids indices = places;
    if (stacking) indices.insert(indices.begin() + stacking->axis, scalars_.constant(item));
    Ids guarded = indices;
    guarded.insert(guarded.begin(), guard);
    std::vector<Output> fields;
    for (std::size_t field = 0; field < result.fields.size(); ++field) {
      const auto [type, offset] = result.fields[field];
      const Lowered element = lower(result.values[field], scope, indices);
      const Id place = graph_.add({Op::load, type, guarded, memory, std::uint64_t(offset)});
      fields.push_back(
          {sorted(all.axes),
           {place, element.value},
           scalars_.either(scalars_.both(all.active, element.fault), all.point_fault)});
    }
    if (!ranges.empty() && ranges[0].sources.size() == 2)
      flatten_stores(ranges[0].source_of, ranges[0], fields);
    outputs_.insert(outputs_.end(), fields.begin(), fields.end());
  }
}

void Scalariser::check_on_device(const Requirement& requirement) {
  using enum Primitive;
  using Kind = Requirement::Kind;
  Ids values;
  for (const Id id : requirement.values) {
    values.push_back(lower(id, {}).value);
    add_check(lower(id, {}).fault);
  }
  const Id a = values.front();
  const Id b = values[values.size() / 2];
  const Id zero = scalars_.constant(std::int64_t{0});
  const auto apply = [&](Primitive primitive, Id x, Id y) {
    return scalars_.apply(primitive, {x, y});
  };
  const auto refuse = [&](FaultKind kind, Id condition, Id culprit) {
    add_check(sites_.with_value(sites_.site(kind, requirement), condition, culprit));
  };
  switch (requirement.kind) {
    case Kind::equal_extents: return refuse(FaultKind::unequal_lengths, apply(not_equal, a, b), a);
    case Kind::non_negative: return refuse(FaultKind::negative_length, apply(less, a, zero), a);
    case Kind::slice_in_range: {
      const Id low = apply(minimum, a, b);
      const Id high = apply(maximum, a, b);
      refuse(FaultKind::slice, apply(less, low, zero), low);
      return refuse(FaultKind::slice, apply(less, values.back(), high), high);
    }
    case Kind::segments_fit:
    case Kind::at_most: return refuse(FaultKind::excess_length, apply(less, b, a), a);
    case Kind::bins_hold_keys:
      return refuse(FaultKind::key,
                    scalars_.both(apply(less_equal, a, zero), apply(not_equal, b, zero)), no_node);
  }
}

void Scalariser::add_check(Id fault) {
  if (fault != no_fault_) outputs_.push_back({graph_.free(fault), {}, fault});
}

Ids Scalariser::instance(Id id, const Scope& scope) const {
  Ids key{id};
  for (const Id variable : program_.graph().free(id)) {
    key.push_back(std::find_if(scope.bindings.rbegin(), scope.bindings.rend(), [&](auto& entry) {
                    return entry.first == variable;
                  })->second);
  }
  return key;
}

Ids Scalariser::enclosing_axes(Id id, const Scope& scope) const {
  const Ids key = instance(id, scope);
  return graph_.free(scalars_.tuple({key.begin() + 1, key.end()}));
}

std::uint32_t Scalariser::level_inside(Id id, const Scope& scope) const {
  return level_above(enclosing_axes(id, scope));
}

std::uint32_t Scalariser::level_above(const Ids& axes) const {
  std::uint32_t level = 0;
  for (const Id axis : axes) level = std::max(level, graph_[axis].index + 1);
  return level;
}

Scalariser::Scope Scalariser::scope_of(Id id, const Scope& scope, const Ids& indices) const {
  Ids values = instance(id, scope);
  Scope own;
  for (const Id variable : program_.graph().free(id))
    own.bindings.emplace_back(variable, values[own.bindings.size() + 1]);
  if (scope.conditions.empty()) return own;
  // A condition on other axes would have the node computed again for each of their points.
  values.erase(values.begin());
  values.insert(values.end(), indices.begin(), indices.end());
  const Ids& axes = graph_.free(scalars_.tuple(values));
  // The variable of a loop stands for all the axes around that loop.
  std::uint32_t inside_loop = 0;
  for (const Id axis : axes) {
    if (graph_[axis].op == Op::variable)
      inside_loop = std::max(inside_loop, graph_[axis].index + 1);
  }
  for (const Id condition : scope.conditions) {
    if (level_above(set_difference(graph_.free(condition), axes)) <= inside_loop)
      own.conditions.push_back(condition);
  }
  return own;
}

Scalariser::Scope Scalariser::assuming(Scope scope, Id condition) const {
  // Each part of a conjunction stands by itself, since a node may depend on the axes of only some.
  constexpr std::size_t most_parts = 64;
  Ids parts{condition};
  for (std::size_t next = 0; next < parts.size(); ++next) {
    const Node& node = graph_[parts[next]];
    const bool may_split = parts.size() < most_parts;
    if (may_split && node.is(Primitive::bit_and)) {
      parts.insert(parts.end(), node.operands.begin(), node.operands.end());
    } else if (may_split && node.is(Primitive::bit_not) &&
               graph_[node.operands[0]].is(Primitive::bit_or)) {
      for (const Id part : graph_[node.operands[0]].operands)
        parts.push_back(scalars_.negated(part));
    } else if (parts[next] != always_) {
      scope.conditions = set_union(scope.conditions, {parts[next]});
    }
  }
  return scope;
}

Scalariser::Lowered Scalariser::lower(Id id, const Scope& scope, const Ids& indices) {
  const Scope own = scope_of(id, usage_[id].iterates ? scope : Scope{scope.bindings}, indices);
  Ids key = instance(id, own);
  key.insert(key.end(), indices.begin(), indices.end());
  key.insert(key.end(), own.conditions.begin(), own.conditions.end());
  if (const auto found = lowered_.find(key); found != lowered_.end()) return found->second;
  if (++steps_ > 4 * std::size_t{max_nodes}) {
    fail("fusing the program takes more than {} steps, which is the limit. Split it in two",
         4 * max_nodes);
  }
  const Lowered result = with_stack_room([&] { return compute(id, own, indices); });
  return lowered_[std::move(key)] = result;
}

Scalariser::Lowered Scalariser::compute(Id id, const Scope& scope, const Ids& indices) {
  const Node& node = program_[id];
  const auto operand = [&](int position) { return lower(node.operands[position], scope); };
  if (node.op == Op::constant) return {graph_.add(node), no_fault_};
  if (sizes_.is_known(id)) return {scalars_.size(sizes_[id], node.type, id + 1), no_fault_};
  switch (node.op) {
    case Op::parameter: {
      if (program_.is_on_host(id)) return {graph_.add(node), no_fault_};
      const int offset = program_.parameters[node.index].fields[node.immediate].offset;
      return {accesses_.load(node.index, offset, node.type, indices), no_fault_};
    }
    case Op::primitive: return primitive(id, scope);
    case Op::variable: return {scope.bindings[0].second, no_fault_};
    case Op::component:
      return {scalars_.component(scope.bindings[0].second, node.index, node.immediate, node.type),
              no_fault_};
    case Op::result: return {member(operand(0).value, node.index), operand(0).fault};
    case Op::reduce:
      return node.index == by_rank_flag ? reduce_by_rank(id, scope) : reduce(id, scope);
    case Op::sorted: return sorted_element(id, scope);
    case Op::group_count:
    case Op::group_key: return distinct_keys(id, scope);
    case Op::prefix: return prefix(id, scope);
    case Op::iterate: return iterate(id, scope);
    case Op::filter_extent:
      return count(id, filtered_range(node.operands[0], scope, level_inside(id, scope), {}));
    case Op::filter_index: {
      const Id extent = usage_[node.operands[0]].filter_extent;
      if (extent == no_node) fail("filter_index: its mask has no filter_extent");
      return at_index(extent, scope, extent, operand(1).value, [&](const auto& ranges, auto&) {
        return Lowered{ranges[0].sources[0], no_fault_};
      });
    }
    case Op::generate:
    case Op::concat: return array(id, scope, indices);
    case Op::at:
    case Op::gather: {
      const Lowered index = operand(1);
      Ids all = indices;
      all.insert(all.begin(), index.value);
      if (node.op == Op::at) return faulty(lower(node.operands[0], scope, all), index.fault);
      const Lowered length = lower(program_.shape(node.operands[0])[0], scope);
      const Id fits = accesses_.in_range(index.value, length.value);
      const Id misses = sites_.with_value(sites_.site(FaultKind::index, id, node.operands[0]),
                                          scalars_.negated(fits), index.value);
      const Lowered element = lower(node.operands[0], assuming(scope, fits), all);
      // In this order, the first cause is the one that the others follow from.
      return {element.value,
              scalars_.either(scalars_.either(scalars_.either(length.fault, index.fault), misses),
                              element.fault)};
    }
    case Op::stack: return stack(id, scope, indices);
    case Op::guard: return guard(id, scope);
    case Op::segment_begin:
    case Op::segment_length:
    case Op::segments_total:
    case Op::segments_last: return segments_value(id, scope);
    case Op::flat_extent:
    case Op::outer_index:
    case Op::inner_index: return flat_arithmetic(node.op, operand(0), operand(1));
    default: fail("{} cannot be lowered", name_of(node.op));
  }
}

Scalariser::Lowered Scalariser::faulty(Lowered value, Id fault) const {
  return {value.value, scalars_.either(value.fault, fault)};
}

Scalariser::Lowered Scalariser::guard(Id id, const Scope& scope) {
  const Id traced = program_[id].operands[1];
  const Node& test = program_[traced];
  const Lowered condition = lower(traced, scope);
  const Id fails = scalars_.negated(condition.value);
  // The builder guards a count, two lengths that must agree, or the bounds of a slice.
  const bool is_count = test.is(Primitive::less_equal);
  Id fault = no_node;
  if ((is_count || test.is(Primitive::equal)) && program_[test.operands[0]].type == Type::i64) {
    const Id length = lower(test.operands[is_count ? 1 : 0], scope).value;
    fault =
        is_count
            ? sites_.with_value(sites_.site(FaultKind::negative_length, id, traced), fails, length)
            : sites_.with_row(sites_.site(FaultKind::unequal_lengths, id, traced), fails, length);
  } else {
    // Or else a quantile's fraction, which is the one float among them.
    const bool is_fraction = test.is(Primitive::bit_and) &&
                             program_[test.operands[0]].is(Primitive::less_equal) &&
                             program_[program_[test.operands[0]].operands[0]].type == Type::f64;
    fault = sites_.with_row(
        sites_.site(is_fraction ? FaultKind::fraction : FaultKind::slice, id, traced), fails);
  }
  return faulty(faulty(lower(program_[id].operands[0], scope), condition.fault), fault);
}

Scalariser::Lowered Scalariser::select(Lowered condition, Lowered a, Lowered b) const {
  return faulty({scalars_.apply(Primitive::select, {condition.value, a.value, b.value}),
                 scalars_.apply(Primitive::select, {condition.value, a.fault, b.fault})},
                condition.fault);
}

Scalariser::Lowered Scalariser::primitive(Id id, const Scope& scope) {
  const Node& node = program_[id];
  if (node.is(Primitive::select)) {
    const Lowered condition = lower(node.operands[0], scope);
    const Lowered a = lower(node.operands[1], assuming(scope, condition.value));
    return select(condition, a,
                  lower(node.operands[2], assuming(scope, scalars_.negated(condition.value))));
  }
  std::vector<Lowered> operands;
  for (const Id operand : node.operands) operands.push_back(lower(operand, scope));
  Ids values;
  Id fault = no_fault_;
  for (const Lowered& operand : operands) {
    values.push_back(operand.value);
    fault = scalars_.either(fault, operand.fault);
  }
  if (usage_[id].is_check && graph_[values[0]].type == Type::i64) {
    IndexBounds& bounds = accesses_.bounds();
    const bool is_equality = node.is(Primitive::equal);
    if ((is_equality || node.is(Primitive::less_equal)) &&
        bounds.is_ordered(values[0], values[1]) &&
        (!is_equality || bounds.is_ordered(values[1], values[0])))
      return {always_, fault};
  }
  return {scalars_.add({Op::primitive, node.type, values, node.index}), fault};
}

Scalariser::Lowered Scalariser::flat_arithmetic(Op op, Lowered a, Lowered b) const {
  const Node& flat = graph_[a.value];
  if (op != Op::flat_extent && flat.op == Op::flat_index &&
      known_value(graph_, flat.operands[2]) == known_value(graph_, b.value)) {
    return {flat.operands[op == Op::outer_index ? 0 : 1], no_fault_};
  }
  const Primitive primitive = op == Op::flat_extent   ? Primitive::multiply
                              : op == Op::outer_index ? Primitive::divide
                                                      : Primitive::remainder;
  return faulty({scalars_.apply(primitive, {a.value, b.value}), a.fault}, b.fault);
}

}  // namespace segfold::ir
