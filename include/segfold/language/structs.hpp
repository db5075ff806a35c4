// Traced Boost.Hana structs: members by name, construction, and structured bindings.
#pragma once

#include <string_view>

#include "segfold/language/values.hpp"

namespace segfold {
namespace detail {

/// A string literal as a template argument.
template <std::size_t Size>
struct MemberName {
  char text[Size]{};

  constexpr MemberName(const char (&name)[Size]) {  // NOLINT(google-explicit-constructor)
    for (std::size_t i = 0; i < Size; ++i) text[i] = name[i];
  }
};

/// `member_count<T>` if there is no such member.
template <class T, std::size_t Position = 0>
constexpr std::size_t find_member(std::string_view name) {
  if constexpr (Position < member_count<T>) {
    if (name != boost::hana::first(member<T, Position>).c_str()) {
      return find_member<T, Position + 1>(name);
    }
  }
  return Position;
}

template <class T, MemberName Name>
constexpr std::size_t position_of() {
  static_assert(Struct<T>, "segfold: only a struct has named members");
  constexpr std::size_t position = find_member<T>(Name.text);
  static_assert(position < member_count<T>, "segfold: the struct has no member of this name");
  return position;
}

}  // namespace detail

/// A member of a traced struct, or of each struct in an array. An array member is a `std::array`.
template <detail::MemberName Name, class T, int Rank>
auto get(const Array<T, Rank>& record) {
  return segfold::get<detail::position_of<T, Name>()>(record);
}

/// A traced struct from its members, in order. Arrays of one shape make an array of structs.
template <Struct T, Value... Xs>
auto make(const Xs&... members) {
  constexpr int rank = detail::rank_of<Tuple<Xs...>>;
  using Members = detail::WithRank<detail::Members<T>, 0>;
  static_assert(detail::agree<Members, Tuple<Xs...>>,
                "segfold: sf::make takes one value for each member of the struct, in order and of "
                "the member's type");
  return Array<T, rank>(
      detail::builder().repeat_scalars(detail::values_as<Members>(std::tie(members...)), rank));
}

/// A copy of a traced struct with one member replaced.
template <detail::MemberName Name, class T, int Rank, Value X>
auto with(const Array<T, Rank>& record, const X& replacement) {
  const auto pick = [&]<std::size_t Position>(std::index_sequence<Position>) -> decltype(auto) {
    if constexpr (Position == detail::position_of<T, Name>()) {
      return replacement;
    } else {
      return segfold::get<Position>(record);
    }
  };
  return [&]<std::size_t... Position>(std::index_sequence<Position...>) {
    return segfold::make<T>(pick(std::index_sequence<Position>{})...);
  }
  (std::make_index_sequence<detail::member_count<T>>{});
}

}  // namespace segfold

template <segfold::Struct T, int Rank>
struct std::tuple_size<segfold::Array<T, Rank>> : std::tuple_size<segfold::detail::Members<T>> {};

template <std::size_t Position, segfold::Struct T, int Rank>
struct std::tuple_element<Position, segfold::Array<T, Rank>>
    : std::tuple_element<Position, segfold::detail::WithRank<segfold::detail::Members<T>, Rank>> {};
