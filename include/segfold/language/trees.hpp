// Every value of the language is a tree. Its branches are tuples and `std::array`s, and its leaves
// are traced arrays or C++ literals. This file computes with the types of trees.
#pragma once

#include <array>
#include <tuple>
#include <type_traits>
#include <utility>

#include "segfold/language/elements.hpp"

namespace segfold {

template <class T, int Rank>
class Array;

template <class... Items>
class Tuple;

namespace detail {

template <class X>
inline constexpr bool is_traced = false;
template <class T, int Rank>
inline constexpr bool is_traced<Array<T, Rank>> = true;

/// A leaf's element type and rank.
template <class X>
struct Leaf {
  using Element = X;
  static constexpr int rank = 0;
};
template <class T, int Rank>
struct Leaf<Array<T, Rank>> {
  using Element = T;
  static constexpr int rank = Rank;
};
template <class X>
using ElementOf = typename Leaf<X>::Element;

/// `Map<Change>` is the tree with every leaf `X` replaced by `Change::Apply<X>`. It also turns
/// the standard tuples into `Tuple`, and C arrays into `std::array`.
template <class X>
struct Tree {
  template <class Change>
  using Map = typename Change::template Apply<X>;
  static constexpr bool is_leaf = true;
  static constexpr bool is_value = is_traced<X> || Element<X>;
  static constexpr int lowest_rank = Leaf<X>::rank;
  static constexpr int highest_rank = Leaf<X>::rank;
  static constexpr std::size_t leaf_count = 1;
};

template <class X, class Change>
using MapLeaves = typename Tree<std::remove_cvref_t<X>>::template Map<Change>;

template <class... Ranks>
constexpr int highest(Ranks... ranks) {
  int result = -max_rank;
  ((result = ranks > result ? ranks : result), ...);
  return result;
}

template <class... Items>
struct Tree<Tuple<Items...>> {
  template <class Change>
  using Map = Tuple<MapLeaves<Items, Change>...>;
  static constexpr bool is_leaf = false;
  static constexpr bool is_value = sizeof...(Items) > 0 && (Tree<Items>::is_value && ...);
  static constexpr int lowest_rank = -highest(-Tree<Items>::lowest_rank...);
  static constexpr int highest_rank = highest(Tree<Items>::highest_rank...);
  static constexpr std::size_t leaf_count = (Tree<Items>::leaf_count + ... + 0);
};

template <class Item, std::size_t Size>
struct Tree<std::array<Item, Size>> : Tree<Item> {
  template <class Change>
  using Map = std::array<MapLeaves<Item, Change>, Size>;
  static constexpr bool is_leaf = false;
  static constexpr std::size_t leaf_count = Size * Tree<Item>::leaf_count;
};

template <class... Items>
struct Tree<std::tuple<Items...>> : Tree<Tuple<std::remove_cvref_t<Items>...>> {};
template <class First, class Second>
struct Tree<std::pair<First, Second>> : Tree<std::tuple<First, Second>> {};
template <class Item, std::size_t Size>
struct Tree<Item[Size]> : Tree<std::array<Item, Size>> {};

template <class X>
inline constexpr int rank_of = Tree<X>::highest_rank;

template <int Added>
struct AddRank {
  template <class X>
  using Apply = Array<ElementOf<X>, Leaf<X>::rank + Added>;
};

template <int Rank>
struct SetRank {
  template <class X>
  using Apply = Array<ElementOf<X>, Rank>;
};

template <int Rank>
struct RaiseRank {
  template <class X>
  using Apply = Array<ElementOf<X>, highest(Leaf<X>::rank, Rank)>;
};

struct ToLiteral {
  template <class X>
  using Apply = ElementOf<X>;
};

struct KeepLeaf {
  template <class X>
  using Apply = X;
};

template <class X, int Added>
using WithAddedRank = MapLeaves<X, AddRank<Added>>;
template <class X, int Rank>
using WithRank = MapLeaves<X, SetRank<Rank>>;
template <class X, int Rank>
using WithRankAtLeast = MapLeaves<X, RaiseRank<Rank>>;

/// The tree with its literals traced.
template <class X>
using Traced = WithAddedRank<X, 0>;

template <class T, class Indices = std::make_index_sequence<member_count<T>>>
struct MembersOf;
template <class T, std::size_t... Index>
struct MembersOf<T, std::index_sequence<Index...>> {
  using Type = Tuple<MemberType<T, Index>...>;
};

/// The members of a struct, as a tuple of literals.
template <class T>
using Members = typename MembersOf<T>::Type;

/// Gives each number `T` the type `Rule::Apply<T>`. A struct whose members would change becomes a
/// tuple of them.
template <class Rule>
struct ChangeNumbers {
  template <class T, int Rank>
  static auto change() {
    if constexpr (Struct<T>) {
      using Before = WithRank<Members<T>, Rank>;
      using After = MapLeaves<Before, ChangeNumbers>;
      return std::conditional_t<std::is_same_v<Before, After>, Array<T, Rank>, After>{};
    } else {
      return Array<typename Rule::template Apply<T>, Rank>{};
    }
  }

