// `Value<T, paired>`: two registers' worth of lanes, for maps only.
//
// A costly map is mostly one long chain of dependent operations, and the processor cannot look past
// its end to the next. Run on pairs, each operation stands beside its twin, and the two overlap.
#pragma once

#include "codegen/cpu/kernels/prelude.hpp"

namespace sf {

inline constexpr int paired = 2 * lanes;

template <class T>
struct Value<T, paired> {
  Value<T, lanes> low, high;
};
template <>
struct Value<bool, paired> {
  Mask<lanes> low, high;
};

template <class T>
using Pair = Value<T, paired>;

template <class T>
SF_INLINE Pair<T> pair_of(Value<T, lanes> low, Value<T, lanes> high) {
  return {low, high};
}

template <template <int> class Record>
SF_INLINE Record<paired> pair_of(const Record<lanes>& low, const Record<lanes>& high) {
  Record<paired> result;
  Record<lanes>::each(
      [](auto& to, const auto& a, const auto& b) SF_LAMBDA {
        to = {a, b};
      },
      result, low, high);
  return result;
}

template <template <int> class Record>
SF_INLINE void split(const Record<paired>& record, Record<lanes>& low, Record<lanes>& high) {
  Record<lanes>::each(
      [](const auto& from, auto& a, auto& b) SF_LAMBDA {
        a = from.low;
        b = from.high;
      },
      record, low, high);
}

template <int W, class T>
requires(W == paired) SF_INLINE Value<T, W> splat(Value<T, 1> value) {
  return {splat<lanes>(value), splat<lanes>(value)};
}

SF_INLINE bool any(Pair<bool> mask) { return any(bit_or(mask.low, mask.high)); }

template <class T>
SF_INLINE Pair<T> select(Pair<bool> mask, Pair<T> then, Pair<T> otherwise) {
  return {select(mask.low, then.low, otherwise.low), select(mask.high, then.high, otherwise.high)};
}

template <class T>
SF_INLINE Pair<T> fma(Pair<T> a, Pair<T> b, Pair<T> c) {
  return {fma(a.low, b.low, c.low), fma(a.high, b.high, c.high)};
}

template <class T, int scale, class Index>
SF_INLINE Pair<T> load_at(u64 base, Value<i64, 1> offset, Pair<Index> index, Pair<bool> guard) {
  return {load_at<T, scale>(base, offset, index.low, guard.low),
          load_at<T, scale>(base, offset, index.high, guard.high)};
}

// clang-format off
#define SF_PAIRED_CAST(name) \
  template <class To, class T> \
  SF_INLINE Pair<To> name(Pair<T> a) { return {name<To>(a.low), name<To>(a.high)}; }
#define SF_PAIRED_OF(name, T) \
  SF_INLINE auto name(Pair<T> a) { return pair_of(name(a.low), name(a.high)); }
#define SF_PAIRED_1(name) template <class T> SF_PAIRED_OF(name, T)
#define SF_PAIRED_2(name) \
  template <class T> \
  SF_INLINE auto name(Pair<T> a, Pair<T> b) { \
    return pair_of(name(a.low, b.low), name(a.high, b.high)); \
  }

SF_PAIRED_CAST(cast) SF_PAIRED_CAST(bit_cast)
SF_PAIRED_OF(f16_to_f32, u16) SF_PAIRED_OF(f32_to_f16, f32)
SF_PAIRED_OF(bf16_to_f32, u16) SF_PAIRED_OF(f32_to_bf16, f32)
SF_PAIRED_1(negate) SF_PAIRED_1(abs) SF_PAIRED_1(bit_not) SF_PAIRED_1(popcount)
SF_PAIRED_1(floor) SF_PAIRED_1(ceil) SF_PAIRED_1(trunc) SF_PAIRED_1(round) SF_PAIRED_1(sqrt)
SF_PAIRED_1(exp) SF_PAIRED_1(exp2) SF_PAIRED_1(expm1)
SF_PAIRED_1(log) SF_PAIRED_1(log2) SF_PAIRED_1(log1p)
SF_PAIRED_1(sin) SF_PAIRED_1(cos) SF_PAIRED_1(tanh) SF_PAIRED_1(erf)
SF_PAIRED_2(add) SF_PAIRED_2(subtract) SF_PAIRED_2(multiply) SF_PAIRED_2(divide)
SF_PAIRED_2(remainder) SF_PAIRED_2(minimum) SF_PAIRED_2(maximum) SF_PAIRED_2(pow) SF_PAIRED_2(atan2)
SF_PAIRED_2(bit_and) SF_PAIRED_2(bit_or) SF_PAIRED_2(bit_xor)
SF_PAIRED_2(shift_left) SF_PAIRED_2(shift_right)
SF_PAIRED_2(equal) SF_PAIRED_2(not_equal) SF_PAIRED_2(less) SF_PAIRED_2(less_equal)
// clang-format on

}  // namespace sf
