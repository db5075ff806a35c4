// `map`, and the operations that reshape an array. None of them copies.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "segfold/language/values.hpp"
#include "segfold/segments.hpp"

namespace segfold {

/// The result of `axes`.
template <std::size_t Count>
struct Axes {
  std::array<int, Count> list;

  std::vector<int> to_vector() const { return {list.begin(), list.end()}; }
};

/// Names axes, counting from the outermost as 0, or from the innermost as -1.
constexpr auto axes(std::integral auto... axis) {
  return Axes<sizeof...(axis)>{{static_cast<int>(axis)...}};
}

namespace detail {

/// An operand along whose outer axis an operation runs. Scalars in it are repeated.
template <class X>
using Rows = WithRankAtLeast<X, 1>;

template <class X>
using Row = WithAddedRank<Rows<X>, -1>;

/// A traced or literal integer of any type.
struct Count {
  Count(const Index auto& count)  // NOLINT(google-explicit-constructor)
      : value(detail::value_of(count)) {}

  dynamic::Value value;
};

template <class Function, class... Xs>
auto map_rows(Function& function, const Xs&... arrays) {
  static_assert(Value<Tuple<Xs...>> && rank_of<Tuple<Xs...>> > 0,
                "segfold: sf::map takes one or more arrays, then a function");
  static_assert(std::is_invocable_v<Function&, Row<Xs>&...>,
                "segfold: the function of sf::map must take one row or element of each array");
  using Returned = std::invoke_result_t<Function&, Row<Xs>&...>;
  static_assert(
      Value<Returned>,
      "segfold: the function of sf::map must return a traced value, a literal or a tuple");
  const auto on_rows = [&](const dynamic::Values& values) {
    auto rows = rebuild<std::tuple<Row<Xs>...>>(values);
    return detail::values_of(std::apply(function, rows));
  };
  return rebuild<WithAddedRank<Returned, 1>>(
      builder().map(builder().repeat_scalars(detail::values_of(std::tie(arrays...))), on_rows));
}

template <class Item, class Range>
auto stack_items(const Range& items) {
  std::vector<dynamic::Values> columns(types_of<Item>.size());
  for (const auto& item : items) {
    const dynamic::Values values = detail::values_as<Item>(static_cast<const Item&>(item));
    for (std::size_t i = 0; i < values.size(); ++i) columns[i].push_back(values[i]);
  }
  dynamic::Values stacked;
  for (const dynamic::Values& column : columns) stacked.push_back(builder().stack(column));
  return rebuild<WithAddedRank<Item, 1>>(stacked);
}

}  // namespace detail

/// `map(xs..., function)` calls `function` on the rows, or elements, of the arrays in step.
template <class... Arguments>
auto map(Arguments&&... arguments) {
  const auto all = std::tie(arguments...);
  constexpr std::size_t last = sizeof...(Arguments) - 1;
  return [&]<std::size_t... Position>(std::index_sequence<Position...>) {
    return detail::map_rows(std::get<last>(all), std::get<Position>(all)...);
  }
  (std::make_index_sequence<last>{});
}

/// 0, 1, ..., `count` - 1. It is no template, so that it can be the function of a `map`.
inline Array<std::int64_t, 1> iota(const detail::Count& count) {
  return Array<std::int64_t, 1>(detail::builder().iota(count.value));
}

template <Value X>
Scalar<std::int64_t> length(const X& array, int axis = 0) {
  static_assert(detail::Tree<X>::lowest_rank > 0, "segfold: only an array has a length");
  return Scalar<std::int64_t>(detail::builder().length(detail::value_of(array), axis));
}

/// The number of segments.
auto length(const std::same_as<Segments> auto& segments) {
  return Scalar<std::int64_t>(detail::builder().length(segments.traced()));
}

/// From `begin` up to, and not including, `end`.
template <Value X>
auto slice(const X& array, const Index auto& begin, const Index auto& end, int axis = 0) {
  return detail::transform<detail::Traced<X>>(array, [&](const dynamic::Value& value) {
    return detail::builder().slice(value, detail::value_of(begin), detail::value_of(end), axis);
  });
}

/// Axis k of the result is axis `permutation[k]` of `array`.
template <Value X>
auto transpose(const X& array, const std::vector<int>& permutation = {1, 0}) {
  return detail::transform<detail::Traced<X>>(array, [&](const dynamic::Value& value) {
    return detail::builder().transpose(value, permutation);
  });
}

auto transpose(const Value auto& array, int first, std::integral auto... rest) {
  return segfold::transpose(array, axes(first, rest...).to_vector());
}

/// Merges the outer two axes.
template <Value X>
auto flatten(const X& array) {
  static_assert(detail::Tree<X>::lowest_rank > 1, "segfold: sf::flatten needs two axes to merge");
  return detail::transform<detail::WithAddedRank<X, -1>>(
      array, [](const dynamic::Value& value) { return detail::builder().flatten(value); });
}

/// Repeats `x` `count` times along a new axis, which becomes axis `axis` of the result.
template <Value X>
auto broadcast(const X& x, const Index auto& count, int axis = 0) {
  return detail::transform<detail::WithAddedRank<X, 1>>(x, [&](const dynamic::Value& value) {
    return detail::builder().broadcast(value, detail::value_of(count), axis);
  });
}

/// A new outer axis over a C++ range of literals, scalars, or arrays of one shape.
template <class Range>
requires requires(const Range& items) { std::begin(items); }
auto stack(const Range& items) {
  return detail::stack_items<std::iter_value_t<decltype(std::begin(items))>>(items);
}

template <Value X>
auto stack(std::initializer_list<X> items) {
  return detail::stack_items<X>(items);
}

template <Value First, Value Second, Value... Rest>
auto stack(const First& first, const Second& second, const Rest&... rest) {
  static_assert(detail::agree<First, Second, Rest...>, "segfold: sf::stack takes one type");
  using Item = detail::Traced<detail::Common<First, Second, Rest...>>;
  const auto adapt = [](const auto& x) {
    return detail::rebuild<Item>(detail::values_as<Item>(x));
  };
  return detail::stack_items<Item>(std::vector<Item>{adapt(first), adapt(second), adapt(rest)...});
}

template <Value X>
auto reverse(const X& array, int axis = 0) {
  return detail::transform<detail::Traced<X>>(
      array, [&](const dynamic::Value& value) { return detail::builder().reverse(value, axis); });
}

/// `first`, then `second`.
template <Value A, Value B>
auto append(const A& first, const B& second, int axis = 0) {
  static_assert(detail::agree<A, B>, "segfold: sf::append takes two arrays of one type");
  const detail::List tails = detail::values_of(second);
  auto tail = tails.begin();
  return detail::transform<detail::Traced<A>>(first, [&](const dynamic::Value& head) {
    return detail::builder().append(head, *tail++, axis);
  });
}

/// The same elements in row-major order. One extent may be the literal -1, for whatever fits.
template <Value X>
auto reshape(const X& array, const Index auto&... extents) {
  const detail::List shape = detail::values_of(std::tie(extents...));
  return detail::transform<detail::WithRank<X, sizeof...(extents)>>(
      array, [&](const dynamic::Value& value) { return detail::builder().reshape(value, shape); });
}

/// The elements or rows where `mask` is true, in order.
template <Value X, class M>
auto filter(const X& array, const M& mask, int axis = 0) {
  static_assert(Mask<M>,
                "segfold: sf::filter takes an array, then a rank-1 array of bool, as in "
                "sf::filter(xs, xs > 0)");
  return detail::rebuild<detail::Traced<X>>(
      detail::builder().filter(detail::values_of(array), detail::value_of(mask), axis));
}

/// Runs of these lengths, end to end from 0.
template <Value X>
Segments segments_from_lengths(const X& lengths) {
  static_assert(Index<X, 1>, "segfold: lengths are a rank-1 array of integers");
  return Segments(detail::builder().segments_from_lengths(detail::value_of(lengths)));
}

/// The ragged rows of `array`.
template <Value X>
auto split(const X& array, const Segments& segments) {
  return detail::transform<detail::WithAddedRank<X, 1>>(array, [&](const dynamic::Value& value) {
    return detail::builder().split(value, segments.traced());
  });
}

/// Joins rows end to end.
template <Value X>
auto concat(const X& rows) {
  static_assert(detail::Tree<X>::lowest_rank > 1, "segfold: sf::concat needs rows to join");
  return detail::transform<detail::WithAddedRank<X, -1>>(
      rows, [](const dynamic::Value& value) { return detail::builder().concat(value); });
}

}  // namespace segfold
