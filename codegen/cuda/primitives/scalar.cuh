// The CUDA prelude: the scalar primitives that generated code calls, as ir/primitives.hpp defines
// them, less those that it writes as operators.
#pragma once

#include "codegen/cuda/primitives/intrinsics.cuh"

#define SF_INLINE __device__ __forceinline__
#define SF_OUTLINED __device__ __noinline__
#define SF_CONSTANTS static __device__ const
/// The compiler would spell out each copy member by member, and take minutes over a kernel. The
/// pointers tell it the alignment, and `memcpy` keeps to the aliasing rules.
#define SF_HUGE_RECORD(Record)                                                             \
  Record() = default;                                                                      \
  SF_INLINE Record(const Record& other) { *this = other; }                                 \
  SF_OUTLINED Record& operator=(const Record& other) {                                     \
    using Word = Unsigned<alignof(Record)>;                                                \
    SF_NO_UNROLL for (int i = 0; i < sizeof(Record) / sizeof(Word); ++i) {                 \
      memcpy(reinterpret_cast<Word*>(this) + i, reinterpret_cast<const Word*>(&other) + i, \
             sizeof(Word));                                                                \
    }                                                                                      \
    return *this;                                                                          \
  }

namespace sf {

template <class T, int W>
using Value = T;

template <class T, class From>
SF_INLINE T bit_cast(From from) {
  static_assert(sizeof(T) == sizeof(From));
  T to;
  memcpy(&to, &from, sizeof(T));
  return to;
}

/// Not by `bit_cast`, whose temporaries are slow to compile.
template <class T>
SF_INLINE T constant(u64 bits) {
  if constexpr (is_same<T, f64>) {
    return __longlong_as_double(i64(bits));
  } else if constexpr (is_same<T, f32>) {
    return __uint_as_float(u32(bits));
  } else {
    return T(bits);
  }
}
SF_INLINE bool any(bool flag) { return flag; }

template <class T, int scale, class Index>
SF_INLINE T load_at(u64 base, i64 offset, Index index, bool guard) {
  Conditional<is_same<T, bool>, u8, T> value = 0;
  if (guard) value = load_cached<decltype(value)>(base + u64(offset) + u64(index) * u64(scale));
  return T(value);
}

template <class T, int scale, class Index>
SF_INLINE void store_at(u64 base, i64 offset, Index index, bool guard, T value) {
  if (guard) store(base + u64(offset) + u64(index) * u64(scale), value);
}

// Integers. They compute in an unsigned type that is not promoted to `int`, so they wrap.

template <class T>
using Wrapping = Conditional<sizeof(T) == 8, u64, u32>;

template <class T>
SF_INLINE T add(T a, T b) {
  return T(Wrapping<T>(a) + Wrapping<T>(b));
}
template <class T>
SF_INLINE T subtract(T a, T b) {
  return T(Wrapping<T>(a) - Wrapping<T>(b));
}
template <class T>
SF_INLINE T multiply(T a, T b) {
  return T(Wrapping<T>(a) * Wrapping<T>(b));
}
template <class T>
SF_INLINE T negate(T a) {
  return T(-Wrapping<T>(a));
}

template <class T>
SF_INLINE T divide(T a, T b) {
  if (b == 0) return 0;
  if (is_signed<T> && b == T(-1)) return negate(a);
  return T(a / b);
}

template <class T>
SF_INLINE T remainder(T a, T b) {
  return b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
}

template <class T>
SF_INLINE T abs(T a) {
  if constexpr (is_signed<T>) return a < 0 ? negate(a) : a;
  return a;
}
SF_INLINE f32 abs(f32 a) { return ::fabs(a); }
SF_INLINE f64 abs(f64 a) { return ::fabs(a); }

template <class T>
SF_INLINE T minimum(T a, T b) {
  if constexpr (is_float<T>) {
    using Bits = Unsigned<sizeof(T)>;
    if (a == b) return bit_cast<T>(bit_cast<Bits>(a) | bit_cast<Bits>(b));
    if (b != b) return b;
  }
  return b < a ? b : a;
}

template <class T>
SF_INLINE T maximum(T a, T b) {
  if constexpr (is_float<T>) {
    using Bits = Unsigned<sizeof(T)>;
    if (a == b) return bit_cast<T>(bit_cast<Bits>(a) & bit_cast<Bits>(b));
    if (b != b) return b;
  }
  return b > a ? b : a;
}

// The hardware's minimum and maximum order -0 below +0, but only those of f32 can keep a NaN.
#if __CUDA_ARCH__ >= 800
SF_INLINE f32 minimum(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
SF_INLINE f32 maximum(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// Bits.

template <class T>
SF_INLINE T bit_and(T a, T b) {
  return T(a & b);
}
template <class T>
SF_INLINE T bit_or(T a, T b) {
  return T(a | b);
}
template <class T>
SF_INLINE T bit_xor(T a, T b) {
  return T(a ^ b);
}
template <class T>
SF_INLINE T bit_not(T a) {
  return T(~a);
}
SF_INLINE bool bit_not(bool a) { return !a; }
template <class T>
SF_INLINE T shift_left(T a, T count) {
  return T(Wrapping<T>(a) << (count & (8 * sizeof(T) - 1)));
}
template <class T>
SF_INLINE T shift_right(T a, T count) {
  return T(a >> (count & (8 * sizeof(T) - 1)));
}
template <class T>
SF_INLINE T popcount(T a) {
  const u64 bits = Unsigned<sizeof(T)>(a);
  return T(popcount(u32(bits)) + popcount(u32(bits >> 32)));
}

template <class T>
SF_INLINE T select(bool condition, T a, T b) {
  return condition ? a : b;
}

// Floating point.

using ::atan2, ::ceil, ::cos, ::erf, ::exp, ::exp2, ::expm1, ::floor, ::fma, ::log, ::log1p, ::log2,
    ::pow, ::sin, ::sqrt, ::tanh, ::trunc;

template <class T>
SF_INLINE T round(T a) {
  return ::rint(a);
}

// Conversions.

template <class T, class From>
SF_INLINE T cast(From value) {
  if constexpr (is_float<From> && !is_float<T> && !is_same<T, bool>) {
    constexpr T highest = T(~0ull >> (64 - 8 * sizeof(T) + is_signed<T>));
    constexpr T lowest = T(~highest);
    // `From(highest)` may round up, but then nothing lies between the two.
    if (value >= From(highest)) return highest;
    if (value <= From(lowest)) return lowest;
    if (value != value) return 0;
  }
  return T(value);
}

SF_INLINE f32 f16_to_f32(u16 half) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

SF_INLINE u16 f32_to_f16(f32 value) {
  u16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}

SF_INLINE f32 bf16_to_f32(u16 half) { return bit_cast<f32>(u32(half) << 16); }

SF_INLINE u16 f32_to_bf16(f32 value) {
  const u32 bits = bit_cast<u32>(value);
  return value != value ? u16(0x7fff) : u16((bits + 0x7fffu + (bits >> 16 & 1)) >> 16);
}

}  // namespace sf
