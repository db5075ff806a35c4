// The reducing operations, and the named reductions.
#pragma once

#include "segfold/language/arrays.hpp"
#include "segfold/language/monoids.hpp"

namespace segfold {

struct AnyOrder {};
/// Lets `reduce_by_index` and `scatter` take elements in any order, so results may differ from run
/// to run.
inline constexpr AnyOrder any_order;

namespace detail {

/// Calls `reduce(monoid, initial)` with `op` lowered for `X`. The result has `Added` more axes.
template <class X, int Added, class Op, class Reduce, class... Initial>
auto reduce_with(const Op& op, const Reduce& reduce, const Initial&... initial) {
  static_assert(
      requires { op.template lower<X>(); },
      "segfold: the operator must be a monoid, such as sf::add or sf::monoid(identity, combine), "
      "or a named reduction, such as sf::sum");
  const auto lowered = op.template lower<X>();
  using Result = WithAddedRank<typename decltype(lowered)::Result, Added>;
  static_assert(sizeof...(Initial) <= 1 && agree<Result, Initial...>,
                "segfold: the initial value must have the type of the result");
  return rebuild<Result>(reduce(lowered.monoid, List(detail::values_as<Result>(initial)...)));
}

template <class Keys, class X, class Bins, class Op>
auto reduce_keyed(const Keys& keys, const X& array, const Bins& bins, const Op& op,
                  bool in_any_order, const auto&... initial) {
  static_assert(Index<Keys, 1>,
                "segfold: sf::reduce_by_index takes the keys first, as a rank-1 array of integers");
  const auto build = [&](const dynamic::Monoid& monoid, const dynamic::Values& start) {
    const dynamic::Values all = builder().repeat_scalars(detail::values_of(std::tie(keys, array)));
    return builder().reduce_by_index(all.front(), {all.begin() + 1, all.end()},
                                     detail::value_of(bins), monoid, in_any_order, start);
  };
  return detail::reduce_with<Rows<X>, 0>(op, build, initial...);
}

template <auto Best, class Keys, class X>
auto best_by(const Keys& keys, const X& values) {
  static_assert(Numeric<Keys> && rank_of<Keys> > 0 && Tree<X>::lowest_rank >= rank_of<Keys>,
                "segfold: sf::min_by and sf::max_by take an array of numbers as the keys, then "
                "values with at least its rank");
  return rebuild<WithAddedRank<X, -1>>(
      (builder().*Best)(detail::value_of(keys), detail::values_of(values)));
}

}  // namespace detail

/// Over the outer axis, so a matrix gives one result per column. An initial value is applied once,
/// on the left.
template <Value X, class Op>
auto reduce(const X& array, const Op& op, const Value auto&... initial) {
  static_assert(detail::rank_of<X> > 0, "segfold: only an array can be reduced");
  const auto build = [&](const dynamic::Monoid& monoid, const dynamic::Values& start) {
    return detail::builder().reduce(detail::builder().repeat_scalars(detail::values_of(array)),
                                    monoid, start);
  };
  return detail::reduce_with<detail::Rows<X>, -1>(op, build, initial...);
}

/// Over the named axes together, in row-major order.
template <Value X, std::size_t Count, class Op>
auto reduce(const X& array, const Axes<Count>& over, const Op& op, const Value auto&... initial) {
  constexpr int removed = Count;
  static_assert(removed <= detail::Tree<X>::lowest_rank,
                "segfold: more axes are named than the array has");
  const auto build = [&](const dynamic::Monoid& monoid, const dynamic::Values& start) {
    return detail::builder().reduce_axes(detail::values_of(array), over.to_vector(), monoid, start);
  };
  return detail::reduce_with<detail::Traced<X>, -removed>(op, build, initial...);
}

/// Over the innermost axis. The initial value is one for all rows, or one for each.
template <Value X, class Op>
auto segmented_reduce(const X& rows, const Op& op, const Value auto&... initial) {
  static_assert(detail::Tree<X>::lowest_rank > 0, "segfold: only an array can be reduced");
  const auto build = [&](const dynamic::Monoid& monoid, const dynamic::Values& start) {
    return detail::builder().segmented_reduce(detail::values_of(rows), monoid, start);
  };
  return detail::reduce_with<detail::Traced<X>, -1>(op, build, initial...);
}

/// Over ragged runs of the outer axis. The initial value is one for all runs, or one for each.
template <Value X, class Op>
auto segmented_reduce(const X& array, const Segments& segments, const Op& op,
                      const Value auto&... initial) {
  static_assert(detail::rank_of<X> > 0, "segfold: only an array can be reduced");
  const auto build = [&](const dynamic::Monoid& monoid, const dynamic::Values& start) {
    return detail::builder().segmented_reduce(
        detail::builder().repeat_scalars(detail::values_of(array)), segments.traced(), monoid,
        start);
  };
  return detail::reduce_with<detail::Rows<X>, 0>(op, build, initial...);
}

/// Combines `array[i]` into bin `keys[i]`. A scalar in place of the array goes with every key.
template <Value Keys, Value X, class Op, std::same_as<AnyOrder>... Order>
auto reduce_by_index(const Keys& keys, const X& array, const Index auto& bins, const Op& op,
                     Order... /*order*/) {
  return detail::reduce_keyed(keys, array, bins, op, sizeof...(Order) > 0);
}

/// The initial value is one for all bins, or one for each.
template <Value Keys, Value X, class Op, std::same_as<AnyOrder>... Order>
auto reduce_by_index(const Keys& keys, const X& array, const Index auto& bins, const Op& op,
                     const Value auto& initial, Order... /*order*/) {
  return detail::reduce_keyed(keys, array, bins, op, sizeof...(Order) > 0, initial);
}

/// `destination` with place `indices[i]` replaced by `values[i]`, or by a scalar. The last of equal
/// indices wins.
template <Value D, Value Indices, Value X, std::same_as<AnyOrder>... Order>
auto scatter(const D& destination, const Indices& indices, const X& values, Order... /*order*/) {
  static_assert(Index<Indices, 1> && detail::agree<D, X>,
                "segfold: sf::scatter takes a destination, a rank-1 array of integer indices, and "
                "values of the destination's type");
  return detail::rebuild<detail::Traced<D>>(
      detail::builder().scatter(detail::values_of(destination), detail::value_of(indices),
                                detail::values_as<D>(values), sizeof...(Order) > 0));
}

/// The element or row of `values` at the `argmin` of `keys`, or zeros if there is none.
auto min_by(const Value auto& keys, const Value auto& values) {
  return detail::best_by<&dynamic::Builder::min_by>(keys, values);
}

auto max_by(const Value auto& keys, const Value auto& values) {
  return detail::best_by<&dynamic::Builder::max_by>(keys, values);
}

namespace detail {

/// `dynamic::result_type`, on C++ types.
template <dynamic::Reduction Kind>
struct Reduced {
  template <class T, Type Result = dynamic::result_type(Kind, type_of<T>)>
  using Choose =
      std::conditional_t<Result == Type::i64, std::int64_t,
                         std::conditional_t<Result == Type::u64, std::uint64_t,
                                            std::conditional_t<Result == Type::f64, double, bool>>>;

