// The exact primitives, with the meanings that ir/primitives.hpp gives them.
#pragma once

#include "codegen/cpu/primitives/value.hpp"

namespace sf {

/// Extends the low bits of each lane, as a lane of T keeps them.
template <class T, int W, class V>
SF_INLINE auto wrapped(V bits) {
  using Native = typename Value<T, W>::Native;
  using Bits = typename Value<T, W>::Bits;
  constexpr int spare = 8 * (sizeof(Lane<T>) - sizeof(T));
  if constexpr (spare == 0) {
    return Native(bits);
  } else if constexpr (is_signed<T>) {
    return Native(Bits(bits) << spare) >> spare;
  } else {
    return Bits(bits) & (~0U >> spare);
  }
}

/// Integers are unsigned in arithmetic, where they wrap.
template <class T, int W>
using Operand = Conditional<is_float<T>, Part<T, W>, typename Value<T, W>::Bits>;

#define SF_ARITHMETIC(name, op)                                         \
  template <class T, int W>                                             \
  SF_INLINE Value<T, W> name(Value<T, W> a, Value<T, W> b) {            \
    using V = Operand<T, W>;                                            \
    SF_RETURN_PARTS(T, W, wrapped<T, W>(V(a.part[p]) op V(b.part[p]))); \
  }
SF_ARITHMETIC(add, +)
SF_ARITHMETIC(subtract, -)
SF_ARITHMETIC(multiply, *)

#define SF_BITWISE(name, op)                                 \
  template <class T, int W>                                  \
  SF_INLINE Value<T, W> name(Value<T, W> a, Value<T, W> b) { \
    SF_RETURN_PARTS(T, W, a.part[p] op b.part[p]);           \
  }
SF_BITWISE(bit_and, &)
SF_BITWISE(bit_or, |)
SF_BITWISE(bit_xor, ^)

template <class T, int W>
SF_INLINE Value<T, W> bit_not(Value<T, W> a) {
  return bit_xor(a, uniform<W>(T(-1)));
}

#define SF_COMPARISON(name, of_masks)                    \
  template <class T, int W>                              \
  SF_INLINE Mask<W> name(Value<T, W> a, Value<T, W> b) { \
    if constexpr (is_same<T, bool>) {                    \
      return of_masks;                                   \
    } else {                                             \
      return compare<Relation::name>(a, b);              \
    }                                                    \
  }
SF_COMPARISON(equal, bit_not(bit_xor(a, b)))
SF_COMPARISON(not_equal, bit_xor(a, b))
SF_COMPARISON(less, bit_and(bit_not(a), b))
SF_COMPARISON(less_equal, bit_or(bit_not(a), b))

template <class T>
inline constexpr auto sign_bit = Unsigned<sizeof(T)>(1) << (8 * sizeof(T) - 1);

template <class T, int W>
SF_INLINE Value<T, W> negate(Value<T, W> a) {
  SF_RETURN_PARTS(T, W, wrapped<T, W>(-Operand<T, W>(a.part[p])));
}

/// `a < b ? a : b`, or `a > b ? a : b`, which x86 has as one instruction: 10 to 27% of a float
/// maximum.
template <bool greatest, class T, class V>
SF_INLINE V first_if_beyond(V a, V b) {
#if SF_AVX512 || SF_AVX2
  if constexpr (is_float<T> && sizeof(V) == vector_bytes) {
    V result;
    if constexpr (sizeof(T) == 4 && greatest)
      asm("vmaxps %2,%1,%0" : "=v"(result) : "v"(a), "v"(b));
    if constexpr (sizeof(T) == 8 && greatest)
      asm("vmaxpd %2,%1,%0" : "=v"(result) : "v"(a), "v"(b));
    if constexpr (sizeof(T) == 4 && !greatest)
      asm("vminps %2,%1,%0" : "=v"(result) : "v"(a), "v"(b));
    if constexpr (sizeof(T) == 8 && !greatest)
      asm("vminpd %2,%1,%0" : "=v"(result) : "v"(a), "v"(b));
    return result;
  }
#endif
  if constexpr (greatest) return a > b ? a : b;
  return a < b ? a : b;
}

/// The two operand orders differ only for NaN and for zeros. The union of their bits is then NaN,
/// or -0, and for the greatest the sign is taken from their intersection.
template <bool greatest, class T, int W, class V>
SF_INLINE V extreme_part(V a, V b) {
#if SF_AVX512
  // GCC would move scalars to general registers and back: a third of the time of a maximum by key.
  if constexpr (is_float<T> && W == 1) {
    T x = first_if_beyond<greatest, T>(a, b);
    asm("vpternlogq %3, %x2, %x1, %x0"
        : "+v"(x)
        : "v"(first_if_beyond<greatest, T>(b, a)), "v"(T(-0.0)), "n"(greatest ? 0xd4 : 0xfc));
    return x;
  }
#elif SF_AVX2
  if constexpr (is_float<T> && W == 1) {
    T x = first_if_beyond<greatest, T>(a, b);
    const T y = first_if_beyond<greatest, T>(b, a);
    T sign;
    asm("vxorps %x2, %x1, %x0; vandps %x3, %x0, %x0" : "=&x"(sign) : "x"(x), "x"(y), "x"(T(-0.0)));
    asm("vorps %x1, %x0, %x0" : "+x"(x) : "x"(y));
    if constexpr (greatest) asm("vxorps %x1, %x0, %x0" : "+x"(x) : "x"(sign));
    return x;
  }
#endif
  if constexpr (is_float<T>) {
    using Bits = typename Value<T, W>::Bits;
    const Bits x = bits_as<Bits>(first_if_beyond<greatest, T>(a, b));
    const Bits y = bits_as<Bits>(first_if_beyond<greatest, T>(b, a));
#if SF_AVX512
    if constexpr (greatest && W > 1) {  // the line below, which GCC makes two instructions of
      using I = Vector<i64>;
      return V(
          __builtin_ia32_pternlogq512_mask(I(x), I(y), I(filled<Bits>(sign_bit<T>)), 0xd4, -1));
    }
#endif
    return bits_as<V>(greatest ? (x & y) | ((x ^ y) & ~sign_bit<T>) : x | y);
  } else {
    return first_if_beyond<greatest, T>(a, b);
  }
}

#define SF_EXTREME(name, greatest, of_masks)                                     \
  template <class T, int W>                                                      \
  SF_INLINE Value<T, W> name(Value<T, W> a, Value<T, W> b) {                     \
    if constexpr (is_same<T, bool>) {                                            \
      return of_masks(a, b);                                                     \
    } else {                                                                     \
      SF_RETURN_PARTS(T, W, extreme_part<greatest, T, W>(a.part[p], b.part[p])); \
    }                                                                            \
  }
SF_EXTREME(minimum, false, bit_and)
SF_EXTREME(maximum, true, bit_or)

template <class T, int W>
SF_INLINE Value<T, W> abs(Value<T, W> a) {
  if constexpr (is_float<T>) {
    using Bits = typename Value<T, W>::Bits;
    SF_RETURN_PARTS(T, W, bits_as<Part<T, W>>(bits_as<Bits>(a.part[p]) & ~sign_bit<T>));
  } else if constexpr (is_signed<T>) {
    return maximum(a, negate(a));
  } else {
    return a;
  }
}

/// Plain conditionals, unlike `select`, fold away when the divisor is a constant.
template <bool wants_remainder, class T, int W, class V>
SF_INLINE V divide_part(V a, V b) {
  const V zero{};
  const V one = zero + 1;
  V divisor = b == zero ? one : b;
  if constexpr (is_signed<T>) divisor = b == -one ? one : divisor;
  if constexpr (wants_remainder) return a % divisor;
  V quotient = b == zero ? zero : a / divisor;
  if constexpr (is_signed<T>) quotient = b == -one ? wrapped<T, W>(-Operand<T, W>(a)) : quotient;
  return quotient;
}

template <class T, int W>
SF_INLINE Value<T, W> divide(Value<T, W> a, Value<T, W> b) {
  if constexpr (is_float<T>) {
    SF_RETURN_PARTS(T, W, a.part[p] / b.part[p]);
  } else {
    SF_RETURN_PARTS(T, W, divide_part<false, T, W>(a.part[p], b.part[p]));
  }
}

/// Applies a function of scalars to the lanes of a register, or to scalars.
template <class F, class V, class... Others>
SF_INLINE V lane_by_lane(F f, V first, Others... others) {
  if constexpr (sizeof(V) != vector_bytes) {
    return f(first, others...);
  } else {
    V result;
    for (unsigned i = 0; i < sizeof(V) / sizeof(first[0]); ++i) {
      result[i] = f(first[i], others[i]...);
    }
    return result;
  }
}

/// The C function of that name for f32 or f64, as a function object.
#define SF_C_FUNCTION(name)                    \
  [](auto... x) {                              \
    if constexpr ((... && (sizeof(x) == 4))) { \
      return __builtin_##name##f(x...);        \
    } else {                                   \
      return __builtin_##name(x...);           \
    }                                          \
  }

template <class T, int W>
SF_INLINE Value<T, W> remainder(Value<T, W> a, Value<T, W> b) {
  if constexpr (is_float<T>) {
    SF_RETURN_PARTS(T, W, lane_by_lane(SF_C_FUNCTION(fmod), a.part[p], b.part[p]));
  } else {
    SF_RETURN_PARTS(T, W, divide_part<true, T, W>(a.part[p], b.part[p]));
  }
}

template <class T, int W>
SF_INLINE Value<T, W> shift_left(Value<T, W> a, Value<T, W> count) {
  using Bits = typename Value<T, W>::Bits;
  constexpr int mask = 8 * sizeof(T) - 1;
  SF_RETURN_PARTS(T, W, wrapped<T, W>(Bits(a.part[p]) << (Bits(count.part[p]) & mask)));
}

template <class T, int W>
SF_INLINE Value<T, W> shift_right(Value<T, W> a, Value<T, W> count) {
  constexpr int mask = 8 * sizeof(T) - 1;
  SF_RETURN_PARTS(T, W, a.part[p] >> (count.part[p] & mask));
}

/// Adds neighbouring fields of 1, 2 and 4 bits, then all the bytes.
template <class T, int W, class V>
SF_INLINE V popcount_part(V value) {
  using U = Unsigned<sizeof(Lane<T>)>;
  constexpr U ones = ~U(0);
  auto bits = wrapped<Unsigned<sizeof(T)>, W>(value);
#if SF_AVX512 && __AVX512VPOPCNTDQ__ && !__clang__
  if constexpr (W > 1 && sizeof(U) == 4)
    return V(__builtin_ia32_vpopcountd_v16si(Vector<i32>(bits)));
#endif
  bits -= bits >> 1 & ones / 3;
  bits = (bits & ones / 5) + (bits >> 2 & ones / 5);
  bits = (bits + (bits >> 4)) & ones / 17;
  return V(bits * (ones / 255) >> (8 * sizeof(U) - 8));
}

template <class T, int W>
SF_INLINE Value<T, W> popcount(Value<T, W> a) {
  SF_RETURN_PARTS(T, W, popcount_part<T, W>(a.part[p]));
}

template <class V>
SF_INLINE V fma_part(V a, V b, V c) {
#if SF_AVX512 && !__clang__
  constexpr int current_rounding = 4;
  if constexpr (is_same<V, Vector<f32>>) {
    return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, current_rounding);
  } else if constexpr (is_same<V, Vector<f64>>) {
    return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, current_rounding);
  } else
