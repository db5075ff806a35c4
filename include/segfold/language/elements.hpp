// The C++ types that an array can hold: numbers, and structs described with Boost.Hana.
#pragma once

#include <array>
#include <boost/hana/accessors.hpp>
#include <boost/hana/adapt_struct.hpp>
#include <boost/hana/define_struct.hpp>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "segfold/dynamic/builder.hpp"

namespace segfold {

/// `bool`, an integer, `Half`, `BFloat16`, `float` or `double`.
template <class T>
concept Number = (type_of<T> != Type::record);

/// Described by `BOOST_HANA_DEFINE_STRUCT` or `BOOST_HANA_ADAPT_STRUCT`.
template <class T>
concept Struct = std::is_class_v<T> && boost::hana::Struct<T>::value;

template <class T>
concept Element = Number<T> || Struct<T>;

namespace detail {

/// Makes a `static_assert` wait until its template is used.
template <class...>
inline constexpr bool never = false;

/// `long` and `long long` are one type to a kernel.
template <class A, class B>
inline constexpr bool same_element = std::is_same_v<A, B> ||
                                     (Number<A> && type_of<A> == type_of<B>);

template <class T>
inline constexpr std::size_t member_count =
    decltype(boost::hana::length(boost::hana::accessors<T>()))::value;

/// A Hana pair of the member's name and its accessor.
template <class T, std::size_t Index>
inline constexpr auto member = boost::hana::at_c<Index>(boost::hana::accessors<T>());

template <class T, std::size_t Index>
using MemberType =
    std::remove_cvref_t<decltype(boost::hana::second(member<T, Index>)(std::declval<T&>()))>;

/// Calls `visit` on every number in an element, in the order of the struct's description.
template <class T, class Visit>
constexpr void for_each_number(const T& element, const Visit& visit) {
  if constexpr (Number<T>) {
    visit(element);
  } else if constexpr (Struct<T>) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      (detail::for_each_number(boost::hana::second(member<T, Index>)(element), visit), ...);
    }
    (std::make_index_sequence<member_count<T>>{});
  } else if constexpr (std::is_array_v<T> || requires { std::tuple_size<T>::value; }) {
    for (const auto& item : element) detail::for_each_number(item, visit);
  } else {
    static_assert(never<T>,
                  "segfold: an element is a number or a Boost.Hana struct, whose members are "
                  "numbers, Hana structs, or C arrays or std::arrays of those");
  }
}

/// Calls `visit` with the type and place of every number in a `T`.
template <class T, class Visit>
void for_each_field(const Visit& visit) {
  static_assert(std::is_trivially_copyable_v<T> && std::is_default_constructible_v<T>,
                "segfold: a struct must be trivially copyable and default constructible");
  const T probe{};
  detail::for_each_number(probe, [&]<class Member>(const Member& number) {
    const auto offset =
        reinterpret_cast<const char*>(&number) - reinterpret_cast<const char*>(&probe);
    visit(dynamic::Field{type_of<Member>, static_cast<std::int32_t>(offset)});
  });
}

template <class T>
dynamic::Record record_of() {
  dynamic::Record record{sizeof(T), {}};
  for_each_field<T>([&](dynamic::Field field) { record.fields.push_back(field); });
  return record;
}

}  // namespace detail
}  // namespace segfold
