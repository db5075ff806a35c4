#include "ir/primitives.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "ir/fail.hpp"

namespace segfold::ir {
namespace {

using dynamic::Primitive;

constexpr unsigned numbers = integers | floats;
constexpr unsigned bits = booleans | integers;
constexpr unsigned anything = booleans | numbers | halves;

constexpr PrimitiveInfo table[] = {
    {"add", 2, numbers, 1},
    {"subtract", 2, numbers, 1},
    {"multiply", 2, numbers, 1},
    {"divide", 2, numbers, 8},
    {"remainder", 2, integers, 8},
    {"negate", 1, numbers, 1},
    {"abs", 1, numbers, 1},
    {"minimum", 2, numbers, 1},
    {"maximum", 2, numbers, 1},
    {"bit_and", 2, bits, 1},
    {"bit_or", 2, bits, 1},
    {"bit_xor", 2, bits, 1},
    {"bit_not", 1, bits, 1},
    {"shift_left", 2, integers, 1},
    {"shift_right", 2, integers, 1},
    {"popcount", 1, integers, 2},
    {"equal", 2, booleans | numbers, 1},
    {"not_equal", 2, booleans | numbers, 1},
    {"less", 2, numbers, 1},
    {"less_equal", 2, numbers, 1},
    {"select", 3, anything, 1},
    {"fma", 3, floats, 1},
    {"sqrt", 1, floats, 8},
    {"floor", 1, floats, 1},
    {"ceil", 1, floats, 1},
    {"trunc", 1, floats, 1},
    {"round", 1, floats, 1},
    {"exp", 1, floats, 16},
    {"exp2", 1, floats, 16},
    {"expm1", 1, floats, 24},
    {"log", 1, floats, 24},
    {"log2", 1, floats, 24},
    {"log1p", 1, floats, 32},
    {"sin", 1, floats, 32},
    {"cos", 1, floats, 32},
    {"tanh", 1, floats, 24},
    {"erf", 1, floats, 32},
    {"pow", 2, floats, 64},
    {"atan2", 2, floats, 48},
    {"cast", 1, anything, 1},
    {"bit_cast", 1, numbers | halves, 0},
};
static_assert(std::size(table) == static_cast<std::size_t>(Primitive::bit_cast) + 1);

/// Calls `visitor` with a value of the C++ type that `type` stands for.
template <class Visitor>
auto with_type(Type type, Visitor visitor) {
  switch (type) {
    case Type::boolean: return visitor(bool{});
    case Type::i8: return visitor(std::int8_t{});
    case Type::i16: return visitor(std::int16_t{});
    case Type::i32: return visitor(std::int32_t{});
    case Type::i64: return visitor(std::int64_t{});
    case Type::u8: return visitor(std::uint8_t{});
    case Type::u16: return visitor(std::uint16_t{});
    case Type::u32: return visitor(std::uint32_t{});
    case Type::u64: return visitor(std::uint64_t{});
    case Type::f16: return visitor(Half{});
    case Type::bf16: return visitor(BFloat16{});
    case Type::f32: return visitor(float{});
    case Type::f64: return visitor(double{});
    case Type::record: break;
  }
  fail("a record is not a scalar");
}

Literal cast(Literal from, Type to) {
  const long double value = value_of(from);
  return with_type(to, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, bool>) {
      return Literal::of(value != 0);
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (!is_float(from.type)) {
        return Literal::of(value < 0 ? static_cast<T>(static_cast<std::int64_t>(value))
                                     : static_cast<T>(from.bits));
      }
      return Literal::of(std::isnan(value)        ? T{0}
                         : value <= Limits::min() ? Limits::min()
                         : value >= Limits::max() ? Limits::max()
                                                  : static_cast<T>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      return Literal::of(static_cast<T>(value));
    } else {
      return Literal::of(T(static_cast<double>(value)));
    }
  });
}

template <class T>
T evaluate_integer(Primitive primitive, T a, T b) {
  const auto x = static_cast<std::uint64_t>(a);  // NOLINT(bugprone-signed-char-misuse)
  const auto y = static_cast<std::uint64_t>(b);  // NOLINT(bugprone-signed-char-misuse)
  const bool by_minus_one = std::is_signed_v<T> && y == ~std::uint64_t{0};
  const unsigned shift = y % (8 * sizeof(T));
  switch (primitive) {
    case Primitive::add: return x + y;
    case Primitive::subtract: return x - y;
    case Primitive::multiply: return x * y;
    case Primitive::divide: return b == 0 ? 0 : by_minus_one ? 0 - x : a / b;
    case Primitive::remainder: return b == 0 || by_minus_one ? 0 : a % b;
    case Primitive::negate: return 0 - x;
    case Primitive::abs: return a > 0 ? x : 0 - x;
    case Primitive::minimum: return std::min(a, b);
    case Primitive::maximum: return std::max(a, b);
    case Primitive::bit_and: return x & y;
    case Primitive::bit_or: return x | y;
    case Primitive::bit_xor: return x ^ y;
    case Primitive::bit_not: return ~x;
    case Primitive::shift_left: return x << shift;
    case Primitive::shift_right: return a >> shift;
    case Primitive::popcount: return std::popcount(static_cast<std::make_unsigned_t<T>>(a));
    default: fail("{} does not take integers", info(primitive).name);
  }
}

template <class T>
T evaluate_float(Primitive primitive, T a, T b, T c) {
  const bool a_is_lower = a < b || (a == b && std::signbit(a));
  switch (primitive) {
    case Primitive::add: return a + b;
    case Primitive::subtract: return a - b;
    case Primitive::multiply: return a * b;
    case Primitive::divide: return a / b;
    case Primitive::negate: return -a;
    case Primitive::abs: return std::fabs(a);
    case Primitive::minimum: return std::isunordered(a, b) ? a + b : a_is_lower ? a : b;
    case Primitive::maximum: return std::isunordered(a, b) ? a + b : a_is_lower ? b : a;
    case Primitive::fma: return std::fma(a, b, c);
    case Primitive::sqrt: return std::sqrt(a);
    case Primitive::floor: return std::floor(a);
    case Primitive::ceil: return std::ceil(a);
    case Primitive::trunc: return std::trunc(a);
    case Primitive::round: return std::nearbyint(a);
    case Primitive::exp: return std::exp(a);
    case Primitive::exp2: return std::exp2(a);
    case Primitive::expm1: return std::expm1(a);
    case Primitive::log: return std::log(a);
    case Primitive::log2: return std::log2(a);
    case Primitive::log1p: return std::log1p(a);
    case Primitive::sin: return std::sin(a);
    case Primitive::cos: return std::cos(a);
    case Primitive::tanh: return std::tanh(a);
    case Primitive::erf: return std::erf(a);
    case Primitive::pow: return std::pow(a, b);
    case Primitive::atan2: return std::atan2(a, b);
    default: fail("{} does not take floats", info(primitive).name);
  }
}

}  // namespace