#elif SF_AVX2 && __FMA__ && !__clang__
  if constexpr (is_same<V, Vector<f32>>) {
    return __builtin_ia32_vfmaddps256(a, b, c);
  } else if constexpr (is_same<V, Vector<f64>>) {
    return __builtin_ia32_vfmaddpd256(a, b, c);
  } else
#endif
    return lane_by_lane(SF_C_FUNCTION(fma), a, b, c);
}

template <class T, int W>
SF_INLINE Value<T, W> fma(Value<T, W> a, Value<T, W> b, Value<T, W> c) {
  SF_RETURN_PARTS(T, W, fma_part(a.part[p], b.part[p], c.part[p]));
}

#if SF_AVX512 || SF_AVX2
#define SF_INSTRUCTION(mnemonic, operands)                    \
  if constexpr (is_same<V, Vector<f32>>) {                    \
    asm(mnemonic "ps " operands "%1, %0" : "=v"(x) : "v"(x)); \
    return x;                                                 \
  } else if constexpr (is_same<V, Vector<f64>>) {             \
    asm(mnemonic "pd " operands "%1, %0" : "=v"(x) : "v"(x)); \
    return x;                                                 \
  } else
#else
#define SF_INSTRUCTION(mnemonic, operands)
#endif
#if SF_AVX512
#define SF_ROUND "vrndscale"
#else
#define SF_ROUND "vround"
#endif

/// A function that AVX has as one instruction, and C under the name `function`.
#define SF_FLOAT_UNARY(name, function, mnemonic, operands)                              \
  template <class V>                                                                    \
  SF_INLINE V name##_part(V x) {                                                        \
    SF_INSTRUCTION(mnemonic, operands) return lane_by_lane(SF_C_FUNCTION(function), x); \
  }                                                                                     \
  template <class T, int W>                                                             \
  SF_INLINE Value<T, W> name(Value<T, W> a) {                                           \
    SF_RETURN_PARTS(T, W, name##_part(a.part[p]));                                      \
  }
SF_FLOAT_UNARY(sqrt, sqrt, "vsqrt", "")
SF_FLOAT_UNARY(round, rint, SF_ROUND, "$8, ")
SF_FLOAT_UNARY(floor, floor, SF_ROUND, "$9, ")
SF_FLOAT_UNARY(ceil, ceil, SF_ROUND, "$10, ")
SF_FLOAT_UNARY(trunc, trunc, SF_ROUND, "$11, ")

}  // namespace sf
