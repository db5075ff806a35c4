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
#if SF_AVX512
  auto numbers = lane_numbers<lanes>().part[0];
  return {{__builtin_ia32_expandsi512_mask(numbers, numbers, chosen.part[0])}};
#else
  return count_before(chosen);
#endif
}

/// How far back from each lane the nearest of these bits is. The lowest must be set.
SF_INLINE Value<i32, lanes> reach_of(u32 starts) {
  auto numbers = lane_numbers<lanes>();
  auto so_far = bit_and(uniform<lanes>(i32(starts)),
                        subtract(shift_left(uniform<lanes>(2), numbers), uniform<lanes>(1)));
  auto exponents = shift_right(bit_cast<i32>(cast<f32>(so_far)), uniform<lanes>(23));
  return subtract(add(numbers, uniform<lanes>(127)), exponents);
}

/// In each pair of blocks of `size` lanes, the second joins the last `width` lanes of the first.
template <int size, int width>
struct ScanStep {
  static constexpr int at(int lane, int) {
    return lane / size % 2 == 0 ? lane : lane / size * size - width + lane % width;
  }
  /// How far back that is.
  struct Distances {
    static constexpr int at(int lane, int count) {
      return ScanStep::at(lane, count) == lane ? 1 << 30 : lane - ScanStep::at(lane, count);
    }
  };
};

/// A segmented scan: joins each lane with every `width`-th before it, up to `reach` lanes back. It
/// is Sklansky's network, whose first two steps stay within 16 bytes, where shuffles are faster.
template <int width = 1, int size = width, class Record, class Join>
SF_INLINE Record scan_lanes(const Record& values, Join join, Value<i32, lanes> reach) {
  if constexpr (size >= lanes) {
    return values;
  } else {
    using Step = ScanStep<size, width>;
    Value<i32, lanes> from = {{pattern_vector<Step, i32>(CountTo<lanes>::Type{})}};
    Value<i32, lanes> distances = {
        {pattern_vector<typename Step::Distances, i32>(CountTo<lanes>::Type{})}};
    return scan_lanes<width, 2 * size>(
        select(less_equal(distances, reach), join(permute(values, from), values), values), join,
        reach);
  }
}

}  // namespace sf
