// Scalarising: reductions, scans and loops. A reduction becomes a fold of its values, and another
// of its faults if it has any.
#include <algorithm>

#include "ir/accumulators.hpp"
#include "ir/lower/monoids.hpp"
#include "ir/lower/scalariser.hpp"

namespace segfold::ir {

Scalariser::Lowered Scalariser::reduce(Id id, const Scope& outside) {
  const Reduce node = as_reduce(program_[id]);
  const Range range =
      range_over(node.extent, outside, level_inside(id, outside), {.one_axis = node.is_keyed()});
  Scope inside = assuming(outside, range.active);
  inside.bindings.emplace_back(node.variable, range.index);

  Id fault = no_fault_;
  Ids elements = lower_items(node.elements, inside, fault);
  const std::size_t element_count = elements.size();
  const Id monoid = lower_monoid(node.monoid, outside, elements);
  Ids keyed;
  if (node.is_keyed()) {
    const Lowered key = lower(node.key, inside);
    const Id bin = lower(node.bin, outside).value;
    Id fits = accesses_.in_range(key.value, lower(node.bins, outside).value);
    const std::optional<Size> room = extent_of(graph_, bin);
    // Without a bound, every bin would be a loop over all keys.
    if (program_.graph().free(node.bins).empty() && !sizes_.bound(node.bins))
      throw UnboundedSize(node.bins);
    if (room) fits = scalars_.both(fits, accesses_.in_range(key.value, scalars_.size(*room)));
    const Type type = room && *room <= INT32_MAX ? Type::i32 : Type::i64;
    fault = scalars_.either(fault, key.fault);
    // As in `select(counts > 0, sums / counts, 0)`, where a second check would be a second pass.
    const Ids check{scalars_.tuple(range.axes), range.active, fits};
    const bool is_raised = !usage_[id].maskable && usage_[id].gates.empty();
    if (is_raised) checked_keys_.insert(check);
    const Id misses =
        !is_raised && checked_keys_.contains(check) ? no_fault_ : scalars_.negated(fits);
    FaultSite site = sites_.site(FaultKind::key, id, node.key);
    if (site.operation == operation_number("scatter")) site.kind = FaultKind::index;
    keyed = {scalars_.apply(Primitive::select, {fits, scalars_.cast(key.value, type),
                                                scalars_.constant(Literal{type})}),
             bin, sites_.with_value(site, misses, key.value)};
  }
  const std::uint32_t flags = (program_[id].index != 0 ? any_order_flag : 0U) |
                              (program_[node.extent].op == Op::constant ? fixed_flag : 0U);
  Lowered result = fold(id, range, elements, monoid, fault, flags, keyed);
  if (const auto flat = keyed.empty() ? std::nullopt : flatten_keyed(result.value, range)) {
    const Id any = operator_monoid(graph_, Primitive::bit_or, {Type::boolean});
    result = {*flat, fold(id, range, {no_fault_}, any, scalars_.either(fault, keyed.back())).fault};
  }
  if (elements.size() == element_count) return result;
  return faulty(result, member(result.value, results_of(graph_, monoid, identity_part).size() - 1));
}

Scalariser::Lowered Scalariser::fold(Id id, const Range& range, Ids elements, Id monoid,
                                     Id element_fault, std::uint32_t flags, const Ids& keyed) {
  Ids key_and_bin(keyed.begin(), keyed.begin() + (keyed.empty() ? 0 : 2));
  const auto add = [&](const Ids& items, Id with, std::uint32_t more_flags) {
    Ids operands{scalars_.tuple(range.axes), scalars_.tuple(items), with};
    operands.insert(operands.end(), key_and_bin.begin(), key_and_bin.end());
    return graph_.add({Op::fold, Type::record, operands, flags | more_flags});
  };
  monoid = masked(graph_, monoid, elements, range.active, range.index);
  const Lowered result{add(elements, monoid, 0), range.fault};
  Ids conditions{scalars_.either(scalars_.both(range.active, element_fault), range.point_fault),
                 scalars_.both(range.active, keyed.empty() ? no_fault_ : keyed.back())};
  for (const auto& [gate, value] :
       usage_[id].maskable ? decltype(NodeUsage::gates)() : usage_[id].gates) {
    const Id holds = lower(gate, {}).value;
    for (Id& condition : conditions)
      condition = scalars_.both(value ? holds : scalars_.negated(holds), condition);
  }
  if (conditions == Ids{no_fault_, no_fault_}) return result;
  if (usage_[id].maskable) {
    key_and_bin.clear();  // a fault that a select may drop has to reach every bin as a value
  } else {
    // The monoid ignores these. They give it the axes of the values, and so put it in their pass.
    conditions.insert(conditions.end(), elements.begin(), elements.end());
  }
  const Id faults =
      add(conditions, operator_monoid(graph_, Primitive::bit_or, {Type::boolean, Type::boolean}),
          usage_[id].maskable ? 0U : reports_flag);
  const auto found = [&](std::size_t part) {
    return sites_.carried(member(faults, part), conditions[part], key_and_bin.empty());
  };
  return faulty(faulty(result, found(0)), found(1));
}

Scalariser::Lowered Scalariser::count(Id id, const Range& range) {
  const Type type = count_type(range.axes);
  const Lowered sum = fold(id, range, {scalars_.cast(always_, type)},
                           operator_monoid(graph_, Primitive::add, {type}), no_fault_);
  return {scalars_.cast(member(sum.value, 0), Type::i64), sum.fault};
}

Scalariser::Lowered Scalariser::prefix(Id id, const Scope& scope) {
  const Node& node = program_[id];
  const Id scan = node.operands[0];
  const Reduce traced = as_reduce(program_[scan]);
  const bool exclusive = node.immediate != 0;
  const Id index = lower(node.operands[1], scope).value;
  return at_index(scan, scope, traced.extent, index, [&](const auto& ranges, const Scope& outside) {
    const Range& range = ranges[0];
    Scope inside = assuming(outside, range.active);
    inside.bindings.emplace_back(traced.variable, range.index);
    Id fault = no_fault_;
    Ids elements = lower_items(traced.elements, inside, fault);
    const std::size_t element_count = elements.size();
    const Id monoid = lower_monoid(traced.monoid, outside, elements);
    const Id states = running(range, elements, monoid, scan);
    // A fault spoils every prefix that has its element.
    if (fault != no_fault_) {
      const Id any = operator_monoid(graph_, Primitive::bit_or, {Type::boolean});
      const Id spoiled = member(running(range, {fault}, any, 0), 0, exclusive);
      fault = scalars_.either(exclusive ? no_fault_ : scalars_.both(range.active, fault),
                              sites_.carried(spoiled, fault));
    }
    if (elements.size() > element_count) {
      const std::size_t last = results_of(graph_, monoid, identity_part).size() - 1;
      fault = scalars_.either(fault, member(states, last, exclusive));
    }
    return Lowered{member(states, node.index, exclusive), fault};
  });
}

Id Scalariser::running(const Range& range, Ids elements, Id monoid, std::uint64_t name) const {
  monoid = unchunked(graph_, monoid, elements, range.index);
  monoid = masked(graph_, monoid, elements, range.active, range.index);
  return graph_.add({Op::running,
                     Type::record,
                     {scalars_.tuple(range.axes), scalars_.tuple(elements), monoid},
                     0,
                     name});
}

Id Scalariser::member(Id loop, std::size_t position, bool exclusive) const {
  if (graph_[loop].op == Op::tuple) return graph_[loop].operands[position];
  const bool iterates = graph_[loop].op == Op::iterate;
  const Id monoid = iterates ? no_node : as_fold(graph_, loop).monoid;
  const Ids& state = iterates ? graph_[as_iterate(graph_[loop]).state].operands
                              : results_of(graph_, monoid, identity_part);
  const Id result = graph_.add({Op::result,
                                graph_[state[position]].type,
                                {loop},
                                static_cast<std::uint32_t>(position),
                                exclusive ? 1U : 0U});
  const auto start = iterates ? std::nullopt : start_of_float_sum(graph_, monoid, position);
  return start ? scalars_.apply(Primitive::add, {*start, result}) : result;
}

Scalariser::Lowered Scalariser::iterate(Id id, const Scope& scope) {
  const Iterate node = as_iterate(program_[id]);
  const Id variable = graph_.add({Op::variable, Type::record, {}, level_inside(id, scope)});
  Id fault = no_fault_;
  Ids state = lower_items(node.state, scope, fault);
  Id step_fault = no_fault_;
  Id goes_on = lower_lambda(node.condition, variable, scope, step_fault)[0];
  const Id condition_fault = step_fault;
  Ids next = lower_lambda(node.body, variable, assuming(scope, goes_on), step_fault);
  // A fault ends the loop, since the values that follow from it might never do so.
  const bool carries_fault = step_fault != no_fault_;
  if (carries_fault) {
    const Id so_far = scalars_.component(variable, 0, state.size(), Type::boolean);
    goes_on = scalars_.both(scalars_.either(goes_on, condition_fault), scalars_.negated(so_far));
    state.push_back(no_fault_);
    next.push_back(step_fault);
  }
  for (const Id condition : scope.conditions) goes_on = scalars_.both(goes_on, condition);
  goes_on = scalars_.both(goes_on, scalars_.negated(fault));
  const Id loop = scalars_.iterate(variable, state, goes_on, next);
  return faulty({loop, fault}, sites_.carried(member(loop, state.size() - 1), step_fault, true));
}

Ids Scalariser::lower_lambda(Id lambda, Id variable, Scope scope, Id& fault) {
  scope.bindings.emplace_back(program_[lambda].operands[0], variable);
  return lower_items(program_[lambda].operands[1], scope, fault);
}

Ids Scalariser::lower_items(Id tuple, const Scope& scope, Id& fault) {
  Ids items;
  for (const Id item : program_[tuple].operands) {
    const Lowered lowered = lower(item, scope);
    items.push_back(lowered.value);
    fault = scalars_.either(fault, lowered.fault);
  }
  return items;
}

Id Scalariser::lower_monoid(Id id, const Scope& outside, Ids& elements) {
  const Scope scope = scope_of(id, outside);
  const Node& node = program_[id];
  const Id variable = graph_.add({Op::variable, Type::record, {}, level_inside(id, scope)});
  Ids faults(node.operands.size(), no_fault_);
  std::vector<Ids> parts{lower_items(node.operands[identity_part], scope, faults[identity_part])};
  for (std::size_t part = combine_part; part < node.operands.size(); ++part)
    parts.push_back(lower_lambda(node.operands[part], variable, scope, faults[part]));
  if (std::ranges::count(faults, no_fault_) != std::ssize(faults)) {
    const auto carry = [&](MonoidPart part, std::uint32_t argument, MonoidPart like) {
      faults[part] = scalars_.either(
          faults[part], scalars_.component(variable, argument, parts[like].size(), Type::boolean));
    };
    carry(combine_part, 0, identity_part);
    carry(combine_part, 1, identity_part);
    if (parts.size() > start_part) {
      carry(step_part, 0, start_part);
      carry(close_part, 0, start_part);
    }
    for (std::size_t part = 0; part < parts.size(); ++part) parts[part].push_back(faults[part]);
    elements.push_back(no_fault_);
  }
  return scalars_.monoid(variable, parts, node.index);
}

}  // namespace segfold::ir
