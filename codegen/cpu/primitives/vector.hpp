// One SIMD register, of SF_VECTOR_BYTES bytes, and ways to move its lanes.
//
// Two habits in the kernels keep structs in registers under GCC 12: every lambda is SF_LAMBDA, and
// no local struct is `const`.
#pragma once

#include "codegen/common/kernels/types.hpp"

#define SF_INLINE inline __attribute__((always_inline))
#define SF_LAMBDA __attribute__((always_inline))
#define SF_OUTLINED __attribute__((noinline, flatten))
#define SF_CONSTANTS static const
#define SF_HUGE_RECORD(Record)
#define SF_KERNEL extern "C" __attribute__((visibility("default"), flatten))
#define SF_UNROLL _Pragma("GCC unroll 64")
#define SF_RARELY(condition) __builtin_expect(condition, false)
#define SF_ROLLED _Pragma("GCC unroll 1")

#if SF_VECTOR_BYTES == 64 && __AVX512BW__ && __AVX512DQ__ && __AVX512VL__
#define SF_AVX512 1
#elif SF_VECTOR_BYTES == 32 && __AVX2__
#define SF_AVX2 1
#endif

namespace sf {

inline constexpr int vector_bytes = SF_VECTOR_BYTES;
inline constexpr int lanes = vector_bytes / 4;

template <class T, int count>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * count)));
};
template <class T, int count = vector_bytes / sizeof(T)>
using Vector = typename VectorOf<T, count>::Type;
using Words = Vector<u32>;

template <class To, class From>
SF_INLINE To bits_as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
SF_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
SF_INLINE constexpr T ceil_divide(T a, T b) {
  return (a + b - 1) / b;
}

template <int... index>
struct Indices {
  using Doubled = Indices<index..., (index + sizeof...(index))...>;
};
template <int count>
struct CountTo {
  using Type = typename CountTo<count / 2>::Type::Doubled;
};
template <>
struct CountTo<1> {
  using Type = Indices<0>;
};

template <class Pattern, class T, int... index>
SF_INLINE Vector<T> pattern_vector(Indices<index...>) {
  constexpr Vector<T> pattern = {T(Pattern::at(index, sizeof...(index)))...};
  return pattern;
}

template <class Pattern, class V, int... index>
SF_INLINE V shuffle_by(V a, V b, Indices<index...>) {
  constexpr int count = sizeof...(index);
#if __clang__
  return __builtin_shufflevector(a, b, Pattern::at(index, count)...);
#else
  using Index = Unsigned<vector_bytes / count>;
  constexpr Vector<Index> pattern = {Index(Pattern::at(index, count))...};
  return __builtin_shuffle(a, b, pattern);
#endif
}

/// Lane i of `count` is lane `Pattern::at(i, count)` of `a` followed by `b`.
template <class Pattern, class V>
SF_INLINE V shuffle(V a, V b) {
  return shuffle_by<Pattern>(a, b, typename CountTo<sizeof(V) / sizeof(a[0])>::Type{});
}

struct InOrder {
  static constexpr int at(int lane, int) { return lane; }
};
/// The even (`side` 0) or odd groups of `group` lanes.
template <int side, int group = 1>
struct Unzip {
  static constexpr int at(int lane, int) { return lane + (lane / group + side) * group; }
};
/// Alternates between the lower (`side` 0) or upper halves of the two operands.
template <int side>
struct Zip {
  static constexpr int at(int lane, int count) {
    return side * count / 2 + lane / 2 + lane % 2 * count;
  }
};

/// Like `shuffle`, with a pattern that is known only at run time.
template <class V, class Pattern>
SF_INLINE V shuffle(V a, V b, Pattern pattern) {
#if __clang__ && SF_AVX512
  using I = Vector<Signed<sizeof(a[0])>>;
  if constexpr (sizeof(a[0]) == 4) return V(__builtin_ia32_vpermi2vard512(I(a), I(pattern), I(b)));
  if constexpr (sizeof(a[0]) == 8) return V(__builtin_ia32_vpermi2varq512(I(a), I(pattern), I(b)));
#elif __clang__
  constexpr int count = sizeof(V) / sizeof(a[0]);
  const V both[] = {a, b};
  V result;
  for (int i = 0; i < count; ++i) result[i] = both[pattern[i] / count % 2][pattern[i] % count];
  return result;
#else
  return __builtin_shuffle(a, b, pattern);
#endif
}

/// A vector or a scalar that holds `value` throughout.
template <class V, class T>
SF_INLINE V filled(T value) {
  if constexpr (sizeof(V) != vector_bytes) {
    return value;
  } else if constexpr (is_float<T>) {
    return V(Vector<Unsigned<sizeof(T)>>{} + bits_as<Unsigned<sizeof(T)>>(value));
  } else {
    return V{} + value;
  }
}

}  // namespace sf
