#include "segfold/types.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace segfold {
namespace {

/// A 16-bit float with one sign bit and `fraction_bits` below its exponent.
template <int fraction_bits>
struct ShortFloat {
  static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  static constexpr int one = 1 << fraction_bits;
  static constexpr int infinity = 0x8000 - one;

  static std::uint16_t encode(double value) {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | infinity | one / 2;
    const int exponent = std::clamp(std::ilogb(value), 1 - bias, bias + 1);
    const double steps = std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent));
    // The implicit bit, and a rounding carry, spill into the exponent field.
    return sign | static_cast<int>(std::min<double>((exponent + bias - 1) * one + steps, infinity));
  }

  static float decode(std::uint16_t bits) {
    const int magnitude = bits & 0x7fff;
    const int exponent = std::max(magnitude / one, 1);
    const auto steps = static_cast<float>(magnitude - (exponent - 1) * one);
    const float value = magnitude > infinity ? std::numeric_limits<float>::quiet_NaN()
                        : magnitude == infinity
                            ? std::numeric_limits<float>::infinity()
                            : std::ldexp(steps, exponent - bias - fraction_bits);
    return bits == magnitude ? value : -value;
  }
};

}  // namespace

Half::Half(double value) : bits(ShortFloat<10>::encode(value)) {}
Half::operator float() const { return ShortFloat<10>::decode(bits); }
BFloat16::BFloat16(double value) : bits(ShortFloat<7>::encode(value)) {}
BFloat16::operator float() const { return ShortFloat<7>::decode(bits); }

std::string_view name_of(Type type) {
  constexpr std::string_view names[] = {"bool", "i8",  "i16", "i32",  "i64", "u8",  "u16",
                                        "u32",  "u64", "f16", "bf16", "f32", "f64", "record"};
  return names[static_cast<int>(type)];
}

}  // namespace segfold
