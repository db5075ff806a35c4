// Stores to addresses that a map computes.
#pragma once

#include "codegen/cpu/primitives/arithmetic.hpp"
#include "codegen/cpu/primitives/memory.hpp"

namespace sf {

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

template <class T, int scale, class Index, int W>
SF_INLINE void store_at(u64 base, Value<i64, 1> offset, Value<Index, W> index, Mask<W> guard,
                        Value<T, W> value) {
  base += offset.part[0];
  const u32 wanted = lane_bits(guard);
  if (wanted == 0) return;
#if SF_AVX512 || SF_AVX2
  // Consecutive indices, as a filter's are, take one store.
  if constexpr (W == lanes && scale == sizeof(T)) {
    const int count = __builtin_popcount(wanted);
    auto order = chosen_lanes(guard);
    auto starts = subtract(permute(index, order), cast<Index>(lane_numbers<W>()));
    const Index first = starts.part[0][0];
    if (!SF_RARELY(any(bit_and(first_lanes<W>(count), not_equal(starts, uniform<W>(first))))))
      return store_adjacent(base + u64(first) * scale, permute(to_bits(value), order), count, {});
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
