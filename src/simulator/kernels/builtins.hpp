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

inline float __uint_as_float(sf::u32 x) { return __builtin_bit_cast(float, x); }
inline double __longlong_as_double(sf::i64 x) { return __builtin_bit_cast(double, x); }

// Each is overloaded for float, as in CUDA.
#define SF_MATH(name, ...)                      \
  extern "C" double name(__VA_ARGS__) noexcept; \
  template <class... More>                      \
  float name(float a, More... more) {           \
    return __builtin_##name##f(a, more...);     \
  }
// clang-format off
SF_MATH(exp, double) SF_MATH(exp2, double) SF_MATH(expm1, double)
SF_MATH(log, double) SF_MATH(log2, double) SF_MATH(log1p, double)
SF_MATH(sin, double) SF_MATH(cos, double) SF_MATH(tanh, double) SF_MATH(erf, double)
SF_MATH(floor, double) SF_MATH(ceil, double) SF_MATH(trunc, double) SF_MATH(rint, double)
SF_MATH(fabs, double) SF_MATH(sqrt, double) SF_MATH(fma, double, double, double)
SF_MATH(pow, double, double) SF_MATH(atan2, double, double)
// clang-format on
#undef SF_MATH
