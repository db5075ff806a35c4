// Sorting, selection and groups.
#pragma once

#include "segfold/language/reductions.hpp"

namespace segfold {

struct Descending {};
/// Makes `sort` and `argsort` put the greatest first. Equal elements still keep their order.
inline constexpr Descending descending;

namespace detail {

template <class X>
constexpr void require_keys() {
  static_assert(Tree<X>::lowest_rank > 0 && Tree<X>::lowest_rank == rank_of<X>,
                "segfold: only an array, or a tuple of arrays of one rank, can be put in order");
}

}  // namespace detail

/// Stable, along the outer axis or the named one. Tuples and structs compare lexicographically.
template <Value X, std::same_as<Descending>... Order>
auto sort(const X& array, const Axes<1>& along, Order... /*order*/) {
  detail::require_keys<X>();
  return detail::rebuild<detail::Traced<X>>(
      detail::builder().sort(detail::values_of(array), sizeof...(Order) > 0, along.list[0]));
}

template <Value X, std::same_as<Descending>... Order>
auto sort(const X& array, Order... order) {
  return segfold::sort(array, axes(0), order...);
}

/// Where each element of `sort(keys)` stands in `keys`.
template <Value X, std::same_as<Descending>... Order>
auto argsort(const X& keys, const Axes<1>& along, Order... /*order*/) {
  detail::require_keys<X>();
  return Array<std::int64_t, detail::rank_of<X>>(
      detail::builder().argsort(detail::values_of(keys), sizeof...(Order) > 0, along.list[0]));
}

template <Value X, std::same_as<Descending>... Order>
auto argsort(const X& keys, Order... order) {
  return segfold::argsort(keys, axes(0), order...);
}

/// A tuple of the `k` greatest elements, or all if there are fewer, and of their indices. The
/// greatest comes first, and of equal ones the earliest.
template <Value X>
auto top_k(const X& array, const Index auto& k, const Axes<1>& along = {}) {
  detail::require_keys<X>();
  return detail::rebuild<Tuple<detail::Traced<X>, Array<std::int64_t, detail::rank_of<X>>>>(
      detail::builder().top_k(detail::values_of(array), detail::value_of(k), along.list[0]));
}

inline constexpr NamedReduction<dynamic::Reduction::median> median;

/// The result of `quantile(fraction)`.
template <class Fraction>
struct Quantile {
  Fraction fraction;

  template <class X>
  auto lower() const {
    static_assert(detail::rank_of<Fraction> == 0,
                  "segfold: write sf::quantile(xs, q), with one number from 0 to 1 as q");
    return decltype(median.lower<X>()){detail::builder().quantile(detail::value_of(fraction))};
  }
};

/// An operator for any reduction, as `median` is.
template <Value Fraction>
auto quantile(const Fraction& fraction) {
  return Quantile<Fraction>{fraction};
}

/// The element at that fraction of the sorted outer axis, or the line between the nearest two.
auto quantile(const Value auto& array, const Value auto& fraction) {
  return segfold::reduce(array, segfold::quantile(fraction));
}

/// A tuple of the distinct keys, ascending, and for each a ragged row of its elements, in their
/// order. A scalar in place of the array goes with every key.
template <Value Keys, Value X>
auto group_by(const Keys& keys, const X& array) {
  static_assert(
      detail::Tree<Keys>::lowest_rank == 1 && detail::rank_of<Keys> == 1,
      "segfold: sf::group_by takes the keys first: an array of rank 1, or a tuple of them");
  const dynamic::Values all =
      detail::builder().repeat_scalars(detail::values_of(std::tie(keys, array)));
  const auto values = all.begin() + detail::types_of<Keys>.size();
  const dynamic::Groups groups =
      detail::builder().group_by({all.begin(), values}, {values, all.end()});
  return segfold::tuple(detail::rebuild<detail::Traced<Keys>>(groups.keys),
                        detail::rebuild<detail::WithAddedRank<detail::Rows<X>, 1>>(groups.rows));
}

/// The distinct keys, ascending.
template <Value Keys>
auto unique(const Keys& keys) {
  static_assert(detail::Tree<Keys>::lowest_rank == 1 && detail::rank_of<Keys> == 1,
                "segfold: sf::unique takes an array of rank 1, or a tuple of them");
  return detail::rebuild<detail::Traced<Keys>>(detail::builder().unique(detail::values_of(keys)));
}

}  // namespace segfold
