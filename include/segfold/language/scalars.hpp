// The scalar language. Everything here also applies to arrays, elementwise, with scalars broadcast.
#pragma once

#include "segfold/language/values.hpp"

namespace segfold {

/// A number or an array of numbers, traced or literal.
template <class X>
concept Numeric = Number<detail::ElementOf<X>>;

namespace detail {

using dynamic::MathFunction;
using dynamic::Primitive;

template <class A, class B>
concept Operands = (is_traced<A> || is_traced<B>)&&Numeric<A>&& Numeric<B>;

template <class... Xs>
inline constexpr bool ranks_agree = ((rank_of<Xs> == 0 ||
                                      rank_of<Xs> == rank_of<Tuple<Xs...>>)&&...);

template <class... Xs>
inline constexpr bool are_bool = (std::is_same_v<ElementOf<Xs>, bool> && ...);

template <class... Xs>
struct Joined {
  static_assert(agree<Xs...>,
                "segfold: the operands have different types; two traced types mix only through "
                "sf::cast<T>(x)");
  static_assert(ranks_agree<Xs...>,
                "segfold: the operands have different ranks, and only scalars are broadcast; use "
                "sf::map or sf::broadcast");
  using Type = Traced<Common<Xs...>>;
};

template <class... Xs>
auto compute(Primitive primitive, const Xs&... operands) {
  using Result = typename Joined<Xs...>::Type;
  return rebuild<Result>(apply_each(primitive, {detail::values_as<Result>(operands)...}));
}

template <class... Xs>
auto compute(MathFunction function, const Xs&... operands) {
  using Result = typename Joined<Xs...>::Type;
  return Result(builder().apply(
      function, detail::values_as<std::array<Result, sizeof...(Xs)>>(std::tie(operands...))));
}

template <class X>
auto classify(MathFunction function, const X& x) {
  return Array<bool, rank_of<X>>(builder().apply(function, detail::values_of(x)));
}

template <class A, class B>
auto compare(Primitive primitive, const A& a, const B& b) {
  using Both = typename Joined<A, B>::Type;
  return Array<bool, Both::rank>(
      apply_each(primitive, {detail::values_as<Both>(a), detail::values_as<Both>(b)}));
}

template <class... Xs>
auto logical(Primitive primitive, const Xs&... operands) {
  static_assert(are_bool<Xs...>, "segfold: &&, || and ! take bool; compare first, as in x != 0");
  return detail::compute(primitive, operands...);
}

template <class T>
struct Become {
  template <class>
  using Apply = T;
};

}  // namespace detail

template <class A, class B>
requires detail::Operands<A, B>
auto operator+(const A& a, const B& b) { return detail::compute(detail::Primitive::add, a, b); }
template <class A, class B>
requires detail::Operands<A, B>
auto operator-(const A& a, const B& b) {
  return detail::compute(detail::Primitive::subtract, a, b);
}
template <class A, class B>
requires detail::Operands<A, B>
auto operator*(const A& a, const B& b) {
  return detail::compute(detail::Primitive::multiply, a, b);
}
template <class A, class B>
requires detail::Operands<A, B>
auto operator/(const A& a, const B& b) { return detail::compute(detail::Primitive::divide, a, b); }
template <class A, class B>
requires detail::Operands<A, B>
auto operator%(const A& a, const B& b) {
  return detail::compute(detail::Primitive::remainder, a, b);
}
template <class A, class B>
requires detail::Operands<A, B>
auto operator&(const A& a, const B& b) { return detail::compute(detail::Primitive::bit_and, a, b); }
template <class A, class B>
requires detail::Operands<A, B>
auto operator|(const A& a, const B& b) { return detail::compute(detail::Primitive::bit_or, a, b); }
template <class A, class B>
requires detail::Operands<A, B>
auto operator^(const A& a, const B& b) { return detail::compute(detail::Primitive::bit_xor, a, b); }
template <class A, class B>
requires detail::Operands<A, B>
auto operator<<(const A& a, const B& b) {
  return detail::compute(detail::Primitive::shift_left, a, b);
}
template <class A, class B>
requires detail::Operands<A, B>
auto operator>>(const A& a, const B& b) {
  return detail::compute(detail::Primitive::shift_right, a, b);
}

template <class A, class B>
requires detail::Operands<A, B>
auto operator==(const A& a, const B& b) { return detail::compare(detail::Primitive::equal, a, b); }
template <class A, class B>
requires detail::Operands<A, B>
auto operator!=(const A& a, const B& b) {
  return detail::compare(detail::Primitive::not_equal, a, b);
}
template <class A, class B>
requires detail::Operands<A, B>
auto operator<(const A& a, const B& b) { return detail::compare(detail::Primitive::less, a, b); }
template <class A, class B>
requires detail::Operands<A, B>
auto operator<=(const A& a, const B& b) {
  return detail::compare(detail::Primitive::less_equal, a, b);
}
template <class A, class B>
requires detail::Operands<A, B>
auto operator>(const A& a, const B& b) { return detail::compare(detail::Primitive::less, b, a); }
template <class A, class B>
requires detail::Operands<A, B>
auto operator>=(const A& a, const B& b) {
  return detail::compare(detail::Primitive::less_equal, b, a);
}

// Both sides are always evaluated. To guard a gather, use `select`.
template <class A, class B>
requires detail::Operands<A, B>
auto operator&&(const A& a, const B& b) {
  return detail::logical(detail::Primitive::bit_and, a, b);
}
template <class A, class B>
requires detail::Operands<A, B>
auto operator||(const A& a, const B& b) { return detail::logical(detail::Primitive::bit_or, a, b); }

template <Number T, int Rank>
auto operator!(const Array<T, Rank>& x) {
  return detail::logical(detail::Primitive::bit_not, x);
}
template <Number T, int Rank>
auto operator~(const Array<T, Rank>& x) {
  return detail::compute(detail::Primitive::bit_not, x);
}
template <Number T, int Rank>
auto operator-(const Array<T, Rank>& x) {
  return detail::compute(detail::Primitive::negate, x);
}
template <Number T, int Rank>
auto operator+(const Array<T, Rank>& x) {
  return x;
}

template <Number T, int Rank>
auto& operator+=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a + b;
}
template <Number T, int Rank>
auto& operator-=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a - b;
}
template <Number T, int Rank>
auto& operator*=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a * b;
}
template <Number T, int Rank>
auto& operator/=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a / b;
}
template <Number T, int Rank>
auto& operator%=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a % b;
}
template <Number T, int Rank>
auto& operator&=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a & b;
}
template <Number T, int Rank>
auto& operator|=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a | b;
}
template <Number T, int Rank>
auto& operator^=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a ^ b;
}
template <Number T, int Rank>
auto& operator<<=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a << b;
}
template <Number T, int Rank>
auto& operator>>=(Array<T, Rank>& a, const Numeric auto& b) {
  return a = a >> b;
}

