// Floating-point arithmetic. Approximate instructions give the host's more accurate results.
#include "src/simulator/ptx/lanewise.hpp"

namespace segfold::simulator::ptx {
namespace {

/// -0 is below +0, and a NaN is passed over.
template <class T>
T lesser(T a, T b) {
  return a != a || b < a || (a == b && std::signbit(b)) ? b : a;
}
template <class T>
T greater(T a, T b) {
  return -lesser(-a, -b);
}

/// The approximations in double precision read and write only the upper 32 bits.
template <class T>
T coarse(T value) {
  if constexpr (std::is_same_v<T, double>) return from_bits<T>(to_bits(value) >> 32 << 32);
  return value;
}

template <class T>
void decode_approximation(Decoder& decoder) {
  const std::string_view name = decoder.name;
  if (name == "rcp") return lanewise(decoder, [](T a) { return coarse(1 / coarse(a)); });
  if (name == "rsqrt" && decoder.instruction.flushes) {
    return lanewise(decoder, [](T a) { return coarse(1 / std::sqrt(coarse(a))); });
  }
  if constexpr (std::is_same_v<T, float>) {
    if (name == "rsqrt") return lanewise(decoder, [](T a) { return 1 / std::sqrt(a); });
    if (name == "sqrt") return lanewise(decoder, [](T a) { return std::sqrt(a); });
    if (name == "div") {  // by a reciprocal, which may be too small for a normal number
      return lanewise(decoder, [](T a, T b) { return flushed(1 / b) == 0 ? a * (0 / b) : a / b; });
    }
    if (name == "ex2") return lanewise(decoder, [](T a) { return std::exp2(a); });
    if (name == "lg2") return lanewise(decoder, [](T a) { return std::log2(a); });
  }
}

template <class T>
void decode_unordered_comparison(Decoder& decoder) {
  if (decoder.take("equ")) return lanewise(decoder, [](T a, T b) { return !(a < b || a > b); });
  if (decoder.take("neu")) return lanewise(decoder, [](T a, T b) { return a != b; });
  if (decoder.take("ltu")) return lanewise(decoder, [](T a, T b) { return !(a >= b); });
  if (decoder.take("leu")) return lanewise(decoder, [](T a, T b) { return !(a > b); });
  if (decoder.take("gtu")) return lanewise(decoder, [](T a, T b) { return !(a <= b); });
  if (decoder.take("geu")) return lanewise(decoder, [](T a, T b) { return !(a < b); });
  if (decoder.take("nan")) return lanewise(decoder, [](T a, T b) { return a != a || b != b; });
  if (decoder.take("num")) return lanewise(decoder, [](T a, T b) { return a == a && b == b; });
  decode_comparison<T>(decoder);
}

template <class T>
void decode_typed(Decoder& decoder) {
  static constexpr u64 sign = u64{1} << (8 * sizeof(T) - 1);
  const std::string_view name = decoder.name;
  if (name == "neg") return lanewise(decoder, [](u64 a) { return a ^ sign; });
  if (name == "abs") return lanewise(decoder, [](u64 a) { return a & ~sign; });
  if (name == "copysign") {
    return lanewise(decoder, [](u64 a, u64 b) { return (a & sign) | (b & ~sign); });
  }

  decoder.instruction.flushes = decoder.take("ftz");
  if (name == "setp") return decode_unordered_comparison<T>(decoder);
  if (decoder.take("approx")) return decode_approximation<T>(decoder);
  if (name == "min" && decoder.take("NaN")) {
    return lanewise(decoder, [](T a, T b) { return a != a || b != b ? a + b : lesser(a, b); });
  }
  if (name == "max" && decoder.take("NaN")) {
    return lanewise(decoder, [](T a, T b) { return a != a || b != b ? a + b : greater(a, b); });
  }
  if (name == "min") return lanewise(decoder, [](T a, T b) { return lesser(a, b); });
  if (name == "max") return lanewise(decoder, [](T a, T b) { return greater(a, b); });

  decoder.instruction.saturates = decoder.take("sat");
  if (!take_rounding(decoder) && name == "div") decoder.take("full");
  if (name == "add") return lanewise(decoder, [](T a, T b) { return a + b; });
  if (name == "sub") return lanewise(decoder, [](T a, T b) { return a - b; });
  if (name == "mul") return lanewise(decoder, [](T a, T b) { return a * b; });
  if (name == "div") return lanewise(decoder, [](T a, T b) { return a / b; });
  if (name == "fma") return lanewise(decoder, [](T a, T b, T c) { return std::fma(a, b, c); });
  if (name == "rcp") return lanewise(decoder, [](T a) { return 1 / a; });
  if (name == "sqrt") return lanewise(decoder, [](T a) { return std::sqrt(a); });
}

}  // namespace

void decode_float(Decoder& decoder) {
  with_type<float, double>(decoder.type, [&]<class T>(T) { decode_typed<T>(decoder); });
}

}  // namespace segfold::simulator::ptx
