// Scalarising: a reduction becomes a fold of its values, and another of its faults if it has any.
#include <algorithm>

#include "ir/lower/scalariser.hpp"

namespace segfold::ir {

Scalariser::Lowered Scalariser::reduce(Id id, const Scope& outside) {
  const Node& node = program_[id];
  const bool keyed = node.operands.size() > 4;
  // A keyed stage has one element axis, so its range is not taken apart.
  Nest nest{no_fault_};
  Scope inside = outside;
  inside.emplace_back(
      node.operands[1],
      add_axes(node.operands[0], outside, level_inside(id, outside), keyed ? 0 : max_rank, nest));

  Id index_fault = no_fault_;
  Id key_fault = no_fault_;
  Ids elements = lower_items(node.operands[2], inside, index_fault);
  const std::size_t element_count = elements.size();
  const Id monoid = lower_monoid(node.operands[3], outside, elements);
  Ids key_and_bin;
  if (keyed) {
    const Id bins = node.operands[6];
    const Lowered key = lower(node.operands[4], inside);
    const Id fits = accesses_.in_range(key.value, lower(bins, outside).value);
    index_fault = scalars_.either(index_fault, key.fault);
    key_fault = scalars_.apply(Primitive::bit_not, {fits});
    const Type type = sizes_.is_known(bins) && sizes_[bins] >= 0 && sizes_[bins] <= INT32_MAX
                          ? Type::i32
                          : Type::i64;
    key_and_bin = {scalars_.apply(Primitive::select, {fits, scalars_.cast(key.value, type),
                                                      scalars_.constant(Literal{type})}),
                   lower(node.operands[5], outside).value};
  }

  const std::uint32_t flags = (node.index != 0 ? any_order_flag : 0U) |
                              (program_[node.operands[0]].op == Op::constant ? fixed_flag : 0U);
  const auto fold = [&](const Ids& items, Id with, std::uint32_t more_flags) {
    Ids operands{scalars_.tuple(nest.axes), scalars_.tuple(items), with};
    operands.insert(operands.end(), key_and_bin.begin(), key_and_bin.end());
    return graph_.add({Op::fold, Type::record, operands, flags | more_flags});
  };
  const auto flag = [&](Id of, std::size_t position) {
    return graph_.add({Op::result, Type::boolean, {of}, static_cast<std::uint32_t>(position)});
  };

  Lowered result{fold(elements, monoid, 0), nest.fault};
  if (elements.size() > element_count) {
    result =
        faulty(result, flag(result.value, results_of(graph_, monoid, identity_part).size() - 1));
  }
  if (index_fault == no_fault_ && key_fault == no_fault_) return result;
  Ids conditions{index_fault, key_fault};
  if (survey_[id].maskable) {
    key_and_bin.clear();  // a fault that a select may drop has to reach every bin as a value
  } else {
    // The monoid ignores these. They give it the axes of the values, and so put it in their pass.
    conditions.insert(conditions.end(), elements.begin(), elements.end());
  }
  const Id faults = fold(conditions, fault_monoid(), survey_[id].maskable ? 0U : reports_flag);
  return faulty(faulty(result, flag(faults, 0)), keyed ? flag(faults, 1) : no_fault_);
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

Id Scalariser::lower_monoid(Id id, Scope scope, Ids& elements) {
  const Node& node = program_[id];
  const Id variable = graph_.add({Op::variable, Type::record, {}, level_inside(id, scope)});
  Ids faults(node.operands.size(), no_fault_);
  std::vector<Ids> parts{lower_items(node.operands[identity_part], scope, faults[identity_part])};
  for (std::size_t part = combine_part; part < node.operands.size(); ++part) {
    const Ids& lambda = program_[node.operands[part]].operands;
    scope.emplace_back(lambda[0], variable);
    parts.push_back(lower_items(lambda[1], scope, faults[part]));
    scope.pop_back();
  }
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

Id Scalariser::fault_monoid() const {
  const Id variable = graph_.add({Op::variable, Type::record, {}, 0});
  const Ids a = scalars_.components(variable, 0, {Type::boolean, Type::boolean});
  const Ids b = scalars_.components(variable, 1, {Type::boolean, Type::boolean});
  return scalars_.monoid(
      variable,
      {{no_fault_, no_fault_}, {scalars_.either(a[0], b[0]), scalars_.either(a[1], b[1])}},
      commutative_flag);
}

}  // namespace segfold::ir
