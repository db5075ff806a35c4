// `min_by` and `max_by`.
#include <map>

#include "ir/fail.hpp"
#include "ir/library/scalar_code.hpp"
#include "ir/trace/tracer.hpp"

namespace segfold::dynamic {
namespace {

using enum Primitive;

/// The state is the values, their key, and whether there are any. Order breaks ties, so it needs no
/// index, which over a filter would have to count the kept elements.
Monoid first_best(const Math& m, Primitive extreme, const Values& values_and_key) {
  const std::size_t key = values_and_key.size() - 1;
  Monoid monoid;
  for (const Value& value : values_and_key) monoid.identity.push_back(m.integer(value.type(), 0));
  monoid.identity.push_back(m.integer(Type::boolean, 0));
  monoid.prepare = [=](Values element) {
    element.push_back(m.integer(Type::boolean, 1));
    return element;
  };
  monoid.combine = [=](Values a, const Values& b) {
    const Value right =
        m(bit_and, b.back(), m(bit_or, m(bit_not, a.back()), beats(m, extreme, b[key], a[key])));
    for (std::size_t member = 0; member < a.size(); ++member) {
      a[member] = m(Primitive::select, right, b[member], a[member]);
    }
    return a;
  };
  return monoid;
}

Values best_by(Builder& builder, Primitive extreme, const Value& keys, const Values& values) {
  const ir::Tracer tracer(builder, extreme == minimum ? "min_by" : "max_by");
  const ir::Id key_array = tracer.array(keys);
  tracer.arrays(values);
  std::map<int, std::vector<std::size_t>> by_rank;
  for (std::size_t member = 0; member < values.size(); ++member) {
    by_rank[values[member].rank()].push_back(member);
  }
  Values best(values.size());
  for (const auto& [rank, members] : by_rank) {
    if (rank < keys.rank()) {
      fail("{}: the keys come first, and have rank {}, but the values have rank {}",
           tracer.operation(), keys.rank(), rank);
    }
    Values arrays;
    for (const std::size_t member : members) arrays.push_back(values[member]);
    // A key goes with all of its row.
    const ir::Ids spread = tracer.map({key_array, tracer.value(arrays[0])}, rank,
                                      [](const ir::Ids& scalars) { return ir::Ids{scalars[0]}; });
    arrays.push_back(tracer.wrap(spread[0]));
    const Values state = builder.reduce(arrays, first_best(Math(builder), extreme, arrays));
    for (std::size_t at = 0; at < members.size(); ++at) best[members[at]] = state[at];
  }
  return best;
}

}  // namespace

Values Builder::min_by(const Value& keys, const Values& values) {
  return best_by(*this, minimum, keys, values);
}

Values Builder::max_by(const Value& keys, const Values& values) {
  return best_by(*this, maximum, keys, values);
}

}  // namespace segfold::dynamic