std::span<const PrimitiveInfo> primitives() { return table; }

const PrimitiveInfo& info(Primitive primitive) { return table[static_cast<int>(primitive)]; }

TypeClass class_of(Type type) {
  if (type == Type::boolean) return booleans;
  if (type == Type::f16 || type == Type::bf16) return halves;
  return is_float(type) ? floats : integers;
}

bool is_comparison(Primitive primitive) {
  return primitive >= Primitive::equal && primitive <= Primitive::less_equal;
}

bool is_exactly_rounded(Primitive primitive) {
  return primitive < Primitive::exp || primitive > Primitive::atan2;
}

bool is_operator(Primitive primitive) {
  return primitive == Primitive::add || primitive == Primitive::multiply ||
         (primitive >= Primitive::minimum && primitive <= Primitive::bit_xor);
}

long double value_of(Literal literal) {
  return with_type(literal.type, [&]<class T>(T) -> long double { return literal.as<T>(); });
}

Literal convert(Literal literal, Type type) {
  if (literal.type == type) return literal;
  const Literal converted = cast(literal, type);
  if (!is_float(type) && value_of(converted) != value_of(literal)) {
    fail("the value {} does not fit in {}. Cast the other operand to a type that holds it",
         value_of(literal), name_of(type));
  }
  return converted;
}

Literal evaluate(Primitive primitive, Type result, std::span<const Literal> operands) {
  const Literal a = operands.front();
  const Literal b = operands[operands.size() / 2];
  const Literal c = operands.back();
  switch (primitive) {
    case Primitive::select: return a.bits != 0 ? b : c;
    case Primitive::cast: return cast(a, result);
    case Primitive::bit_cast: return {result, a.bits};
    case Primitive::equal: return Literal::of(value_of(a) == value_of(b));
    case Primitive::not_equal: return Literal::of(value_of(a) != value_of(b));
    case Primitive::less: return Literal::of(value_of(a) < value_of(b));
    case Primitive::less_equal: return Literal::of(value_of(a) <= value_of(b));
    default: break;
  }
  return with_type(result, [&]<class T>(T) -> Literal {
    if constexpr (std::is_same_v<T, bool>) {
      return {Type::boolean, evaluate_integer(primitive, a.bits, b.bits) & 1};
    } else if constexpr (std::is_integral_v<T>) {
      return Literal::of(evaluate_integer(primitive, a.as<T>(), b.as<T>()));
    } else if constexpr (std::is_floating_point_v<T>) {
      return Literal::of(evaluate_float(primitive, a.as<T>(), b.as<T>(), c.as<T>()));
    } else {
      fail("{} does not take {}", info(primitive).name, name_of(result));
    }
  });
}

}  // namespace segfold::ir
