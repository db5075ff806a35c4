// `min_by` and `max_by`.
#include <map>

#include "ir/fail.hpp"
#include "ir/library/scalar_code.hpp"
#include "ir/trace/tracer.hpp"

namespace segfold::dynamic {
namespace {

using enum Primitive;

/// The state is the values, their key, and their index, which is -1 if there are none. Like
/// `argmin`, it breaks ties by the index, so that lanes need not keep the order.
Monoid first_best(const Math& m, Primitive extreme, const Values& values_and_key) {
  const std::size_t key = values_and_key.size() - 1;
  const auto choose = [=](const Value& right, Values a, const Values& b) {
    for (std::size_t member = 0; member < a.size(); ++member)
      a[member] = m(Primitive::select, right, b[member], a[member]);
    return a;
  };
  const auto with = [](Values values, const Value& last) {
    values.push_back(last);
    return values;
  };
  Monoid monoid{{}, {}, true};
  for (const Value& value : values_and_key) monoid.identity.push_back(m.integer(value.type(), 0));
  const Value none = monoid.identity.emplace_back(m.integer(Type::i64, -1));
  monoid.combine = [=](const Values& a, const Values& b) {
    const Value earlier = m(less, m.to(Type::u64, b.back()), m.to(Type::u64, a.back()));
    const Value holds = m(bit_and, m(not_equal, a.back(), none), beats(m, extreme, a[key], b[key]));
    const Value wins = m(bit_and, m(not_equal, b.back(), none), beats(m, extreme, b[key], a[key]));
    return choose(m(bit_or, wins, m(bit_and, earlier, m(bit_not, holds))), a, b);
  };
  monoid.fold =
      ChunkFold{[=](const Values& x) { return with(x, m.integer(Type::i32, 0)); },
                [=](const Values& local, const Values& x, const Value& offset) {
                  return choose(beats(m, extreme, x[key], local[key]), local, with(x, offset));
                },
                [=](Values local, const Value&, const Value& first) {
                  local.back() = m(add, first, m.to(Type::i64, local.back()));
                  return local;
                }};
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