auto abs(const Numeric auto& x) { return detail::compute(detail::Primitive::abs, x); }
auto popcount(const Numeric auto& x) { return detail::compute(detail::Primitive::popcount, x); }
auto sqrt(const Numeric auto& x) { return detail::compute(detail::Primitive::sqrt, x); }
auto floor(const Numeric auto& x) { return detail::compute(detail::Primitive::floor, x); }
auto ceil(const Numeric auto& x) { return detail::compute(detail::Primitive::ceil, x); }
auto trunc(const Numeric auto& x) { return detail::compute(detail::Primitive::trunc, x); }
auto round(const Numeric auto& x) { return detail::compute(detail::Primitive::round, x); }
auto exp(const Numeric auto& x) { return detail::compute(detail::Primitive::exp, x); }
auto exp2(const Numeric auto& x) { return detail::compute(detail::Primitive::exp2, x); }
auto expm1(const Numeric auto& x) { return detail::compute(detail::Primitive::expm1, x); }
auto log(const Numeric auto& x) { return detail::compute(detail::Primitive::log, x); }
auto log2(const Numeric auto& x) { return detail::compute(detail::Primitive::log2, x); }
auto log1p(const Numeric auto& x) { return detail::compute(detail::Primitive::log1p, x); }
auto sin(const Numeric auto& x) { return detail::compute(detail::Primitive::sin, x); }
auto cos(const Numeric auto& x) { return detail::compute(detail::Primitive::cos, x); }
auto tanh(const Numeric auto& x) { return detail::compute(detail::Primitive::tanh, x); }
auto erf(const Numeric auto& x) { return detail::compute(detail::Primitive::erf, x); }
auto log10(const Numeric auto& x) { return detail::compute(detail::MathFunction::log10, x); }
auto tan(const Numeric auto& x) { return detail::compute(detail::MathFunction::tan, x); }
auto sinh(const Numeric auto& x) { return detail::compute(detail::MathFunction::sinh, x); }
auto cosh(const Numeric auto& x) { return detail::compute(detail::MathFunction::cosh, x); }
auto asin(const Numeric auto& x) { return detail::compute(detail::MathFunction::asin, x); }
auto acos(const Numeric auto& x) { return detail::compute(detail::MathFunction::acos, x); }
auto atan(const Numeric auto& x) { return detail::compute(detail::MathFunction::atan, x); }
auto asinh(const Numeric auto& x) { return detail::compute(detail::MathFunction::asinh, x); }
auto acosh(const Numeric auto& x) { return detail::compute(detail::MathFunction::acosh, x); }
auto atanh(const Numeric auto& x) { return detail::compute(detail::MathFunction::atanh, x); }
auto isinf(const Numeric auto& x) { return detail::classify(detail::MathFunction::isinf, x); }
auto isfinite(const Numeric auto& x) { return detail::classify(detail::MathFunction::isfinite, x); }
auto isnan(const Numeric auto& x) { return detail::compare(detail::Primitive::not_equal, x, x); }

