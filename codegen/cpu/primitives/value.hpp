// `Value<T, W>`, where W is 1, `lanes`, or for maps only `2 * lanes`.
//
// A lane has at least 32 bits: narrow integers are kept extended, and a 64-bit type takes two
// registers. So every operation is on whole registers, which is the only case that GCC compiles
// well, and one kind of mask serves all types.
#pragma once

#include "codegen/cpu/primitives/vector.hpp"

#define SF_SET_PART(index, ...)                    \
  if constexpr (index < decltype(result)::parts) { \
    constexpr int p = index;                       \
    result.part[p] = __VA_ARGS__;                  \
  }
/// Returns the `Value<T, W>` whose part `p` is the expression.
#define SF_RETURN_PARTS(T, W, ...) \
  Value<T, W> result;              \
  SF_SET_PART(0, __VA_ARGS__)      \
  SF_SET_PART(1, __VA_ARGS__) SF_SET_PART(2, __VA_ARGS__) SF_SET_PART(3, __VA_ARGS__) return result

namespace sf {

template <class T>
using Lane = Conditional<(sizeof(T) >= 4), T, Conditional<is_signed<T>, i32, u32>>;
/// A register of T, or one T.
template <class T, int W>
using Part = Conditional<W == 1, T, Vector<T>>;

template <class T, int W>
struct Value {
  static constexpr int parts = ceil_divide<int>(W * sizeof(Lane<T>), vector_bytes);
  using Native = Part<Lane<T>, W>;
  using Bits = Part<Unsigned<sizeof(Lane<T>)>, W>;

  Native part[parts];
};

template <int W>
struct Value<bool, W> {
  static constexpr int parts = ceil_divide(W, lanes);
#if SF_AVX512
  using Native = Conditional<W == 1, bool, u16>;  // a bit per lane
#else
  using Native = Conditional<W == 1, bool, Vector<i32>>;  // 0 or -1
#endif

