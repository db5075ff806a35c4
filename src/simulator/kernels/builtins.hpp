// The names that NVRTC knows without a header. Including <cmath> would slow every compilation.
#pragma once

#include "codegen/common/kernels/types.hpp"

#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __align__(bytes) alignas(bytes)
#define memcpy __builtin_memcpy

// clang-format off
#define SF_UNARY(name) float name##f(float) noexcept; double name(double) noexcept;
#define SF_BINARY(name) float name##f(float, float) noexcept; double name(double, double) noexcept;
extern "C" {
SF_UNARY(exp) SF_UNARY(exp2) SF_UNARY(expm1) SF_UNARY(log) SF_UNARY(log2) SF_UNARY(log10)
SF_UNARY(log1p) SF_UNARY(sqrt) SF_UNARY(cbrt) SF_UNARY(erf) SF_UNARY(erfc)
SF_UNARY(sin) SF_UNARY(cos) SF_UNARY(tan) SF_UNARY(asin) SF_UNARY(acos) SF_UNARY(atan)
SF_UNARY(sinh) SF_UNARY(cosh) SF_UNARY(tanh)
SF_UNARY(fabs) SF_UNARY(floor) SF_UNARY(ceil) SF_UNARY(trunc) SF_UNARY(rint) SF_UNARY(nearbyint)
SF_BINARY(pow) SF_BINARY(atan2) SF_BINARY(hypot) SF_BINARY(fmod)
SF_BINARY(fmin) SF_BINARY(fmax) SF_BINARY(copysign)
float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;
}
// clang-format on
#undef SF_UNARY
#undef SF_BINARY

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

inline sf::u32 __float_as_uint(float x) { return __builtin_bit_cast(sf::u32, x); }
inline sf::i32 __float_as_int(float x) { return __builtin_bit_cast(sf::i32, x); }
inline float __uint_as_float(sf::u32 x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(sf::i32 x) { return __builtin_bit_cast(float, x); }
inline sf::i64 __double_as_longlong(double x) { return __builtin_bit_cast(sf::i64, x); }
inline double __longlong_as_double(sf::i64 x) { return __builtin_bit_cast(double, x); }
