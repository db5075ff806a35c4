// Reductions and scans across the lanes of a warp, of any value by any associative operator. They
// keep operands in the order of the lanes, so the distances of shuffles rise. The whole warp calls
// each function.
#pragma once

#include "codegen/cuda/primitives/records.cuh"

namespace sf {

template <class T>
SF_DEVICE T clamp(T value, T low, T high) {
  return minimum(maximum(value, low), high);
}

/// Calls `f(i)` for i from 0 to `count`, unrolled.
template <int count, class F>
SF_DEVICE void unrolled(F f) {
  SF_UNROLL for (int i = 0; i < count; ++i) f(i);
}

SF_DEVICE u32 lanes_before() { return (1u << lane_index()) - 1; }
/// The nearest lane of `lanes` at or before this one, or else lane 0.
SF_DEVICE int nearest_lane(u32 lanes) {
  return highest_set_bit((lanes | 1) & (2 * lanes_before() + 1));
}

/// The lanes whose keys equal this lane's in their lowest `bits` bits. Unlike that of the `match`
/// instruction, its time does not grow with the number of distinct keys.
template <int bits>
SF_DEVICE u32 lanes_with_key(u32 key) {
  u32 lanes = all_lanes;
  SF_UNROLL for (int bit = 0; bit < bits; ++bit) {
    const bool is_set = (key >> bit & 1) != 0;
    lanes &= ballot(is_set) ^ (is_set ? 0 : all_lanes);
  }
  return lanes;
}

/// Reduces each aligned group of `lanes` lanes, a power of two, into its first.
template <class T, class Op>
SF_DEVICE T warp_reduce(T value, Op op, int lanes = warp_size) {
  SF_NO_UNROLL for (int distance = 1; distance < lanes; distance *= 2) {
    value = op(value, shuffle_down(value, distance));
  }
  return value;
}

/// An inclusive scan, which starts again at each lane of `head_flags`. It is the segmented scan of
/// Sengupta, Harris, Zhang and Owens, "Scan Primitives for GPU Computing" (Graphics Hardware 2007).
template <bool unrolls = false, class T, class Op>
SF_DEVICE T warp_scan(T value, Op op, u32 head_flags = 0) {
  const int reach = lane_index() - nearest_lane(head_flags);
  // A loop compiles `op` once, and ends with the longest segment.
  SF_UNROLL_BY(unrolls ? warp_size : 1)
  for (int distance = 1; unrolls ? distance < warp_size : ballot(reach >= distance) != 0;
       distance *= 2) {
    const T left = shuffle_up(value, distance);
    if (reach >= distance) value = op(left, value);
  }
  return value;
}

}  // namespace sf
