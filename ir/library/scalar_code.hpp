// What the library's scalar code is made of.
#pragma once

#include <limits>
#include <utility>

#include "ir/primitives.hpp"

namespace segfold::dynamic {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Shorthand for scalar code, which the functions of a monoid carry by value.
class Math {
 public:
  explicit Math(Builder builder) : builder_(std::move(builder)) {}

  template <class... Operands>
  Value operator()(Primitive primitive, const Operands&... operands) const {
    return builder_.apply(primitive, {operands...});
  }
  Value to(Type type, const Value& value) const { return builder_.cast(value, type); }
  /// Saturates, so infinities give an integer type's limits.
  Value number(Type type, double value) const {
    return to(type, builder_.constant(Literal::of(value)));
  }
  Value integer(Type type, std::int64_t value) const {
    return to(type, builder_.constant(Literal::of(value)));
  }
  Value bits_as(Type type, const Value& value) const { return builder_.bit_cast(value, type); }

 private:
  mutable Builder builder_;
};

inline Type computed_as(Type type) { return ir::class_of(type) == ir::halves ? Type::f32 : type; }
inline Type real(Type type) { return result_type(Reduction::mean, type); }

/// Where an IEEE 754 type keeps its exponent.
struct Format {
  explicit Format(Type type)
      : bits(type == Type::f32 ? Type::u32 : Type::u64),
        fraction_bits(type == Type::f32 ? 23 : 52),
        bias(type == Type::f32 ? 127 : 1023) {}

  Type bits;
  int fraction_bits;
  int bias;
};

Value is_finite(const Math& m, const Value& x);
/// Whether `x` is strictly nearer than `best` to the `extreme`, which is `minimum` or `maximum`. A
/// NaN beats every number, and the two zeros are equal.
Value beats(const Math& m, Primitive extreme, const Value& x, const Value& best);

/// A power of two that brings a normal `x` to between 1/2 and 8 in size. It is itself normal for
/// any `x`, so zeros, infinities and NaN pass through a multiplication by it.
Value normaliser(const Math& m, const Value& x);
/// Of an `x` without a sign, as an i32.
Value biased_exponent(const Math& m, const Value& x);
/// For an integer `exponent` that gives a normal number.
Value power_of_two(const Math& m, Type type, const Value& exponent);
/// `x` times two to the `exponent` (i64), in as many `steps` as it takes normal powers of two.
Value scaled(const Math& m, Value x, Value exponent, int steps);

}  // namespace segfold::dynamic
