// `loop`, and the searches that are written with it.
#pragma once

#include <cstdint>

#include "segfold/language/values.hpp"

namespace segfold {

/// `while (condition(state)) state = body(state)`. Literals in `start` keep their C++ types.
template <Value X, class Condition, class Body>
auto loop(const X& start, Condition condition, Body body) {
  using State = detail::Traced<X>;
  static_assert(detail::rank_of<State> == 0,
                "segfold: the state of sf::loop is a scalar, or a tuple or struct of them; put the "
                "loop inside sf::map, or iterate whole arrays on the host");
  static_assert(std::is_invocable_v<Condition&, State&> && std::is_invocable_v<Body&, State&>,
                "segfold: the condition and the body of sf::loop each take the whole state, as one "
                "argument");
  using Answer = std::remove_cvref_t<std::invoke_result_t<Condition&, State&>>;
  static_assert(std::is_same_v<detail::ElementOf<Answer>, bool>,
                "segfold: sf::loop takes a state, a condition that returns bool, and then a body");
  static_assert(detail::agree<State, std::invoke_result_t<Body&, State&>>,
                "segfold: the body of sf::loop must return the type of the state, in which a "
                "literal has its C++ type: 0 is an int");
  return detail::rebuild<State>(detail::builder().loop(
      detail::values_of(start),
      [&](const dynamic::Values& values) {
        auto state = detail::rebuild<State>(values);
        return detail::value_of(condition(state));
      },
      [&](const dynamic::Values& values) {
        auto state = detail::rebuild<State>(values);
        return detail::values_as<State>(body(state));
      }));
}

namespace detail {

template <auto Search, class Sorted, class X>
auto search(const Sorted& sorted, const X& x) {
  static_assert(rank_of<Sorted> == 1 && agree<Sorted, X>,
                "segfold: a search takes a sorted array of rank 1, then values of its type");
  return Array<std::int64_t, rank_of<X>>(
      (builder().*Search)(detail::values_of(sorted), detail::values_as<Sorted>(x)));
}

}  // namespace detail

/// The first place in `sorted` whose element is not less than `x`, for each `x`.
auto lower_bound(const Value auto& sorted, const Value auto& x) {
  return detail::search<&dynamic::Builder::lower_bound>(sorted, x);
}

/// The first place in `sorted` whose element is greater than `x`, for each `x`.
auto upper_bound(const Value auto& sorted, const Value auto& x) {
  return detail::search<&dynamic::Builder::upper_bound>(sorted, x);
}

}  // namespace segfold
