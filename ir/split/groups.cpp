// Totals by rank. Their state has a place for each distinct key, and two states merge by grouping
// those places again.
#include "ir/fail.hpp"
#include "ir/split/totals.hpp"
#include "ir/views.hpp"

namespace segfold::ir {
namespace {

Id none_of(const Tracer& tracer, Id element) {
  return tracer.tabulate({tracer.size(0)}, [&](const Ids&) { return Ids{element}; })[0];
}

}  // namespace

Id Totals::distinct(Id keys) const {
  return tracer_.tabulate({program_.add({Op::group_count, Type::i64, {keys}})}, [&](const Ids& at) {
    return Ids{program_.add({Op::group_key, Type::i64, {keys, at[0]}})};
  })[0];
}

const Totals::Groups& Totals::groups(Id keys) {
  if (const auto found = groups_.find(keys); found != groups_.end()) return found->second;
  StateArray& array = state_[declare({}, none_of(tracer_, tracer_.size(0)))];
  dynamic::Builder builder = tracer_.builder();
  const Id both =
      tracer_.value(builder.append(tracer_.wrap(array.earlier), tracer_.wrap(array.later)));
  array.added = distinct(keys);
  array.merged = distinct(both);
  array.group_keys = array.earlier;
  return groups_[keys] = {both, array.earlier};
}

Ids Totals::carry_groups(Id reduce, const WideMonoid& monoid) {
  const Reduce node = as_reduce(program_[reduce]);
  if (monoid.has_positions() || program_.graph().free(reduce) != Ids{node.bin})
    fail("accumulator: a reduction by rank may depend on no position, and no variable but its bin");
  const auto [keys, earlier_keys] = groups(program_[node.bins].operands[0]);
  const std::size_t first = state_.size();
  const Id position = tracer_.variable(Type::i64);
  dynamic::Builder builder = tracer_.builder();
  Ids earlier;
  Ids elements;
  for (const Id member : monoid.state_of(reduce)) {
    StateArray& array = state_[declare({}, none_of(tracer_, monoid.identity()[earlier.size()]))];
    array.added = over({node.bin}, member);
    array.group_keys = earlier_keys;
    earlier.push_back(tracer_.at(array.earlier, node.bin));
    const auto both = builder.append(tracer_.wrap(array.earlier), tracer_.wrap(array.later));
    elements.push_back(tracer_.at(tracer_.value(both), position));
  }

  const Id bin = tracer_.variable(Type::i64);
  const Id count = program_.add({Op::group_count, Type::i64, {keys}});
  const Id merged = program_.add(
      {Op::reduce,
       Type::record,
       {program_.shape(keys)[0], position, program_.add({Op::tuple, Type::record, elements}),
        monoid.of_states(), tracer_.at(keys, position), bin, count},
       by_rank_flag});
  for (std::uint32_t member = 0; member < earlier.size(); ++member) {
    const Type type = program_[earlier[member]].type;
    state_[first + member].merged = program_.add(
        {Op::generate, type, {count, bin, program_.add({Op::result, type, {merged}, member})}});
  }
  return earlier;
}

}  // namespace segfold::ir
