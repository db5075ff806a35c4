// Loads from addresses that a map computes.
#pragma once

#include "codegen/cpu/primitives/arithmetic.hpp"
#include "codegen/cpu/primitives/memory.hpp"
#include "codegen/cpu/tuning.hpp"

namespace sf {

#if SF_AVX512
/// Tells the compiler that an instruction may read far past an address.
struct AnyBytes {
  u8 bytes[1 << 30];
};

/// One gather instruction, without which SpMV takes 27 to 45% longer on a Zen 5. Its result is as
/// wide as its lanes need.
template <class T, int scale, class Indices, class M>
SF_INLINE auto gather_register(u64 base, Indices index, M mask) {
  Vector<T, sizeof(index) / sizeof(index[0])> result{};
#define SF_GATHER(mnemonic)             \
  asm(mnemonic " (%2,%3,%c4), %0%{%1%}" \
      : "+&v"(result), "+Yk"(mask)      \
      : "r"(base), "v"(index), "n"(scale), "m"(*reinterpret_cast<const AnyBytes*>(base)))
  if constexpr (sizeof(index[0]) == 4) {
    SF_GATHER("vpgatherdd");
  } else if constexpr (sizeof(T) == 4) {
    SF_GATHER("vpgatherqd");
  } else {
    SF_GATHER("vpgatherqq");
  }
  return result;
}
#endif

/// Reads an unsigned T at `base + index * scale` where `guard` holds, and gives 0 elsewhere.
template <class T, int scale, class Index, int W>
SF_INLINE Value<T, W> gather(u64 base, Value<Index, W> index, Mask<W> guard) {
#if SF_AVX512
  if constexpr (W > 1 && sizeof(T) >= 4) {
    if constexpr (scale != 1 && scale != 2 && scale != 4 && scale != 8) {
      return gather<T, 1>(base, multiply(cast<i64>(index), uniform<W>(i64(scale))), guard);
    } else if constexpr (sizeof(T) == 8) {
      auto wide = cast<i64>(index);
      SF_RETURN_PARTS(T, W, gather_register<T, scale>(base, wide.part[p], half_of<p>(guard)));
    } else if constexpr (sizeof(Index) == 4) {
      SF_RETURN_PARTS(T, W, gather_register<T, scale>(base, index.part[p], guard.part[p]));
    } else {
      const auto join = [](auto low, auto high) SF_LAMBDA {
        Words both;
        asm("vinserti64x4 $1, %2, %g1, %0" : "=v"(both) : "v"(low), "v"(high));
        return both;
      };
      SF_RETURN_PARTS(
          T, W,
          join(gather_register<T, scale>(base, index.part[2 * p], half_of<2 * p>(guard)),
               gather_register<T, scale>(base, index.part[2 * p + 1], half_of<2 * p + 1>(guard))));
    }
  }
#endif
  const u32 wanted = lane_bits(guard);
  Lane<T> values[W];
  for (int i = 0; i < W; ++i) {
    values[i] = wanted >> i & 1 ? read<T>(base + u64(lane(index, i)) * scale) : 0;
  }
  return read<Value<T, W>>(u64(values));
}

#if SF_AVX512 || SF_AVX2
/// The same for adjacent values, in one masked load for each register.
template <class T>
SF_INLINE Value<T, lanes> load_masked(u64 address, Mask<lanes> guard) {
  const auto part = [&](int p, auto mask) SF_LAMBDA {
    const auto& bytes = *reinterpret_cast<const RegisterBytes*>(address + p * vector_bytes);
    typename Value<T, lanes>::Native values;
#if SF_AVX512
#define SF_LOAD(mnemonic) asm(mnemonic " %1, %0%{%2%}%{z%}" : "=v"(values) : "m"(bytes), "Yk"(mask))
    if constexpr (sizeof(T) == 1) SF_LOAD("vpmovzxbd");
    if constexpr (sizeof(T) == 2) SF_LOAD("vpmovzxwd");
    if constexpr (sizeof(T) == 4) SF_LOAD("vmovdqu32");
    if constexpr (sizeof(T) == 8) SF_LOAD("vmovdqu64");
#else
    asm("vpmaskmovd %1, %2, %0" : "=x"(values) : "m"(bytes), "x"(mask));
#endif
    return values;
  };
  if constexpr (sizeof(T) == 8) {
    SF_RETURN_PARTS(T, lanes, part(p, half_of<p>(guard)));
  } else {
    return {{part(0, guard.part[0])}};
  }
}
#endif

template <class T, int scale, bool streams = true, class Index, int W>
SF_INLINE Value<T, W> load_at(u64 base, Value<i64, 1> offset, Value<Index, W> index,
                              Mask<W> guard) {
  using Bits = Unsigned<sizeof(T)>;
  base += offset.part[0];
#if SF_AVX512 || SF_AVX2
  // Consecutive indices, as those of `append` or `xs[i - 1]` are, go 2 to 5 times as fast this way
  // on a Zen 5. AVX2 masks whole words only.
  if constexpr (W == lanes && scale == sizeof(T) && (sizeof(T) >= 4 || vector_bytes == 64)) {
    if (!any(guard)) return uniform<W>(T(0));
    const Index first = index.part[0][0];
    auto in_order = add(uniform<W>(first), cast<Index>(lane_numbers<W>()));
    if (!any(bit_and(guard, not_equal(index, in_order)))) {
      const u64 address = base + u64(first) * scale;
      SF_UNROLL for (int byte = 0; streams && byte < W * scale; byte += line_bytes)
          prefetch(address + tuning::prefetch_bytes + byte);
      return from_bits<T>(load_masked<Bits>(address, guard));
    }
    // Rising ones that stay near each other, as those within short rows do: a quarter of the best
    // pair of each.
    if constexpr (streams && sizeof(T) == 4 && sizeof(Index) == 4) {
      const u32 wanted = lane_bits(guard);
      auto low = permute(index, uniform<W>(__builtin_ctz(wanted)));
      auto places = cast<u32>(subtract(index, low));
      auto last = permute(places, uniform<W>(31 - __builtin_clz(wanted)));
      if (!any(bit_or(bit_and(guard, less(last, places)), less(uniform<W>(2U * W - 1), last)))) {
        const u64 address = base + u64(low.part[0][0]) * scale;
        auto numbers = cast<u32>(lane_numbers<W>());
        auto lower = load_masked<Bits>(address, less_equal(numbers, last));
        auto upper = load_masked<Bits>(address + vector_bytes,
                                       less_equal(add(numbers, uniform<W>(u32(W))), last));
        Value<Bits, W> picked = {{shuffle(lower.part[0], upper.part[0], places.part[0])}};
        return from_bits<T>(select(guard, picked, uniform<W>(0U)));
      }
    }
  }
#endif
  return from_bits<T>(gather<Bits, scale>(base, index, guard));
}

/// For an address that the data gives. What lies past it is not read next, so it is not prefetched.
template <class T, int scale, class Index, int W>
SF_INLINE Value<T, W> load_indirect(u64 base, Value<i64, 1> offset, Value<Index, W> index,
                                    Mask<W> guard) {
  return load_at<T, scale, false>(base, offset, index, guard);
}

/// Unlike `lane`, this does not go through memory.
template <class T, int W>
SF_INLINE Value<T, 1> first_lane(Value<T, W> value) {
  if constexpr (W == 1) {
    return value;
  } else if constexpr (is_same<T, bool>) {
    return scalar((lane_bits(value) & 1) != 0);
  } else {
    return scalar(T(value.part[0][0]));
  }
}

/// Reads these columns of the row at `base + offset`. They are adjacent, but for idle lanes.
template <class T, int W>
SF_INLINE Value<T, W> load_row(u64 base, Value<i64, 1> offset, const Value<i32, W>& columns,
                               Mask<1> guard) {
  if (SF_RARELY(!any(guard))) return uniform<W>(T(0));
  const i32 first = first_lane(columns).part[0];
  const u64 address = base + offset.part[0] + u64(first) * sizeof(T);
  if constexpr (W == 1) {
    return from_bits<T>(scalar(read<Unsigned<sizeof(T)>>(address)));
  } else {
    return from_bits<T>(
        load_adjacent<Unsigned<sizeof(T)>>(address, columns.part[0][W - 1] - first + 1));
  }
}

template <class T, int W>
SF_INLINE void prefetch_row(u64 base, Value<i64, 1> offset, const Value<i32, W>& columns, Mask<1>) {
  const u64 address = base + offset.part[0] + u64(first_lane(columns).part[0]) * sizeof(T);
  SF_UNROLL for (int byte = 0; byte < W * sizeof(T); byte += line_bytes) prefetch(address + byte);
  if (address % line_bytes != 0) prefetch(address + W * sizeof(T) - 1);
}

}  // namespace sf
