// Traced arrays, scalars and tuples.
#pragma once

#include <boost/hana/basic_tuple.hpp>

#include "segfold/language/tracing.hpp"

namespace segfold {

/// Stands for an array while `jit` traces a function. It holds no data, and copies are free.
template <class T, int Rank>
class Array {
  static_assert(Element<T> && !std::is_const_v<T>,
                "segfold: the T of Array<T, Rank> is bool, an integer, float, double, sf::Half, "
                "sf::BFloat16 or a Boost.Hana struct, without const");
  static_assert(Rank >= 0, "segfold: this operation needs more axes than its operand has");

 public:
  using value_type = T;
  static constexpr int rank = Rank;

  /// A scalar starts as zero. An array must be assigned before it is used.
  Array() = default;
  Array(const Array&) = default;
  /// Only a variable can be assigned to: `xs[i] = x` would change nothing.
  Array& operator=(const Array&) & = default;

  template <Element L>
  requires(Rank == 0 && detail::agree<Array, L>)
      Array(const L& literal)  // NOLINT(google-explicit-constructor): literals adapt
      : Array(detail::values_as<Array>(literal)) {}

  /// From the dynamic builder: one value, or one for each number in a struct.
  explicit Array(const dynamic::Values& values) { fields_.assign(values); }
  explicit Array(const dynamic::Value& value) : Array(detail::List(value)) {}
  dynamic::Values handles() const { return detail::values_of(*this); }

  /// An element or a row, or an array of them for an array of indices or a mask. Indices are
  /// checked when it runs.
  template <class I>
  auto operator[](const I& index) const {
    return detail::gather(*this, index);
  }

  explicit operator bool() const {
    static_assert(detail::never<T>,
                  "segfold: a traced value is not known while tracing, so it cannot decide an if, "
                  "a while or a ?: -- use sf::select(condition, a, b)");
    return false;
  }

  /// Only here so that `std::exp(x)` and `int n = x` stop at its message.
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator std::conditional_t<std::is_same_v<T, float>, float, double>() const requires Number<T> {
    static_assert(detail::never<T>,
                  "segfold: a traced value is not known while tracing, so it cannot become a C++ "
                  "number -- use segfold's functions, such as sf::exp for std::exp, and sf::cast");
    return 0;
  }

 private:
  friend struct detail::Inside;

  detail::Fields fields_{detail::types_of<T>, Rank};
};

template <class T>
using Scalar = Array<T, 0>;

/// Traced values and literals side by side. An array of tuples is a tuple of arrays.
template <class... Items>
class Tuple {
 public:
  Tuple() = default;
  explicit constexpr Tuple(const Items&... items) : items_(items...) {}

  template <class... Others>
  requires(sizeof...(Others) == sizeof...(Items) && (std::is_convertible_v<Others, Items> && ...))
      Tuple(const Tuple<Others...>& other)  // NOLINT(google-explicit-constructor): literals adapt
      : Tuple(other, std::index_sequence_for<Items...>{}) {}

  template <std::size_t Position>
  constexpr auto& get() & {
    return boost::hana::at_c<Position>(items_);
  }
  template <std::size_t Position>
  constexpr const auto& get() const& {
    return boost::hana::at_c<Position>(items_);
  }
  template <std::size_t Position>
  constexpr auto&& get() && {
    return std::move(get<Position>());
  }

  /// Indexes every array in the tuple.
  template <class I>
  auto operator[](const I& index) const {
    return detail::gather(*this, index);
  }

 private:
  template <class Other, std::size_t... Position>
  Tuple(const Other& other, std::index_sequence<Position...> /*positions*/)
      : items_(Items(other.template get<Position>())...) {}

  boost::hana::basic_tuple<Items...> items_{};
};

template <class... Items>
constexpr Tuple<Items...> tuple(const Items&... items) {
  static_assert(Value<Tuple<Items...>>,
                "segfold: a tuple holds traced values, literals, tuples and std::arrays of those");
  return Tuple<Items...>(items...);
}

/// An item of a tuple or a `std::array`, or a member of a traced struct.
template <std::size_t Position, class X>
constexpr decltype(auto) get(X&& whole) {
  using Plain = std::remove_cvref_t<X>;
  if constexpr (detail::is_traced<Plain>) {
    static_assert(Struct<detail::ElementOf<Plain>>, "segfold: sf::get needs a tuple or a struct");
    using Members = detail::WithRank<detail::Members<typename Plain::value_type>, Plain::rank>;
    auto member = detail::rebuild<Members>(detail::values_of(whole)).template get<Position>();
    return member;
  } else if constexpr (requires { whole.template get<Position>(); }) {
    return std::forward<X>(whole).template get<Position>();
  } else {
    return std::get<Position>(std::forward<X>(whole));
  }
}

}  // namespace segfold

template <class... Items>
struct std::tuple_size<segfold::Tuple<Items...>> : std::tuple_size<std::tuple<Items...>> {};

template <std::size_t Position, class... Items>
struct std::tuple_element<Position, segfold::Tuple<Items...>>
    : std::tuple_element<Position, std::tuple<Items...>> {};
