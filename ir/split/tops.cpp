// The top k of the chunks. The state has k places, of which those past the length are padded with
// the lowest key. Two states merge by a top k of the real places of the first and all of the
// second: the sort is stable, so the padding stays last.
#include "ir/library/scalar_code.hpp"
#include "ir/split/totals.hpp"

namespace segfold::ir {

Id Totals::top(Id sort, std::uint32_t member) {
  if (member != 0) top(sort, 0);
  const Id keys = program_[sort].operands[0];
  const Type type = member == 0 ? program_[keys].type : Type::i64;
  const auto element = [&](Id place) {
    return program_.add({Op::sorted, type, {sort, place}, member});
  };
  return carry_top(sort, member == 0 ? keys : sort, element, member != 0);
}

Id Totals::rows_of_top(Id sort, Id array) {
  top(sort, 0);
  const Ids lengths{program_.shape(array)[0], program_.shape(program_[sort].operands[0])[0]};
  if (lengths[0] != lengths[1])
    requirements_.push_back({Requirement::Kind::equal_extents, "top_k", lengths});
  return carry_top(sort, array, [&](Id place) {
    return tracer_.at(array, program_.add({Op::sorted, Type::i64, {sort, place}, 1}));
  });
}

Id Totals::carry_top(Id sort, Id source, const std::function<Id(Id)>& element, bool positions) {
  using enum Primitive;
  if (const auto found = tops_.find({sort, source}); found != tops_.end()) return found->second;
  const Id k = program_[sort].operands[1];
  const Id chunk_length = program_.shape(program_[sort].operands[0])[0];
  const Id before = length(chunk_length);
  const Id seam = tracer_.apply(minimum, {before, k});
  const Ids variables = set_union(program_.graph().free(sort), program_.graph().free(source));

  const Id sample = element(tracer_.size(0));
  const Type type = program_[sample].type;
  const Id padding =
      tracer_.value(dynamic::Math(tracer_.builder())
                        .number(type, type == Type::boolean ? 0 : -dynamic::infinity));
  const auto rows = [&](Id count, const std::function<Id(Id place, const Ids& inner)>& body) {
    Ids shape = program_.shape(sample);
    shape.insert(shape.begin(), count);
    return tracer_.tabulate(shape, [&](const Ids& at) {
      return Ids{body(at[0], {at.begin() + 1, at.end()})};
    })[0];
  };
  const auto if_below = [&](Id place, Id end, Id value, Id otherwise) {
    return tracer_.apply(select, {tracer_.apply(less, {place, end}), value, otherwise});
  };

  StateArray& array = state_[declare(variables, rows(k, [&](Id, const Ids&) { return padding; }))];
  const Id earlier = tracer_.at(array.earlier, variables);
  const Id of_chunk = rows(k, [&](Id place, const Ids& inner) {
    return if_below(place, chunk_length, tracer_.at(element(place), inner), padding);
  });
  Ids& orders = top_orders_[sort];
  const auto merged = [&](std::size_t which, Id later) {
    const Id both = rows(tracer_.apply(add, {k, k}), [&](Id place, const Ids& inner) {
      const Id own = tracer_.apply(subtract, {place, seam});
      Id value = tracer_.at(tracer_.at(later, own), inner);
      if (positions) value = tracer_.apply(add, {value, before});
      return if_below(place, seam, tracer_.at(tracer_.at(earlier, place), inner),
                      if_below(own, k, value, padding));
    });
    if (orders.size() == which)
      orders.push_back(program_.add({Op::sort, Type::record, {both, k}, program_[sort].index}));
    return over(variables, rows(k, [&](Id place, const Ids& inner) {
                  const Id from = program_.add({Op::sorted, Type::i64, {orders[which], place}, 1});
                  return tracer_.at(tracer_.at(both, from), inner);
                }));
  };
  array.added = merged(0, of_chunk);
  array.merged = merged(1, tracer_.at(array.later, variables));
  return tops_[{sort, source}] = earlier;
}

}  // namespace segfold::ir
