// Running sums of integers over a warp and over a block.
#pragma once

#include "codegen/cuda/kernels/scalar.cuh"

namespace sf {

SF_DEVICE int lane_index() { return thread_index() % warp_size; }
SF_DEVICE int warp_index() { return thread_index() / warp_size; }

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
