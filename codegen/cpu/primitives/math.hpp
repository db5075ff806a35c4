// The inexact primitives. Each gives the same bits at every W.
//
// `exp` and `log` are inline, since a call spills every vector register. The rest come from
// glibc's libmvec on x86-64, and from the C library lane by lane elsewhere.
#pragma once

#include "codegen/cpu/primitives/arithmetic.hpp"

namespace sf {

template <class T>
struct FloatFormat {
  static constexpr bool single = sizeof(T) == 4;
  static constexpr int fraction_bits = single ? 23 : 52;
  static constexpr int bias = single ? 127 : 1023;
  /// Adding it rounds a small number to an integer, which is then in the sum's low bits.
  static constexpr T rounder = single ? 0x1.8p23 : 0x1.8p52;
  /// The high part has so few bits that its product with an exponent is exact.
  static constexpr T ln2_high = single ? 0x1.62ep-1 : 0x1.62e42feep-1;
  static constexpr T ln2_low = single ? 0x1.0bfbe8p-15 : 0x1.a39ef35793c76p-33;
};

template <class V>
SF_INLINE V multiply_add(V a, V b, V c) {
#if __FMA__ || __ARM_FEATURE_FMA
  return fma_part(a, b, c);
#else
  return a * b + c;
#endif
}

/// The sum of `Series::term(first + k) * x^k` for k below `count`. The two halves are summed side
/// by side (Estrin's scheme), which takes half as long as Horner's chain.
template <class Series, class T, int first = 0, int count = Series::terms, class V>
SF_INLINE V polynomial(V x) {
  if constexpr (count == 1) {
    constexpr T coefficient = Series::term(first);
    return filled<V>(coefficient);
  } else {
    constexpr int half = count == 3 ? 1 : 1 << (31 - __builtin_clz(count - 1));
    V power = x;
    SF_UNROLL for (int exponent = 1; exponent < half; exponent *= 2) power *= power;
    return multiply_add(polynomial<Series, T, first + half, count - half>(x), power,
                        polynomial<Series, T, first, half>(x));
  }
}

/// Taylor's series for (e^x - 1) / x.
template <int count>
struct ExpSeries {
  static constexpr int terms = count;
  static constexpr double term(int k) { return k == 0 ? 1 : term(k - 1) / (k + 1); }
};

#if SF_AVX512
/// `exp` and `log` use instructions that take no single values.
inline constexpr bool needs_registers = true;
/// A table of 2^(i / 16) fits the registers, and halves the series: about 20% of a softmax.
inline constexpr int exp_steps = 16;

template <int first>
struct PowersOfTwo {
  static constexpr long double at(int lane, int) {
    long double sum = 1;
    for (int k = 20; k > 0; --k)
      sum = 1 + sum * (first + lane) * 0x1.62e42fefa39ef358p-1L / (exp_steps * k);
    return sum;
  }
};
#else
inline constexpr bool needs_registers = false;
inline constexpr int exp_steps = 1;
#endif

template <class T, int W, class V>
SF_INLINE V exp_part(V x) {
  using Format = FloatFormat<T>;
  using Bits = typename Value<T, W>::Bits;
  constexpr T saturated = Format::single ? 110 : 750;  // the result is then 0 or infinite
  x = first_if_beyond<false, T>(filled<V>(saturated), x);
  x = first_if_beyond<true, T>(filled<V>(-saturated), x);
  // e^x = 2^n e^rest, where n is a multiple of 1 / exp_steps.
  constexpr T rounder = Format::rounder / exp_steps;
  const V shifted = multiply_add(x, filled<V>(T(0x1.71547652b82fep0)), filled<V>(rounder));
  const V n = shifted - rounder;
  const V rest = multiply_add(n, filled<V>(-Format::ln2_low),
                              multiply_add(n, filled<V>(-Format::ln2_high), x));
#if SF_AVX512
  using Lanes = typename CountTo<vector_bytes / sizeof(T)>::Type;
  const V power = shuffle(pattern_vector<PowersOfTwo<0>, T>(Lanes{}),
                          pattern_vector<PowersOfTwo<Format::single ? 0 : 8>, T>(Lanes{}),
                          bits_as<Bits>(shifted));
  V result = fma_part(polynomial<ExpSeries<Format::single ? 3 : 7>, T>(rest), rest * power, power);
  if constexpr (sizeof(T) == 4) asm("vscalefps %2, %1, %0" : "=v"(result) : "v"(result), "v"(n));
  if constexpr (sizeof(T) == 8) asm("vscalefpd %2, %1, %0" : "=v"(result) : "v"(result), "v"(n));
  return result;
#else
  const V result =
      multiply_add(polynomial<ExpSeries<Format::single ? 7 : 12>, T>(rest), rest, filled<V>(T(1)));
  // 2^n as two factors, since it may lie outside the format's range.
  const Bits exponents =
      bits_as<Bits>(shifted) - bits_as<Unsigned<sizeof(T)>>(Format::rounder) + 2 * Format::bias;
  return result * bits_as<V>(exponents >> 1 << Format::fraction_bits) *
         bits_as<V>((exponents - (exponents >> 1)) << Format::fraction_bits);
#endif
}

/// log((1 + s) / (1 - s)) = 2s + s^3 (2/3 + 2s^2/5 + ...), for |s| up to 0.2.
template <class T>
struct LogSeries {
  static constexpr int terms = sizeof(T) == 4 ? 4 : 10;
  static constexpr double term(int k) { return 2.0 / (2 * k + 3); }
};

/// log(2^exponent mantissa), for a mantissa from 0.7 to 1.5.
template <class T, class V>
SF_INLINE V log_of_split(V exponent, V mantissa) {
  using Format = FloatFormat<T>;
  const V f = mantissa - T(1);
  const V s = f / (mantissa + T(1));
  const V square = s * s;
  const V small = multiply_add(s, multiply_add(square, polynomial<LogSeries<T>, T>(square), -f),
                               exponent * Format::ln2_low);
  return multiply_add(exponent, filled<V>(Format::ln2_high), f + small);
}

template <class T, int W, class V>
SF_INLINE V log_part(V x) {
#if SF_AVX512
  // The mantissa is from 0.75 to 1.5, or NaN below zero. Zero and infinity get infinite exponents.
  V mantissa;
  if constexpr (sizeof(T) == 4) asm("vgetmantps $11, %1, %0" : "=v"(mantissa) : "v"(x));
  if constexpr (sizeof(T) == 8) asm("vgetmantpd $11, %1, %0" : "=v"(mantissa) : "v"(x));
  const auto exponent_of = [](V value) SF_LAMBDA {
    if constexpr (sizeof(T) == 4) asm("vgetexpps %1, %0" : "=v"(value) : "v"(value));
    if constexpr (sizeof(T) == 8) asm("vgetexppd %1, %0" : "=v"(value) : "v"(value));
    return value;
  };
  return log_of_split<T>(exponent_of(x) - exponent_of(mantissa), mantissa);
#else
  using Format = FloatFormat<T>;
  using Bits = typename Value<T, W>::Bits;
  using U = Unsigned<sizeof(T)>;
  constexpr T infinity = __builtin_inf();
  constexpr T least_normal = Format::single ? 0x1p-126 : 0x1p-1022;
  const U root_half = bits_as<U>(T(0x1.6a09e667f3bcdp-1));

  // The mantissa is between the square roots of 1/2 and 2.
  auto tiny = x < least_normal;
  const Bits bits = bits_as<Bits>(tiny ? x * T(0x1p64) : x) + (bits_as<U>(T(1)) - root_half);
  const V exponent = bits_as<V>((bits >> Format::fraction_bits) + bits_as<U>(Format::rounder)) -
                     (tiny ? filled<V>(Format::rounder + (Format::bias + 64))
                           : filled<V>(Format::rounder + Format::bias));
  const V result = log_of_split<T>(
      exponent, bits_as<V>((bits & ((U(1) << Format::fraction_bits) - 1)) + root_half));
  const V edge = x == T(0) ? filled<V>(-infinity) : filled<V>(T(__builtin_nan("")));
  return x > T(0) ? (x < infinity ? result : x) : edge;
#endif
}

/// A primitive from its `name##_part`. If that `needs_register`, a single value goes through it
/// too, and so rounds the same way.
#define SF_MATH_FUNCTION(name, needs_register)                           \
  template <class T, int W, class... Others>                             \
  SF_INLINE Value<T, W> name(Value<T, W> a, Others... b) {               \
    if constexpr (W == 1 && needs_register) {                            \
      return scalar(lane(name(splat<lanes>(a), splat<lanes>(b)...), 0)); \
    } else {                                                             \
      SF_RETURN_PARTS(T, W, name##_part<T, W>(a.part[p], b.part[p]...)); \
    }                                                                    \
  }
SF_MATH_FUNCTION(exp, needs_registers)
SF_MATH_FUNCTION(log, needs_registers)

// The x86 vector function ABI names a variant by its instruction set and its number of lanes.
#if SF_AVX512
#define SF_LIBMVEC_F32 "_ZGVeN16"
#define SF_LIBMVEC_F64 "_ZGVeN8"
#elif SF_AVX2
#define SF_LIBMVEC_F32 "_ZGVdN8"
#define SF_LIBMVEC_F64 "_ZGVdN4"
#elif __x86_64__ && SF_VECTOR_BYTES == 16
#define SF_LIBMVEC_F32 "_ZGVbN4"
#define SF_LIBMVEC_F64 "_ZGVbN2"
#endif

#ifdef SF_LIBMVEC_F32
#define SF_ONE(V) V
#define SF_TWO(V) V, V
#define SF_REGISTER_FUNCTION(name, Parameters, letters)                            \
  __attribute__((const)) Vector<f32> name##_register(Parameters(Vector<f32>)) asm( \
      SF_LIBMVEC_F32 letters "_" #name "f");                                       \
  __attribute__((const)) Vector<f64> name##_register(Parameters(Vector<f64>)) asm( \
      SF_LIBMVEC_F64 letters "_" #name);
#else
#define SF_REGISTER_FUNCTION(name, Parameters, letters) \
  template <class... V>                                 \
  SF_INLINE auto name##_register(V... x) {              \
    return lane_by_lane(SF_C_FUNCTION(name), x...);     \
  }
#endif

#define SF_LIBRARY_FUNCTION(name, Parameters, letters) \
  SF_REGISTER_FUNCTION(name, Parameters, letters)      \
  template <class, int, class... V>                    \
  SF_INLINE auto name##_part(V... x) {                 \
    return name##_register(x...);                      \
  }                                                    \
  SF_MATH_FUNCTION(name, true)
SF_LIBRARY_FUNCTION(exp2, SF_ONE, "v")
SF_LIBRARY_FUNCTION(expm1, SF_ONE, "v")
SF_LIBRARY_FUNCTION(log2, SF_ONE, "v")
SF_LIBRARY_FUNCTION(log1p, SF_ONE, "v")
SF_LIBRARY_FUNCTION(sin, SF_ONE, "v")
SF_LIBRARY_FUNCTION(cos, SF_ONE, "v")
SF_LIBRARY_FUNCTION(tanh, SF_ONE, "v")
SF_LIBRARY_FUNCTION(erf, SF_ONE, "v")
SF_LIBRARY_FUNCTION(pow, SF_TWO, "vv")
SF_LIBRARY_FUNCTION(atan2, SF_TWO, "vv")

}  // namespace sf
