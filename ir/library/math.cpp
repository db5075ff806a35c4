// The math functions that are no primitives. Each calls one costly primitive at most, but for
// `tan`.
#include <array>
#include <numbers>

#include "ir/fail.hpp"
#include "ir/library/scalar_code.hpp"
#include "ir/trace/tracer.hpp"

namespace segfold::dynamic {
namespace {

using enum Primitive;

constexpr std::array names{"tan",   "sinh",  "cosh",  "asin",  "acos",     "atan",  "asinh",
                           "acosh", "atanh", "log10", "hypot", "copysign", "isinf", "isfinite"};
static_assert(names.size() == static_cast<std::size_t>(MathFunction::isfinite) + 1);

Value with_sign(const Math& m, const Value& magnitude, const Value& sign) {
  const int bytes = size_of(sign.type());
  const Type bits = bytes == 2 ? Type::u16 : Format(sign.type()).bits;
  const Value top = m(shift_left, m.integer(bits, 1), m.integer(bits, 8 * bytes - 1));
  return m.bits_as(sign.type(), m(bit_or, m(bit_and, m.bits_as(bits, magnitude), m(bit_not, top)),
                                  m(bit_and, m.bits_as(bits, sign), top)));
}

/// Scalar code in f32 or f64.
class Functions {
 public:
  Functions(Math math, Type type) : m(std::move(math)), type_(type) {}

  Value operator()(MathFunction function, const Value& x, const Value& y) const {
    const Value size = m(abs, x);
    switch (function) {
      case MathFunction::tan: return m(divide, m(sin, x), m(cos, x));
      case MathFunction::sinh: return with_sign(m, sinh(size), x);
      case MathFunction::cosh: return cosh(size);
      case MathFunction::asin: return m(atan2, x, other_leg(x));
      case MathFunction::acos: return m(atan2, other_leg(x), x);
      case MathFunction::atan: return m(atan2, x, number(1));
      case MathFunction::asinh: return with_sign(m, asinh(size), x);
      case MathFunction::acosh: return acosh(x);
      case MathFunction::atanh: return with_sign(m, atanh(size), x);
      case MathFunction::log10: return log10(x);
      case MathFunction::hypot: return hypot(x, y);
      case MathFunction::isinf: return is_infinite(x);
      default: return is_finite(m, x);
    }
  }

 private:
  Value number(double value) const { return m.number(type_, value); }
  Value half(const Value& x) const { return m(multiply, x, number(0.5)); }
  Value choose(const Value& condition, const Value& a, const Value& b) const {
    return m(Primitive::select, condition, a, b);
  }
  Value is_infinite(const Value& x) const { return m(equal, m(abs, x), number(infinity)); }
  Value other_leg(const Value& x) const { return m(sqrt, m(fma, m(negate, x), x, number(1))); }

  /// `usual(exponential(x))`. Near the end of the range e^x overflows before its half does, which
  /// is then made from its square root.
  Value hyperbolic(Primitive exponential, const Value& x, const auto& usual) const {
    const Value is_large = m(less, number(type_ == Type::f32 ? 88 : 709), x);
    const Value power = m(exponential, choose(is_large, half(x), x));
    return choose(is_large, m(multiply, half(power), power), usual(power));
  }
  Value sinh(const Value& x) const {
    return hyperbolic(expm1, x, [&](const Value& gain) {
      return half(m(add, gain, m(divide, gain, m(add, gain, number(1)))));
    });
  }
  Value cosh(const Value& x) const {
    return hyperbolic(exp, x, [&](const Value& power) {
      return m(add, half(power), m(divide, number(0.5), power));
    });
  }

  /// `log1p(gain)`, or log(2x) where the square of `x` in `gain` might overflow.
  Value area(const Value& x, const Value& gain) const {
    const Value is_large = m(less, number(0x1p60), x);
    return m(add, m(log1p, choose(is_large, x, gain)),
             choose(is_large, number(std::numbers::ln2), number(0)));
  }
  Value asinh(const Value& x) const {
    const Value root = m(sqrt, m(fma, x, x, number(1)));
    return area(x, m(fma, x, m(divide, x, m(add, root, number(1))), x));
  }
  Value acosh(const Value& x) const {
    const Value root = m(sqrt, m(fma, x, x, number(-1)));
    return choose(m(less, x, number(1)), number(std::numeric_limits<double>::quiet_NaN()),
                  area(x, m(add, m(subtract, x, number(1)), root)));
  }
  Value atanh(const Value& x) const {
    return half(m(log1p, m(divide, m(add, x, x), m(subtract, number(1), x))));
  }

  /// The nearest power of two is taken out first, so that powers of ten give whole numbers.
  Value log10(const Value& x) const {
    constexpr long double per_bit =
        std::numbers::ln2_v<long double> * std::numbers::log10e_v<long double>;
    constexpr float high = per_bit;
    constexpr double low = per_bit - high;
    const Value bias = m.integer(Type::i32, Format(type_).bias);
    const Value reach = m(subtract, bias, m.integer(Type::i32, 1));
    const Value nearest = biased_exponent(m, m(abs, m(multiply, x, number(std::numbers::sqrt2))));
    const Value exponent =
        m(maximum, m(minimum, m(subtract, nearest, bias), reach), m(negate, reach));
    const Value rest = m(log, m(multiply, x, power_of_two(m, type_, m(negate, exponent))));
    const Value bits = m.to(type_, exponent);
    return m(fma, bits, number(high),
             m(fma, rest, number(std::numbers::log10e), m(multiply, bits, number(low))));
  }

  Value hypot(const Value& x, const Value& y) const {
    const Value scale = normaliser(m, m(maximum, m(abs, x), m(abs, y)));
    const Value a = m(multiply, x, scale);
    const Value b = m(multiply, y, scale);
    // An infinity wins over NaN.
    return choose(m(bit_or, is_infinite(x), is_infinite(y)), number(infinity),
                  m(divide, m(sqrt, m(fma, a, a, m(multiply, b, b))), scale));
  }

  Math m;  // NOLINT(readability-identifier-naming): as in all scalar code
  Type type_;
};

}  // namespace

Value Builder::apply(MathFunction function, const Values& operands) {
  if (function > MathFunction::isfinite) fail("apply: unknown function");
  const ir::Tracer tracer(*this, names[static_cast<std::size_t>(function)]);
  const bool classifies = function >= MathFunction::isinf;
  const std::size_t arity =
      function == MathFunction::hypot || function == MathFunction::copysign ? 2 : 1;
  if (operands.size() != arity) {
    fail("{} takes {} operands, not {}", tracer.operation(), arity, operands.size());
  }
  const Type type = operands[0].type();
  if (operands.back().type() != type) {
    fail("{}: the operands are {} and {}. Cast one of them", tracer.operation(), name_of(type),
         name_of(operands.back().type()));
  }
  if (!is_float(type) && !classifies) {
    fail("{} does not take {}. Cast the operands first", tracer.operation(), name_of(type));
  }
  const Math m(*this);
  return tracer.wrap(tracer.elementwise(tracer.values(operands), [&](const ir::Ids& scalars) {
    const Values x = tracer.wrap(scalars);
    if (function == MathFunction::copysign) return tracer.value(with_sign(m, x[0], x[1]));
    const Type working = computed_as(real(type));
    const Value result =
        Functions(m, working)(function, m.to(working, x[0]), m.to(working, x.back()));
    return tracer.value(classifies ? result : m.to(type, result));
  }));
}

}  // namespace segfold::dynamic
