// Moves the chosen lanes of a register to a dense list, and finds them there again.
#pragma once

#include "codegen/cpu/kernels/prelude.hpp"

namespace sf {

/// Returns how many were chosen. It may write a whole register.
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
  const auto numbers = lane_numbers<lanes>();
#if SF_AVX512
  return {{__builtin_ia32_expandsi512_mask(numbers.part[0], numbers.part[0], chosen.part[0])}};
#else
  const auto lower = subtract(shift_left(uniform<lanes>(1), numbers), uniform<lanes>(1));
  return popcount(bit_and(uniform<lanes>(i32(lane_bits(chosen))), lower));
#endif
}

}  // namespace sf
