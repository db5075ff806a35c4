// Between typed trees and the flat lists of values that the dynamic builder takes and returns.
#pragma once

#include "segfold/language/trees.hpp"
#include "segfold/language/untyped.hpp"

namespace segfold::detail {

template <class X, class Visit>
constexpr void for_each_leaf(X& tree, const Visit& visit) {
  using Plain = std::remove_cv_t<X>;
  if constexpr (Tree<Plain>::is_leaf) {
    visit(tree);
  } else if constexpr (requires { std::begin(tree); }) {
    for (auto& item : tree) detail::for_each_leaf(item, visit);
  } else {
    [&]<std::size_t... Item>(std::index_sequence<Item...>) {
      (detail::for_each_leaf(get<Item>(tree), visit), ...);
    }
    (std::make_index_sequence<std::tuple_size_v<Plain>>{});
  }
}

template <class X, class Visit>
constexpr void for_each_type(const Visit& visit) {
  const MapLeaves<X, ToLiteral> literals{};
  detail::for_each_leaf(literals, [&](const auto& element) {
    detail::for_each_number(element, [&]<class T>(const T&) { visit(type_of<T>); });
  });
}

template <class X>
constexpr std::size_t count_numbers() {
  std::size_t count = 0;
  for_each_type<X>([&](Type) { ++count; });
  return count;
}

template <class X>
constexpr auto list_types() {
  std::array<Type, count_numbers<X>()> types{};
  std::size_t next = 0;
  for_each_type<X>([&](Type type) { types[next++] = type; });
  return types;
}

/// The type of each number in a tree.
template <class X>
inline constexpr auto types_of = list_types<MapLeaves<X, ToLiteral>>();

struct Inside {
  static auto& fields(auto& array) { return array.fields_; }
};

/// One value for each number in `tree`. Its literals take their types from `Target`.
template <class Target, class X>
List values_as(const X& tree) {
  List values;
  detail::for_each_leaf(tree, [&]<class L>(const L& leaf) {
    if constexpr (is_traced<L>) {
      Inside::fields(leaf).append_to(values);
    } else {
      detail::for_each_number(leaf, [&](auto number) {
        values.append(Literal::of(number), types_of<Target>[values.size()]);
      });
    }
  });
  return values;
}

template <class X>
List values_of(const X& tree) {
  return detail::values_as<X>(tree);
}

/// The value of a traced or literal number.
template <class X>
dynamic::Value value_of(const X& leaf) {
  return detail::values_of(leaf).front();
}

/// The traced tree that `values` spell.
template <class X>
X rebuild(const dynamic::Values& values) {
  X tree;
  std::size_t next = 0;
  detail::for_each_leaf(tree, [&](auto& leaf) { Inside::fields(leaf).take(values, next); });
  return tree;
}

/// Applies `operation` to each of a tree's values, giving a `Result`.
template <class Result, class X, class Operation>
Result transform(const X& tree, const Operation& operation) {
  List values = detail::values_of(tree);
  for (dynamic::Value& value : values) value = operation(value);
  return rebuild<Result>(values);
}

template <class X, class I>
auto gather(const X& array, const I& index) {
  static_assert(Tree<X>::lowest_rank > 0,
                "segfold: only an array takes [index]; use sf::get on a tuple or a struct");
  static_assert(Index<I, Leaf<I>::rank> || Mask<I>,
                "segfold: an index must be an integer, an array of integers, or a rank-1 array of "
                "bool; use sf::cast");
  const dynamic::Value position = detail::value_of(index);
  return detail::transform<WithAddedRank<X, Leaf<I>::rank - 1>>(
      array, [&](const dynamic::Value& value) { return builder().gather(value, position); });
}

}  // namespace segfold::detail
