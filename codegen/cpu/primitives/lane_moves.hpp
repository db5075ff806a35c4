// Ways to move lanes that depend on the data.
#pragma once

#include "codegen/cpu/primitives/records.hpp"

namespace sf {

/// Each lane of a value or a record takes that of a lower one, or of the first.
template <class Values>
SF_INLINE Values lanes_up(const Values& values, int distance) {
  return permute(values, maximum(subtract(lane_numbers<lanes>(), uniform<lanes>(distance)),
                                 uniform<lanes>(0)));
}

/// Each lane's number, where those from `count` on repeat the last before them.
SF_INLINE Value<i32, lanes> real_lanes(int count) {
  return minimum(lane_numbers<lanes>(), uniform<lanes>(count - 1));
}

/// The lanes of a value or a record from `count` on repeat the last before them, as loaded ones do.
template <class Values, class Count>
SF_INLINE Values padded(const Values& values, Count count) {
  if constexpr (is_same<Count, int>) return permute(values, real_lanes(count));
  return values;
}

/// The reverse of `lane_bits`.
SF_INLINE Mask<lanes> mask_of(u32 bits) {
#if SF_AVX512
  return {{u16(bits)}};
#else
  return is_nonzero(
      bit_and(uniform<lanes>(i32(bits)), shift_left(uniform<lanes>(1), lane_numbers<lanes>())));
#endif
}

/// Moves the chosen lanes to a dense list, and returns their number. It may write a whole register.
SF_INLINE int compress(i32* list, Value<i32, lanes> value, Mask<lanes> chosen) {
#if SF_AVX512
  write(u64(list), __builtin_ia32_compresssi512_mask(value.part[0], value.part[0], chosen.part[0]));
  return __builtin_popcount(chosen.part[0]);
#else
  const u32 bits = lane_bits(chosen);
  int count = 0;
  SF_UNROLL for (int i = 0; i < lanes; ++i) {
    list[count] = lane(value, i);
    count += bits >> i & 1;
  }
  return count;
#endif
}

/// In each chosen lane, how many lower lanes are chosen.
SF_INLINE Value<i32, lanes> ranks(Mask<lanes> chosen) {
  auto numbers = lane_numbers<lanes>();
#if SF_AVX512
  return {{__builtin_ia32_expandsi512_mask(numbers.part[0], numbers.part[0], chosen.part[0])}};
#else
  auto lower = subtract(shift_left(uniform<lanes>(1), numbers), uniform<lanes>(1));
  return popcount(bit_and(uniform<lanes>(i32(lane_bits(chosen))), lower));
#endif
}

/// A segmented scan: joins each lane with every `width`-th before it, as far back as the bits of
/// `continuing` go. Bit i says that lane i belongs with lane i - `width`.
template <int width = 1, class Record, class Join>
SF_INLINE Record scan_lanes(Record values, u32 continuing, Join join) {
  SF_UNROLL for (int distance = width; distance < lanes; distance *= 2) {
    values = select(mask_of(continuing), join(lanes_up(values, distance), values), values);
    continuing &= continuing << distance;
  }
  return values;
}

}  // namespace sf
