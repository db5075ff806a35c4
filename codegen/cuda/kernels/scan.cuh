// Counting over a warp and over a block: running sums, and lanes with equal keys.
#pragma once

#include "codegen/cuda/kernels/scalar.cuh"

namespace sf {

SF_DEVICE int lane_index() { return int(u32(thread_index()) % warp_size); }
SF_DEVICE int warp_index() { return int(u32(thread_index()) / warp_size); }

SF_DEVICE u32 lanes_before() { return (1u << lane_index()) - 1; }
/// -1 for zero.
SF_DEVICE int highest_set_bit(u32 bits) { return 31 - leading_zeros(bits); }

/// The lanes whose keys equal this lane's in their lowest `bits` bits. The whole warp calls it.
/// Unlike that of the `match` instruction, its time does not grow with the number of distinct keys.
template <int bits>
SF_DEVICE u32 lanes_with_key(u32 key) {
  u32 lanes = all_lanes;
  SF_UNROLL for (int bit = 0; bit < bits; ++bit) {
    const bool is_set = (key >> bit & 1) != 0;
    lanes &= ballot(is_set) ^ (is_set ? 0 : all_lanes);
  }
  return lanes;
}

/// The sum up to and including this lane. The whole warp calls it.
template <class T>
SF_DEVICE T sum_through_lane(T value) {
  SF_UNROLL for (int distance = 1; distance < warp_size; distance *= 2) {
    const T left = shuffle_up(value, distance);
    if (lane_index() >= distance) value += left;
  }
  return value;
}

template <class T>
struct BlockSums {
  T before;  // this thread
  T total;
};

/// The whole block calls it. It uses one T per warp at `shared`, which is free again on return.
template <int threads, class T>
SF_DEVICE BlockSums<T> sum_over_block(T value, u32 shared) {
  const T through = sum_through_lane(value);
  if (lane_index() == warp_size - 1) store_shared(shared + warp_index() * sizeof(T), through);
  sync_block();
  BlockSums<T> sums{T(through - value), 0};
  SF_UNROLL for (int warp = 0; warp < threads / warp_size; ++warp) {
    const T sum = load_shared<T>(shared + warp * sizeof(T));
    if (warp < warp_index()) sums.before += sum;
    sums.total += sum;
  }
  sync_block();
  return sums;
}

}  // namespace sf
