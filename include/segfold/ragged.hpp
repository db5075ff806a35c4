// Ragged rows as the result of a program.
#pragma once

#include "segfold/language/values.hpp"
#include "segfold/segments.hpp"

namespace segfold {

/// What a call returns for `sf::ragged(rows)`: the rows end to end, and where each lies.
template <class T, int Rank = 1>
struct Ragged {
  Buffer<T, Rank> values;
  Segments segments;
};

namespace detail {

/// To all but the allocating call it is a pair of results.
template <class Values, class Offsets>
class RaggedRows : public Tuple<Values, Offsets> {};

template <class Values, class Offsets>
struct Tree<RaggedRows<Values, Offsets>> : Tree<Tuple<Values, Offsets>> {
  template <class Change>
  using Map = RaggedRows<MapLeaves<Values, Change>, MapLeaves<Offsets, Change>>;
};

}  // namespace detail
}  // namespace segfold

template <class Values, class Offsets>
struct std::tuple_size<segfold::detail::RaggedRows<Values, Offsets>>
    : std::tuple_size<std::pair<Values, Offsets>> {};

template <std::size_t Position, class Values, class Offsets>
struct std::tuple_element<Position, segfold::detail::RaggedRows<Values, Offsets>>
    : std::tuple_element<Position, std::pair<Values, Offsets>> {};

namespace segfold {

/// Rows of any lengths, for a program to return. With `into` they take two outputs: the values,
/// and the offsets as `std::int64_t`.
template <Value X>
auto ragged(const X& rows) {
  static_assert(detail::is_traced<X> && detail::rank_of<X> > 1,
                "segfold: sf::ragged takes one array of rows; call it for each item of a tuple");
  dynamic::Values parts = detail::values_of(rows);
  const dynamic::Value offsets = detail::builder().offsets(parts[0]);
  for (dynamic::Value& part : parts) part = detail::builder().concat(part);
  parts.push_back(offsets);
  return detail::rebuild<detail::RaggedRows<detail::WithAddedRank<X, -1>, Array<std::int64_t, 1>>>(
      parts);
}

}  // namespace segfold