  /// `min` and `max` keep `long long`, which is not the same C++ type as `std::int64_t`.
  template <class T>
  using Apply = std::conditional_t<dynamic::result_type(Kind, Type::i8) == Type::i8 ||
                                       (is_float(type_of<T>) &&
                                        dynamic::result_type(Kind, type_of<T>) == type_of<T>),
                                   T, Choose<T>>;
};

}  // namespace detail

/// A reduction with a safe accumulator, on each component. Call it, or pass it as an operator.
template <dynamic::Reduction Kind>
struct NamedReduction {
  auto operator()(const Value auto& array) const { return segfold::reduce(array, *this); }

  template <std::size_t Count>
  auto operator()(const Value auto& array, const Axes<Count>& over) const {
    return segfold::reduce(array, over, *this);
  }

  auto operator()(const Value auto& array, const Segments& segments) const {
    return segfold::segmented_reduce(array, segments, *this);
  }

  template <Value A, Value B>
  A operator()(const A& a, const B& /*b*/) const {
    static_assert(detail::never<A>,
                  "segfold: a named reduction takes one array; for the lesser or greater of two "
                  "values use sf::minimum or sf::maximum, and to name axes use sf::axes");
    return a;
  }

  template <class First, Value X>
  requires(!Value<First>) auto operator()(const First& /*first*/, const X& /*array*/) const {
    static_assert(detail::never<X>,
                  "segfold: a named reduction takes the array first, as in sf::sum(xs, segments)");
  }

  template <class X>
  auto lower() const {
    return detail::Lowered<detail::MapLeaves<X, detail::ChangeNumbers<detail::Reduced<Kind>>>>{
        detail::builder().monoid(Kind, detail::type_list<X>())};
  }
};

inline constexpr NamedReduction<dynamic::Reduction::sum> sum;
/// The same bits for any order of the elements, on any device.
inline constexpr NamedReduction<dynamic::Reduction::reproducible_sum> reproducible_sum;
inline constexpr NamedReduction<dynamic::Reduction::product> product;
inline constexpr NamedReduction<dynamic::Reduction::min> min;
inline constexpr NamedReduction<dynamic::Reduction::max> max;
inline constexpr NamedReduction<dynamic::Reduction::argmin> argmin;
inline constexpr NamedReduction<dynamic::Reduction::argmax> argmax;
inline constexpr NamedReduction<dynamic::Reduction::mean> mean;
inline constexpr NamedReduction<dynamic::Reduction::variance> variance;
inline constexpr NamedReduction<dynamic::Reduction::logsumexp> logsumexp;
inline constexpr NamedReduction<dynamic::Reduction::any> any;
inline constexpr NamedReduction<dynamic::Reduction::all> all;

}  // namespace segfold
