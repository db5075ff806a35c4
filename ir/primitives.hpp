// The scalar primitives.
//
// Integers wrap. Division and remainder by zero give 0. Shift counts are masked to the type's
// width. Float-to-integer casts truncate and saturate, with NaN as 0; a cast to bool is `!= 0`.
// `round` ties to even. `minimum` and `maximum` propagate NaN and order -0 below +0. f16 and bf16
// only pass through `select`, `bit_cast`, and casts to and from f32.
#pragma once

#include <span>
#include <string_view>

#include "segfold/dynamic/builder.hpp"

namespace segfold::ir {

enum TypeClass : unsigned { booleans = 1, integers = 2, floats = 4, halves = 8 };

struct PrimitiveInfo {
  std::string_view name;  // in the text form and in generated code
  int arity;
  unsigned accepts;  // TypeClass bits
  int cost;          // rough instructions
};

/// In the order of `Primitive`.
std::span<const PrimitiveInfo> primitives();
const PrimitiveInfo& info(dynamic::Primitive primitive);
TypeClass class_of(Type type);
bool is_comparison(dynamic::Primitive primitive);
/// Whether every device gives the same bits.
bool is_exactly_rounded(dynamic::Primitive primitive);
/// Whether it is a commutative monoid: add, multiply, minimum, maximum or a bit operation.
bool is_operator(dynamic::Primitive primitive);

/// Exact for every type.
long double value_of(Literal literal);
/// A C++ value as a `type`. Floats round; a value that an integer type cannot hold is an error.
Literal convert(Literal literal, Type type);

/// The reference meaning of a primitive.
Literal evaluate(dynamic::Primitive primitive, Type result, std::span<const Literal> operands);

}  // namespace segfold::ir
