#include "ir/library/scalar_code.hpp"

namespace segfold::dynamic {

using enum Primitive;
using enum Type;

Value is_finite(const Math& m, const Value& x) {
  return m(less, m(abs, x), m.number(x.type(), infinity));
}

Value beats(const Math& m, Primitive extreme, const Value& x, const Value& best) {
  if (x.type() == boolean) return beats(m, extreme, m.to(u8, x), m.to(u8, best));
  const Value& low = extreme == maximum ? best : x;
  const Value& high = extreme == maximum ? x : best;
  if (!is_float(x.type())) return m(less, low, high);
  return m(bit_and, m(bit_not, m(less_equal, high, low)), m(equal, best, best));
}

Value normaliser(const Math& m, const Value& x) {
  const Format format(x.type());
  const auto exponent = [&](std::int64_t biased) {
    return m.integer(format.bits, biased << format.fraction_bits);
  };
  const Value opposite =
      m(bit_and, m(bit_not, m.bits_as(format.bits, x)), exponent(2 * format.bias - 2));
  return m.bits_as(x.type(), m(bit_or, opposite, exponent(1)));
}

Value biased_exponent(const Math& m, const Value& x) {
  const Format format(x.type());
  return m.to(
      i32, m(shift_right, m.bits_as(format.bits, x), m.integer(format.bits, format.fraction_bits)));
}

Value power_of_two(const Math& m, Type type, const Value& exponent) {
  const Format format(type);
  const Value biased = m.to(format.bits, m(add, exponent, m.integer(exponent.type(), format.bias)));
  return m.bits_as(type, m(shift_left, biased, m.integer(format.bits, format.fraction_bits)));
}

Value scaled(const Math& m, Value x, Value exponent, int steps) {
  const Format format(x.type());
  const Value reach = m.integer(i64, format.bias - 1);
  for (; steps > 0; --steps) {
    const Value part = m(maximum, m(minimum, exponent, reach), m(negate, reach));
    x = m(multiply, x, power_of_two(m, x.type(), part));
    exponent = m(subtract, exponent, part);
  }
  return x;
}

}  // namespace segfold::dynamic
