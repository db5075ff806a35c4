// Reductions and scans across the threads of a block, in their order. The whole block calls each
// function, and each uses a record per warp of shared memory.
#pragma once

#include "codegen/cuda/primitives/warp.cuh"

namespace sf {

/// Reduces each aligned group of `threads`, a power of two, into the first lane of each of its
/// warps. Groups of `reduced` lanes have been reduced already. The shared memory may be written
/// again only after another barrier.
template <class T, class Op>
SF_DEVICE T block_reduce(T value, Op op, int reduced, int threads) {
  // One loop for lanes and warps, so that `op` is compiled once.
  SF_NO_UNROLL for (int distance = reduced; reduced < threads; reduced *= 2, distance *= 2) {
    if (reduced == warp_size) {
      const u32 warps = u32(threads) / warp_size;
      if (lane_index() == 0) store_record(Shared{}, warp_index() * record_bytes<T>, value);
      sync_block();
      const u32 warp = warp_index() & -warps | lane_index() & (warps - 1);
      value = load_record<T>(Shared{}, warp * record_bytes<T>);
      distance = 1;
    }
    value = op(value, shuffle_down(value, distance));
  }
  return value;
}

template <class T>
struct Scanned {
  T before;  // this thread
  T total;
};

/// An exclusive scan of one value per warp, that of its first lane, in aligned groups of `warps`, a
/// power of two. Its shared memory is free again on return.
template <class T, class Op>
SF_DEVICE Scanned<T> scan_warps(T value, Op op, const T& identity, int warps) {
  if (lane_index() == 0) store_record(Shared{}, warp_index() * record_bytes<T>, value);
  sync_block();
  const int own = lane_index() & (warps - 1);
  value = load_record<T>(Shared{}, (warp_index() & -warps | own) * record_bytes<T>);
  sync_block();
  value = warp_scan(value, op, ballot(own == 0));
  const int rank = warp_index() & (warps - 1);
  return {rank == 0 ? identity : shuffle(value, rank - 1), shuffle(value, warps - 1)};
}

/// An exclusive scan from `seed`. Its shared memory, at `shared`, is free again on return.
template <int threads, class T, class Op>
SF_DEVICE Scanned<T> block_scan(const T& value, Op op, const T& seed, u32 shared = 0) {
  const T through = warp_scan<!is_bulky<T>>(value, op);
  if (lane_index() == warp_size - 1)
    store_record(Shared{}, shared + warp_index() * record_bytes<T>, through);
  sync_block();
  Scanned<T> scanned{seed, seed};
  SF_UNROLL for (int warp = 0; warp < threads / warp_size; ++warp) {
    if (warp == warp_index()) scanned.before = scanned.total;
    scanned.total = op(scanned.total, load_record<T>(Shared{}, shared + warp * record_bytes<T>));
  }
  sync_block();
  const T left = shuffle_up(through, 1);
  if (lane_index() > 0) scanned.before = op(scanned.before, left);
  return scanned;
}

template <int threads, class T>
SF_DEVICE Scanned<T> sum_over_block(T value, u32 shared = 0) {
  return block_scan<threads>(
      value, [](T left, T right) { return left + right; }, T(0), shared);
}

}  // namespace sf