  template <class X>
  using Apply = decltype(change<ElementOf<X>, Leaf<X>::rank>());
};

struct Mismatch {};

template <class X>
inline constexpr bool is_mismatch = std::is_same_v<X, Mismatch>;

/// What two trees become when they meet: a literal number takes the type of the traced one, and
/// two traced types must agree.
template <class A, class B>
struct Unify {
  static auto unify() {
    using T = ElementOf<A>;
    using U = ElementOf<B>;
    constexpr int rank = highest(Leaf<A>::rank, Leaf<B>::rank);
    if constexpr (!Element<T> || !Element<U>) {
      return std::type_identity<Mismatch>{};
    } else if constexpr (std::is_arithmetic_v<A> && std::is_arithmetic_v<B>) {
      return std::common_type<A, B>{};
    } else if constexpr (same_element<T, U> && !is_traced<A> && !is_traced<B>) {
      return std::type_identity<T>{};
    } else if constexpr (same_element<T, U> || (is_traced<A> && Number<T> && Number<B>)) {
      return std::type_identity<Array<T, rank>>{};
    } else if constexpr (is_traced<B> && Number<U> && Number<A>) {
      return std::type_identity<B>{};
    } else {
      return std::type_identity<Mismatch>{};
    }
  }

  using Type = typename decltype(unify())::type;
};

template <class... As, class... Bs>
requires(sizeof...(As) == sizeof...(Bs)) struct Unify<Tuple<As...>, Tuple<Bs...>> {
  using Type = std::conditional_t<(is_mismatch<typename Unify<As, Bs>::Type> || ...), Mismatch,
                                  Tuple<typename Unify<As, Bs>::Type...>>;
};

template <class A, class B, std::size_t Size>
struct Unify<std::array<A, Size>, std::array<B, Size>> {
  using Item = typename Unify<A, B>::Type;
  using Type = std::conditional_t<is_mismatch<Item>, Mismatch, std::array<Item, Size>>;
};

template <class First, class... Rest>
struct UnifyAll {
  using Type = MapLeaves<First, KeepLeaf>;
};
template <class First, class Second, class... Rest>
struct UnifyAll<First, Second, Rest...>
    : UnifyAll<typename Unify<MapLeaves<First, KeepLeaf>, MapLeaves<Second, KeepLeaf>>::Type,
               Rest...> {};

template <class... Xs>
using Common = typename UnifyAll<Xs...>::Type;

/// The trees have one structure and one element type at each leaf. Ranks may differ.
template <class... Xs>
inline constexpr bool agree = !is_mismatch<Common<Xs...>>;

}  // namespace detail

/// A traced value, a literal, or a tuple or `std::array` of those.
template <class X>
concept Value = detail::Tree<std::remove_cvref_t<X>>::is_value;

/// A traced or literal integer of the given rank.
template <class X, int Rank = 0>
concept Index = is_integer(type_of<detail::ElementOf<X>>) && detail::Leaf<X>::rank == Rank;

template <class X>
concept Mask = std::is_same_v<X, Array<bool, 1>>;

}  // namespace segfold