auto pow(const Numeric auto& base, const Numeric auto& exponent) {
  return detail::compute(detail::Primitive::pow, base, exponent);
}
auto atan2(const Numeric auto& y, const Numeric auto& x) {
  return detail::compute(detail::Primitive::atan2, y, x);
}
auto hypot(const Numeric auto& x, const Numeric auto& y) {
  return detail::compute(detail::MathFunction::hypot, x, y);
}
auto copysign(const Numeric auto& magnitude, const Numeric auto& sign) {
  return detail::compute(detail::MathFunction::copysign, magnitude, sign);
}
/// `a * b + c`, rounded once.
auto fma(const Numeric auto& a, const Numeric auto& b, const Numeric auto& c) {
  return detail::compute(detail::Primitive::fma, a, b, c);
}
auto clamp(const Numeric auto& x, const Numeric auto& low, const Numeric auto& high) {
  return detail::compute(detail::Primitive::minimum,
                         detail::compute(detail::Primitive::maximum, x, low), high);
}

/// `a` where `condition` holds, else `b`; tuples and structs too. A gather in the branch that is
/// not taken raises no error.
template <Numeric C, Value A, Value B>
auto select(const C& condition, const A& a, const B& b) {
  static_assert(detail::are_bool<C>, "segfold: the condition of sf::select must be bool");
  using Result = detail::WithRankAtLeast<typename detail::Joined<A, B>::Type, detail::rank_of<C>>;
  return detail::rebuild<Result>(detail::apply_each(
      detail::Primitive::select,
      {detail::values_of(condition), detail::values_as<Result>(a), detail::values_as<Result>(b)}));
}

/// Converts every number in `x`. Floats truncate and saturate on their way to an integer.
template <Number T, Value X>
auto cast(const X& x) {
  using Result = detail::MapLeaves<X, detail::ChangeNumbers<detail::Become<T>>>;
  return detail::transform<Result>(
      x, [](const dynamic::Value& value) { return detail::builder().cast(value, type_of<T>); });
}

/// The same bits as another type of the same size.
template <Number T, Numeric X>
auto bit_cast(const X& x) {
  static_assert(sizeof(T) == sizeof(detail::ElementOf<X>),
                "segfold: sf::bit_cast needs two types of one size");
  return detail::transform<Array<T, detail::rank_of<X>>>(
      x, [](const dynamic::Value& value) { return detail::builder().bit_cast(value, type_of<T>); });
}

}  // namespace segfold
