#include "segfold/types.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace segfold {
namespace {

/// A 16-bit float with one sign bit and `fraction_bits` below its exponent. Conversions do not
/// depend on the floating-point mode.
template <int fraction_bits>
struct ShortFloat {
  static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  static constexpr int one = 1 << fraction_bits;
  static constexpr int infinity = 0x8000 - one;

  static std::uint16_t encode(double value) {
    constexpr int wide_fraction_bits = 52;
    constexpr std::uint64_t wide_one = std::uint64_t{1} << wide_fraction_bits;
    constexpr std::uint64_t wide_infinity = 0x7ff * wide_one;
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const int sign = static_cast<int>(bits >> 63 << 15);
    const std::uint64_t magnitude = bits << 1 >> 1;
    if (magnitude > wide_infinity) return sign | infinity | one / 2;
    const int wide_exponent = static_cast<int>(magnitude / wide_one) - 1023;
    const int exponent = std::max(wide_exponent, 1 - bias);
    const int dropped = std::min(wide_fraction_bits - fraction_bits + exponent - wide_exponent, 63);
    const std::uint64_t significand = wide_one + magnitude % wide_one;
    const std::uint64_t half = std::uint64_t{1} << (dropped - 1);
    const auto steps =
        static_cast<int>((significand + half - 1 + (significand >> dropped & 1)) >> dropped);
    // The implicit bit, and a rounding carry, spill into the exponent field.
    return sign | std::min((exponent + bias - 1) * one + steps, infinity);
  }

  static float decode(std::uint16_t bits) {
    const int magnitude = bits & 0x7fff;
    const int exponent = std::max(magnitude / one, 1);
    const auto steps = static_cast<float>(magnitude - (exponent - 1) * one);
    // BFloat16 has the subnormals of float, which arithmetic may flush. For Half it is exact.
    const float value = magnitude > infinity    ? std::numeric_limits<float>::quiet_NaN()
                        : magnitude == infinity ? std::numeric_limits<float>::infinity()
                        : bias == 127           ? std::bit_cast<float>(magnitude << 16)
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