  Native part[parts];
};

template <int W>
using Mask = Value<bool, W>;

template <class T>
SF_INLINE Value<T, 1> scalar(T value) {
  return {{value}};
}

template <class T>
SF_INLINE Value<T, 1> constant(u64 bits) {
  if constexpr (is_float<T>) return scalar(bits_as<T>(Unsigned<sizeof(T)>(bits)));
  return scalar(T(bits));
}

template <int W, class T>
SF_INLINE Value<T, W> splat(Value<T, 1> value) {
  using Native = typename Value<T, W>::Native;
  if constexpr (W == 1) {
    return value;
  } else if constexpr (is_same<T, bool>) {
    SF_RETURN_PARTS(T, W, filled<Native>(-i32(value.part[0])));
  } else {
    SF_RETURN_PARTS(T, W, filled<Native>(value.part[0]));
  }
}

/// `splat` of a plain number.
template <int W, class T>
SF_INLINE Value<T, W> uniform(T value) {
  return splat<W>(scalar(value));
}

/// 0, 1, 2, ...
template <int W>
SF_INLINE Value<i32, W> lane_numbers() {
  if constexpr (W == 1) {
    return scalar(0);
  } else {
    return {{pattern_vector<InOrder, i32>(typename CountTo<W>::Type{})}};
  }
}

template <class T, int W>
SF_INLINE T lane(const Value<T, W>& value, int index) {
  if constexpr (W == 1) {
    return value.part[0];
  } else if constexpr (is_same<typename Value<T, W>::Native, u16>) {
    return value.part[0] >> index & 1;
  } else {
    using Aliased __attribute__((may_alias)) = Conditional<is_same<T, bool>, i32, Lane<T>>;
    return reinterpret_cast<const Aliased*>(value.part)[index];
  }
}

template <class M>
SF_INLINE u32 lane_bits_part(M mask) {
  if constexpr (sizeof(mask) != vector_bytes) {
    return mask;
  } else {
#if SF_AVX2
    return __builtin_ia32_movmskps256(Vector<f32>(mask));
#elif __SSE2__ && SF_VECTOR_BYTES == 16
    return __builtin_ia32_movmskps(Vector<f32>(mask));
#else
    u32 bits = 0;
    for (int i = 0; i < lanes; ++i) bits |= mask[i] & (1 << i);
    return bits;
#endif
  }
}

/// A bit per lane.
template <int W>
SF_INLINE u32 lane_bits(Mask<W> mask) {
  const u32 low = lane_bits_part(mask.part[0]);
  return W > lanes ? low | lane_bits_part(mask.part[mask.parts - 1]) << lanes : low;
}

template <int W>
SF_INLINE bool any(Mask<W> mask) {
  return lane_bits(mask) != 0;
}

/// True in the first `count` lanes, of 0 to W.
template <int W>
SF_INLINE Mask<W> first_lanes(int count) {
  if constexpr (sizeof(Mask<W>) != vector_bytes) {
    return {{typename Mask<W>::Native((1 << count) - 1)}};
  } else {
    return {{lane_numbers<W>().part[0] < count}};
  }
}

/// The values are x86's predicates for integers.
enum class Relation { equal = 0, less = 1, less_equal = 2, not_equal = 4 };

template <Relation relation, class T, class V>
SF_INLINE auto compare_parts(V a, V b) {
#if SF_AVX512
  if constexpr (sizeof(V) == vector_bytes) {
    constexpr int predicate = int(relation);
    constexpr int current_rounding = 4;
    using I = Vector<Signed<sizeof(T)>>;
    if constexpr (is_same<T, f32>) {
      return __builtin_ia32_cmpps512_mask(a, b, predicate, -1, current_rounding);
    } else if constexpr (is_same<T, f64>) {
      return __builtin_ia32_cmppd512_mask(a, b, predicate, -1, current_rounding);
    } else if constexpr (is_same<T, i32>) {
      return __builtin_ia32_cmpd512_mask(a, b, predicate, -1);
    } else if constexpr (is_same<T, u32>) {
      return __builtin_ia32_ucmpd512_mask(I(a), I(b), predicate, -1);
    } else if constexpr (is_same<T, i64>) {
      return __builtin_ia32_cmpq512_mask(a, b, predicate, -1);
    } else {
      return __builtin_ia32_ucmpq512_mask(I(a), I(b), predicate, -1);
    }
  } else
#endif
      if constexpr (relation == Relation::equal) {
    return a == b;
  } else if constexpr (relation == Relation::less) {
    return a < b;
  } else if constexpr (relation == Relation::less_equal) {
    return a <= b;
  } else {
    return a != b;
  }
}

/// One mask from those of the two parts of a 64-bit value.
template <class M>
SF_INLINE auto join_halves(M low, M high) {
#if SF_AVX512
  u16 both;
  asm("kunpckbw %1, %2, %0" : "=k"(both) : "k"(low), "k"(high));
  return both;
#else
  return shuffle<Unzip<0>>(Vector<i32>(low), Vector<i32>(high));
#endif
}

template <Relation relation, class T, int W>
SF_INLINE Mask<W> compare(Value<T, W> a, Value<T, W> b) {
  if constexpr (Value<T, W>::parts == Mask<W>::parts) {
    SF_RETURN_PARTS(bool, W, compare_parts<relation, Lane<T>>(a.part[p], b.part[p]));
  } else {
    SF_RETURN_PARTS(bool, W,
                    join_halves(compare_parts<relation, T>(a.part[2 * p], b.part[2 * p]),
                                compare_parts<relation, T>(a.part[2 * p + 1], b.part[2 * p + 1])));
  }
}

/// The lanes of a mask that belong to part `p` of a 64-bit value.
template <int p, int W>
SF_INLINE auto half_of(Mask<W> mask) {
  const auto both = mask.part[p / 2];
#if SF_AVX512
  u16 half = both;
  if constexpr (p % 2 == 1) asm("kshiftrw $8, %1, %0" : "=k"(half) : "k"(both));
  return u8(half);
#else
  return Vector<i64>(shuffle<Zip<p % 2>>(both, both));
#endif
}

template <class M, class V>
SF_INLINE V blend(M mask, V then, V otherwise) {
  using I = Vector<Signed<sizeof(then[0])>>;
#if SF_AVX512 && __clang__
  if constexpr (sizeof(M) == 2) {
    return V(__builtin_ia32_selectd_512(mask, I(then), I(otherwise)));
  } else {
    return V(__builtin_ia32_selectq_512(mask, I(then), I(otherwise)));
  }
#elif SF_AVX512
  // GCC merges a blend into the operation before it only if their types agree.
  if constexpr (is_same<V, Vector<f32>>) {
    return __builtin_ia32_blendmps_512_mask(otherwise, then, mask);
  } else if constexpr (is_same<V, Vector<f64>>) {
    return __builtin_ia32_blendmpd_512_mask(otherwise, then, mask);
  } else if constexpr (sizeof(M) == 2) {
    return V(__builtin_ia32_blendmd_512_mask(I(otherwise), I(then), mask));
  } else {
    return V(__builtin_ia32_blendmq_512_mask(I(otherwise), I(then), mask));
  }
#elif SF_AVX2
  using F = Vector<f32>;
  return V(I(__builtin_ia32_blendvps256(F(otherwise), F(then), F(mask))));
#else
  return V((mask & I(then)) | (~mask & I(otherwise)));
#endif
}

template <class T, int W>
SF_INLINE Value<T, W> select(Mask<W> mask, Value<T, W> then, Value<T, W> otherwise) {
  if constexpr (W == 1) {
    return {{mask.part[0] ? then.part[0] : otherwise.part[0]}};
  } else if constexpr (is_same<T, bool>) {
    SF_RETURN_PARTS(T, W, (mask.part[p] & then.part[p]) | (~mask.part[p] & otherwise.part[p]));
  } else if constexpr (sizeof(T) < 8) {
    SF_RETURN_PARTS(T, W, blend(mask.part[p], then.part[p], otherwise.part[p]));
  } else {
    SF_RETURN_PARTS(T, W, blend(half_of<p>(mask), then.part[p], otherwise.part[p]));
  }
}

/// A mask as 0 or 1 in each lane, and back.
template <int W>
SF_INLINE Value<u32, W> to_numbers(Mask<W> mask) {
  return select(mask, uniform<W>(1U), uniform<W>(0U));
}
template <class T, int W>
SF_INLINE Mask<W> is_nonzero(Value<T, W> value) {
  return compare<Relation::not_equal>(value, uniform<W>(T(0)));
}

/// The even (`side` 0) or odd lanes of `a`, then those of `b`.
template <int side, class T>
SF_INLINE Value<T, lanes> unzip(Value<T, lanes> a, Value<T, lanes> b) {
  if constexpr (is_same<T, bool>) {
    return is_nonzero(unzip<side>(to_numbers(a), to_numbers(b)));
  } else if constexpr (sizeof(T) < 8) {
    return {{shuffle<Unzip<side>>(a.part[0], b.part[0])}};
  } else {
    return {{shuffle<Unzip<side>>(a.part[0], a.part[1]),  //
             shuffle<Unzip<side>>(b.part[0], b.part[1])}};
  }
}

/// Lane i is lane `from[i]` of `value`. Each of `from` is below W.
template <class T, int W>
SF_INLINE Value<T, W> permute(Value<T, W> value, Value<i32, W> from) {
  if constexpr (W == 1) {
    return value;
  } else if constexpr (is_same<T, bool>) {
    return is_nonzero(permute(to_numbers(value), from));
  } else if constexpr (sizeof(T) < 8) {
    return {{shuffle(value.part[0], value.part[0], from.part[0])}};
  } else {
    SF_RETURN_PARTS(T, W,
                    shuffle(value.part[0], value.part[1],
                            Vector<i64>(shuffle<Zip<p>>(from.part[0], Vector<i32>{}))));
  }
}

}  // namespace sf
