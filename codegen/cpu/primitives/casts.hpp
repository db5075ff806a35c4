// Conversions between types.
#pragma once

#include "codegen/cpu/primitives/arithmetic.hpp"

namespace sf {

/// Part `p` of the 64-bit lanes that `narrow` converts to.
template <class To, int p, class V, int... index>
SF_INLINE Vector<To> widened(V narrow, Indices<index...>) {
  const auto wide = __builtin_convertvector(narrow, Vector<To, lanes>);
  return Vector<To>{wide[p * lanes / 2 + index]...};
}

template <class To, class V, int... index>
SF_INLINE Vector<To> narrowed(V first, V second, Indices<index...>) {
  const auto low = __builtin_convertvector(first, Vector<To, lanes / 2>);
  const auto high = __builtin_convertvector(second, Vector<To, lanes / 2>);
  return Vector<To>{low[index]..., high[index]...};
}

/// C++'s conversion of each lane, where the result is in range.
template <class To, class From, int W>
SF_INLINE Value<To, W> convert(Value<From, W> a) {
  using Native = typename Value<To, W>::Native;
  using Half = typename CountTo<lanes / 2>::Type;
  if constexpr (W == 1) {
    return {{To(a.part[0])}};
  } else if constexpr (Value<To, W>::parts == Value<From, W>::parts) {
    SF_RETURN_PARTS(To, W, wrapped<To, W>(__builtin_convertvector(a.part[p], Native)));
  } else if constexpr (sizeof(To) == 8) {
    SF_RETURN_PARTS(To, W, widened<To, p % 2>(a.part[p / 2], Half{}));
  } else if constexpr (!is_float<From> && !is_float<To>) {
    SF_RETURN_PARTS(
        To, W, wrapped<To, W>(shuffle<Unzip<0>>(Words(a.part[2 * p]), Words(a.part[2 * p + 1]))));
  } else {
    SF_RETURN_PARTS(To, W, narrowed<Lane<To>>(a.part[2 * p], a.part[2 * p + 1], Half{}));
  }
}

template <class To, class From, int W>
SF_INLINE Value<To, W> saturate(Value<From, W> a) {
  constexpr To lowest = is_signed<To> ? To(sign_bit<To>) : 0;
  constexpr To highest = To(~lowest);
  auto low = uniform<W>(From(lowest));
  auto high = uniform<W>(From(highest / 2 + 1) * 2);
  const auto inside =
      convert<To>(select(bit_and(less(low, a), less(a, high)), a, uniform<W>(From(0))));
  return select(less_equal(high, a), uniform<W>(highest),
                select(less_equal(a, low), uniform<W>(lowest), inside));
}

template <class To, class From, int W>
SF_INLINE Value<To, W> cast(Value<From, W> a) {
  if constexpr (is_same<To, From>) {
    return a;
  } else if constexpr (is_same<To, bool>) {
    return is_nonzero(a);
  } else if constexpr (is_same<From, bool>) {
    return select(a, uniform<W>(To(1)), uniform<W>(To(0)));
  } else if constexpr (is_float<From> && !is_float<To>) {
    return saturate<To>(a);
  } else if constexpr (is_float<To> && sizeof(From) < 4) {
    return convert<To>(convert<i32>(a));  // unsigned lanes convert slowly before AVX-512
  } else {
    return convert<To>(a);
  }
}

template <class To, class From, int W>
SF_INLINE Value<To, W> bit_cast(Value<From, W> a) {
  static_assert(sizeof(To) == sizeof(From));
  if constexpr (is_float<To> || is_float<From>) {
    SF_RETURN_PARTS(To, W, bits_as<typename Value<To, W>::Native>(a.part[p]));
  } else {
    return cast<To>(a);
  }
}

/// The low bytes of each lane, side by side as they are in memory, and back.
template <class T>
SF_INLINE Vector<T, lanes> pack_lanes(Value<T, lanes> value) {
#if SF_AVX512
  Vector<T, lanes> packed;
  if constexpr (sizeof(T) == 1) asm("vpmovdb %1, %0" : "=v"(packed) : "v"(value.part[0]));
  if constexpr (sizeof(T) == 2) asm("vpmovdw %1, %0" : "=v"(packed) : "v"(value.part[0]));
  return packed;
#else
  return __builtin_convertvector(__builtin_convertvector(value.part[0], Vector<u16, lanes>),
                                 Vector<T, lanes>);
#endif
}

template <class T>
SF_INLINE Value<T, lanes> unpack_lanes(Vector<T, lanes> packed) {
  static_assert(!is_signed<T>);
#if SF_AVX512 || (SF_AVX2 && !__clang__)
  Words wide;
  if constexpr (sizeof(T) == 1) asm("vpmovzxbd %1, %0" : "=v"(wide) : "v"(packed));
  if constexpr (sizeof(T) == 2) asm("vpmovzxwd %1, %0" : "=v"(wide) : "v"(packed));
  return {{wide}};
#else
  return {{__builtin_convertvector(__builtin_convertvector(packed, Vector<u16, lanes>), Words)}};
#endif
}

template <int W, class F = Part<f32, W>, class U>
SF_INLINE F f16_to_f32_part(U half) {
#if SF_AVX512 || (SF_AVX2 && __F16C__)
  if constexpr (W > 1) {
    F result;
    asm("vcvtph2ps %1, %0" : "=v"(result) : "v"(pack_lanes<u16>({{half}})));
    return result;
  }
#endif
  const U magnitude = (half & 0x7fff) << 13;
  const U normal = magnitude + (112U << 23);
  const U subnormal = bits_as<U>(bits_as<F>(normal + (1U << 23)) - 0x1p-14F);
  const U nan = magnitude | 0x7fc00000;
  U bits = magnitude < (1U << 23) ? subnormal : normal;
  bits = magnitude == (31U << 23) ? filled<U>(0x7f800000U) : bits;
  bits = magnitude > (31U << 23) ? nan : bits;
  return bits_as<F>(bits | (half & 0x8000) << 16);
}

template <int W, class U = Part<u32, W>, class F>
SF_INLINE U f32_to_f16_part(F value) {
#if SF_AVX512 || (SF_AVX2 && __F16C__)
  if constexpr (W > 1) {
    Vector<u16, lanes> packed;
    asm("vcvtps2ph $0, %1, %0" : "=v"(packed) : "v"(value));
    return unpack_lanes<u16>(packed).part[0];
  }
#endif
  const U all = bits_as<U>(value);
  const U magnitude = all & 0x7fffffff;
  const U normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // The last place of 0.5 is that of a subnormal half, so the addition does the rounding.
  const U subnormal = bits_as<U>(bits_as<F>(magnitude) + 0.5F) & 0x7ff;
  U bits = magnitude < (113U << 23) ? subnormal : normal;
  bits = magnitude >= (143U << 23) ? filled<U>(0x7c00U) : bits;
  bits = magnitude > 0x7f800000 ? (magnitude >> 13 & 0x3ff) | 0x7e00 : bits;
  return bits | (all >> 16 & 0x8000);
}

template <int W>
SF_INLINE Value<f32, W> f16_to_f32(Value<u16, W> half) {
  SF_RETURN_PARTS(f32, W, f16_to_f32_part<W>(half.part[p]));
}

template <int W>
SF_INLINE Value<u16, W> f32_to_f16(Value<f32, W> value) {
  SF_RETURN_PARTS(u16, W, f32_to_f16_part<W>(value.part[p]));
}

template <int W>
SF_INLINE Value<f32, W> bf16_to_f32(Value<u16, W> half) {
  SF_RETURN_PARTS(f32, W, bits_as<Part<f32, W>>(half.part[p] << 16));
}

template <int W>
SF_INLINE Value<u16, W> f32_to_bf16(Value<f32, W> value) {
  auto all = bit_cast<u32>(value);
  const auto rounded = [](auto bits) SF_LAMBDA {
    return (bits & 0x7fffffff) > 0x7f800000 ? bits >> 16 | 0x40
                                            : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  SF_RETURN_PARTS(u16, W, rounded(all.part[p]));
}

}  // namespace sf
