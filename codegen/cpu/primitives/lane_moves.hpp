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

/// A segmented scan: combines each lane with those before it, as far back as the bits of
/// `continuing` go. Bit i says that lane i belongs with lane i - 1.
template <class Phase, class Context, class State>
SF_INLINE State scan_lanes(const Context& context, State states, u32 continuing) {
  SF_UNROLL for (int distance = 1; distance < lanes; distance *= 2) {
    states =
        select(mask_of(continuing),
               Phase::template combine<lanes>(context, lanes_up(states, distance), states), states);
    continuing &= continuing << distance;
  }
  return states;
}

}  // namespace sf
