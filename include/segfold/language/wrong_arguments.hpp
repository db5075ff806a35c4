// Overloads that a call reaches only if it fits no other, as with swapped arguments. Each stops at
// the right form, in place of the compiler's list of candidates.
#pragma once

#include "segfold/language/values.hpp"

namespace segfold {
namespace detail {

/// Without this, a call of the user's own `scan(device, buffer)` could be drawn here.
template <class... Xs>
concept HasTracedArray = ((Tree<Xs>::highest_rank > 0) || ...);

template <class First, class... Rest>
concept ArrayComesLater = !HasTracedArray<First> && HasTracedArray<Rest...>;

}  // namespace detail

template <class... Xs>
requires detail::HasTracedArray<Xs...>
auto reduce(const Xs&... /*arguments*/) {
  static_assert(detail::never<Xs...>,
                "segfold: write sf::reduce(xs, op) or sf::reduce(xs, sf::axes(...), op), and any "
                "initial value last");
}

template <class... Xs>
requires detail::HasTracedArray<Xs...>
auto segmented_reduce(const Xs&... /*arguments*/) {
  static_assert(detail::never<Xs...>,
                "segfold: write sf::segmented_reduce(rows, op) or sf::segmented_reduce(xs, "
                "segments, op), and any initial value last");
}

template <class... Xs>
requires detail::HasTracedArray<Xs...>
auto reduce_by_index(const Xs&... /*arguments*/) {
  static_assert(detail::never<Xs...>,
                "segfold: write sf::reduce_by_index(keys, xs, bins, op), then any initial value, "
                "then any sf::any_order");
}

template <class... Xs>
requires detail::HasTracedArray<Xs...>
auto scan(const Xs&... /*arguments*/) {
  static_assert(detail::never<Xs...>,
                "segfold: write sf::scan(xs, op) or sf::scan(xs, sf::axes(axis), op), and any "
                "initial value last");
}

template <class... Xs>
requires detail::HasTracedArray<Xs...>
auto exclusive_scan(const Xs&... /*arguments*/) {
  static_assert(detail::never<Xs...>,
                "segfold: write sf::exclusive_scan(xs, op) or sf::exclusive_scan(xs, "
                "sf::axes(axis), op), and any initial value last");
}

template <class... Xs>
requires detail::HasTracedArray<Xs...>
auto segmented_scan(const Xs&... /*arguments*/) {
  static_assert(detail::never<Xs...>,
                "segfold: write sf::segmented_scan(rows, op) or sf::segmented_scan(xs, segments, "
                "op), and any initial value last");
}

template <class... Xs>
requires detail::HasTracedArray<Xs...>
auto split(const Xs&... /*arguments*/) {
  static_assert(detail::never<Xs...>, "segfold: write sf::split(xs, segments)");
}

template <class First, class... Rest>
requires detail::ArrayComesLater<First, Rest...>
auto filter(const First& /*first*/, const Rest&... /*rest*/) {
  static_assert(detail::never<First>,
                "segfold: write sf::filter(xs, mask), as in sf::filter(xs, xs > 0)");
}

template <class First, class... Rest>
requires detail::ArrayComesLater<First, Rest...>
auto broadcast(const First& /*first*/, const Rest&... /*rest*/) {
  static_assert(detail::never<First>, "segfold: write sf::broadcast(x, count)");
}

template <class First, class... Rest>
requires detail::ArrayComesLater<First, Rest...>
auto slice(const First& /*first*/, const Rest&... /*rest*/) {
  static_assert(detail::never<First>, "segfold: write sf::slice(xs, begin, end)");
}

template <class First, class... Rest>
requires detail::ArrayComesLater<First, Rest...>
auto reshape(const First& /*first*/, const Rest&... /*rest*/) {
  static_assert(detail::never<First>, "segfold: write sf::reshape(xs, extents...)");
}

template <class First, Value X>
requires(!Value<First>) auto monoid(const First& /*first*/, const X& /*identity*/,
                                    const auto&... /*rest*/) {
  static_assert(detail::never<X>, "segfold: write sf::monoid(identity, combine)");
}

template <class First, class Second, Value X>
requires(!Value<First> && std::is_invocable_v<First, detail::Traced<X>>) auto loop(
    const First& /*first*/, const Second& /*second*/, const X& /*state*/) {
  static_assert(detail::never<X>, "segfold: write sf::loop(state, condition, body)");
}

}  // namespace segfold
