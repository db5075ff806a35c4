// What the built-in monoids are made of.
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

/// The monoid of one component.
struct Part {
  Monoid monoid;
  std::size_t local_size = 1;
};

inline Type computed_as(Type type) { return ir::class_of(type) == ir::halves ? Type::f32 : type; }
inline Type real(Type type) { return is_float(type) ? type : Type::f64; }

inline Function casts_to(const Math& m, Type type) {
  return [=](const Values& x) { return Values{m.to(type, x[0])}; };
}

Part sum_part(const Math& m, Type element);

// In statistics.cpp.
Part mean_part(const Math& m, Type element);
Part variance_part(const Math& m, Type element);
Part float_product_part(const Math& m, Type element);

}  // namespace segfold::dynamic
