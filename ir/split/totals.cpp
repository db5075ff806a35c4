#include "ir/split/totals.hpp"

#include "ir/sizes.hpp"
#include "ir/split/copier.hpp"

namespace segfold::ir {

Totals::Totals(const Tracer& tracer, const Roles& roles)
    : tracer_(tracer),
      program_(tracer.program()),
      roles_(roles),
      first_equals_(first_equals(program_)) {}

Id Totals::from_state(Id root) {
  return Copier(program_, program_, [&](Id id) {
    if (program_[id].op == Op::variable || roles_[id].is_fixed()) return id;
    return total(id);
  })(root);
}

Id Totals::total(Id id) {
  const Node& node = program_[id];
  if (roles_[id].is_length()) return length(id);
  if (node.op == Op::result && roles_.reduces_chunks(node.operands[0]))
    return reduction(node.operands[0])[node.index];
  if (node.op == Op::sorted && roles_.orders_chunks(node.operands[0]))
    return tracer_.at(top(node.operands[0], node.index), from_state(node.operands[1]));
  if (const auto found = roles_.follows_top(id))
    return tracer_.at(rows_of_top(found->first, node.operands[0]), from_state(found->second));
  if (roles_.orders_chunks(id)) {
    const Id keys = groups(node.operands[0]).earlier;
    return node.op == Op::group_count ? program_.shape(keys)[0]
                                      : tracer_.at(keys, from_state(node.operands[1]));
  }
  return no_node;
}

Id Totals::length(Id extent) {
  if (roles_[first_equals_[extent]].is_length()) extent = first_equals_[extent];
  if (!members_.contains(extent)) {
    members_[extent] = carry(program_.graph().free(extent), {tracer_.size(0)}, {extent},
                             [&](const Ids& earlier, const Ids& later) {
                               return Ids{tracer_.apply(Primitive::add, {earlier[0], later[0]})};
                             });
  }
  return members_[extent][0];
}

const Ids& Totals::reduction(Id reduce) {
  if (const auto found = members_.find(reduce); found != members_.end()) return found->second;
  const Reduce node = as_reduce(program_[reduce]);
  const WideMonoid monoid(program_, node.monoid);
  if (node.is_keyed() && (program_[reduce].index & by_rank_flag) != 0)
    return members_[reduce] = monoid.narrow(carry_groups(reduce, monoid));
  const Id before = monoid.has_positions() ? length(node.extent) : no_node;
  return members_[reduce] = monoid.narrow(
             carry(program_.graph().free(reduce), monoid.identity(), monoid.state_of(reduce),
                   [&](const Ids& earlier, const Ids& later) {
                     return monoid.combine(earlier, monoid.shifted(later, before));
                   }));
}

Ids Totals::carry(const Ids& variables, const Ids& empty, const Ids& of_chunk, const Merge& merge) {
  const std::size_t first = state_.size();
  Ids earlier;
  Ids later;
  for (const Id member : empty) {
    const StateArray& array = state_[declare(variables, member)];
    earlier.push_back(tracer_.at(array.earlier, variables));
    later.push_back(tracer_.at(array.later, variables));
  }
  const Ids added = merge(earlier, of_chunk);
  const Ids merged = merge(earlier, later);
  for (std::size_t member = 0; member < empty.size(); ++member) {
    state_[first + member].added = over(variables, added[member]);
    state_[first + member].merged = over(variables, merged[member]);
  }
  return earlier;
}

Id Totals::over(const Ids& variables, Id body) const {
  for (auto variable = variables.rbegin(); variable != variables.rend(); ++variable) {
    body = program_.add(
        {Op::generate, program_[body].type, {roles_.extent_of(*variable), *variable, body}});
  }
  return body;
}

std::size_t Totals::declare(const Ids& variables, Id empty) {
  empty = over(variables, empty);
  const Type type = program_[empty].type;
  const auto parameter = [&] {
    const auto index = static_cast<std::uint32_t>(program_.parameters.size());
    program_.parameters.push_back({"the state", false, program_.rank(empty), type, {{type, 0}}});
    return program_.add({Op::parameter, type, {}, index});
  };
  state_.push_back({parameter(), parameter(), empty});
  return state_.size() - 1;
}

}  // namespace segfold::ir
