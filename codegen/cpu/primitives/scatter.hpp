// Stores to addresses that a map computes.
#pragma once

#include "codegen/cpu/primitives/arithmetic.hpp"
#include "codegen/cpu/primitives/memory.hpp"
#include "codegen/cpu/tuning.hpp"

namespace sf {

/// In each lane, how many lower lanes are chosen.
SF_INLINE Value<i32, lanes> count_before(Mask<lanes> chosen) {
  auto lower = subtract(shift_left(uniform<lanes>(1), lane_numbers<lanes>()), uniform<lanes>(1));
  return popcount(bit_and(uniform<lanes>(i32(lane_bits(chosen))), lower));
}

#if SF_AVX512
/// The numbers of the chosen lanes, in the first lanes.
SF_INLINE Value<i32, lanes> chosen_lanes(Mask<lanes> chosen) {
  auto numbers = lane_numbers<lanes>().part[0];
  return {{__builtin_ia32_compresssi512_mask(numbers, numbers, chosen.part[0])}};
}
#elif SF_AVX2
/// For each mask, the numbers of its lanes in four bits each.
template <class Word>
struct LaneLists {
  constexpr LaneLists() {
    for (int bits = 1; bits < 1 << lanes; ++bits)
      of[bits] = of[bits & bits - 1] << 4 | __builtin_ctz(bits);
  }
  Word of[1 << lanes] = {};
};

template <class Word = u32>
SF_INLINE Value<i32, lanes> chosen_lanes(Mask<lanes> chosen) {
  static constexpr LaneLists<Word> lists;
  return {
      {filled<Vector<i32>>(i32(lists.of[lane_bits(chosen)])) >> lane_numbers<lanes>().part[0] * 4 &
       lanes - 1}};
}
#endif

#if SF_AVX512 || SF_AVX2
/// Moves the chosen lanes of an integer to the front.
template <class T>
SF_INLINE Value<T, lanes> packed(Value<T, lanes> value, Mask<lanes> chosen) {
#if SF_AVX512
  if constexpr (sizeof(T) < 8) {
    auto words = Vector<i32>(value.part[0]);
    return {{Vector<Lane<T>>(__builtin_ia32_compresssi512_mask(words, words, chosen.part[0]))}};
  }
#endif
  return permute(value, chosen_lanes(chosen));
}
#endif

/// `likely` is what the guard probably is. A filter's indices are a count plus its `count_before`,
/// which then cancels, so that the address waits for nothing in this register.
template <class T, int scale, class Index, int W>
SF_INLINE void store_at(u64 base, Value<i64, 1> offset, Value<Index, W> index, Mask<W> guard,
                        Value<T, W> value, [[maybe_unused]] Mask<W> likely = {}) {
  base += offset.part[0];
  const u32 wanted = lane_bits(guard);
  if (wanted == 0) return;
#if SF_AVX512 || SF_AVX2
  // Consecutive indices take one store.
  if constexpr (W == lanes && scale == sizeof(T)) {
    const int count = __builtin_popcount(wanted);
    const auto differ = [](Value<Index, W> starts, Mask<W> used) SF_LAMBDA {
      return any(bit_and(used, not_equal(starts, uniform<W>(Index(starts.part[0][0])))));
    };
    auto starts = subtract(index, cast<Index>(count_before(likely)));
    Index first = starts.part[0][0];
    bool is_dense = true;
    if (SF_RARELY(wanted != lane_bits(likely) || differ(starts, likely))) {
      starts = subtract(packed(index, guard), cast<Index>(lane_numbers<W>()));
      first = starts.part[0][0];
      is_dense = !differ(starts, first_lanes<W>(count));
    }
    if (is_dense) {
      const u64 address = base + u64(first) * scale;
      prefetch(address + tuning::scatter_prefetch_bytes);
      return store_adjacent(address, packed(to_bits(value), guard), count, {});
    }
  }
#endif
  // Copies, so that the way above keeps its operands in registers.
  const Value<Index, W> indices[] = {index};
  const Value<T, W> values[] = {value};
  SF_ROLLED for (u32 left = wanted; left != 0; left &= left - 1) {
    const int i = __builtin_ctz(left);
    write(base + u64(lane(indices[0], i)) * scale, lane(values[0], i));
  }
}

}  // namespace sf
