// What the operations on sizes compute, both when they are recorded and when they are replayed.
#pragma once

#include <algorithm>
#include <cmath>

#include "ir/symbolic.hpp"

namespace segfold::ir {

/// `Term::code` of a primitive.
struct PrimitiveCode {
  std::uint16_t primitive;
  std::uint16_t arity;
  Type result;
  std::array<Type, 3> operands;
};

std::int64_t compute_primitive(std::int64_t code, const std::array<std::int64_t, 3>& operands);

/// For all but inputs and primitives.
[[gnu::always_inline]] inline std::int64_t compute(Operation operation, std::int64_t a,
                                                   std::int64_t b) {
  const auto wrapping = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  const auto wrapped = [](std::uint64_t value) { return static_cast<std::int64_t>(value); };
  const auto real = [](std::int64_t bits) { return std::bit_cast<double>(bits); };
  const auto bits = [](double value) { return std::bit_cast<std::int64_t>(value); };
  std::int64_t unused = 0;
  switch (operation) {
    case Operation::add: return wrapped(wrapping(a) + wrapping(b));
    case Operation::subtract: return wrapped(wrapping(a) - wrapping(b));
    case Operation::multiply: return wrapped(wrapping(a) * wrapping(b));
    case Operation::divide: return b == 0 ? 0 : b == -1 ? wrapped(-wrapping(a)) : a / b;
    case Operation::remainder: return b == 0 || b == -1 ? 0 : a % b;
    case Operation::minimum: return std::min(a, b);
    case Operation::maximum: return std::max(a, b);
    case Operation::bit_and: return a & b;
    case Operation::bit_or: return a | b;
    case Operation::less: return a < b;
    case Operation::equal: return a == b;
    case Operation::sum_overflows: return __builtin_add_overflow(a, b, &unused);
    case Operation::product_overflows: return __builtin_mul_overflow(a, b, &unused);
    case Operation::to_real: return bits(static_cast<double>(a));
    case Operation::from_real:
      return std::abs(real(a)) < 0x1p63 ? static_cast<std::int64_t>(real(a)) : INT64_MAX;
    case Operation::real_add: return bits(real(a) + real(b));
    case Operation::real_multiply: return bits(real(a) * real(b));
    case Operation::real_divide: return bits(real(a) / real(b));
    case Operation::real_ceil: return bits(std::ceil(real(a)));
    case Operation::real_less: return real(a) < real(b);
    default: __builtin_unreachable();
  }
}

}  // namespace segfold::ir
