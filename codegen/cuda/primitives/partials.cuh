// Hands partial results to whichever block or warp arrives last, so that none waits for another.
#pragma once

#include "codegen/cuda/primitives/thread.cuh"
// After thread.cuh, which may outline all functions.
#include "codegen/cuda/primitives/block.cuh"

namespace sf {

/// Whether this is the last of `count` threads to arrive at the u32 `counter`, which it leaves
/// zero. If so, `Coherent` reads see what the others wrote, or saw by a barrier, before they
/// arrived.
SF_DEVICE bool arrives_last(u64 counter, u32 count) {
  fence();
  const bool is_last = atomic<Atomic::increment>(counter, count - 1) == count - 1;
  if (is_last) fence();
  return is_last;
}

SF_DEVICE bool block_arrives_last(u64 counter, u32 blocks) {
  sync_block();
  return sync_block_any(thread_index() == 0 && arrives_last(counter, blocks));
}

SF_DEVICE bool warp_arrives_last(u64 counter, u32 warps) {
  sync_warp();
  const bool is_last = lane_index() == 0 && arrives_last(counter, warps);
  sync_warp();
  return ballot(is_last) != 0;
}

/// Of `count` partial results that lie `stride` bytes apart, folds the `rank`-th range of `each`.
/// The whole card waits for this, so small states are read several at a time.
template <class Phase, bool may_unroll = true, class Problem>
SF_DEVICE StateOf<Phase> fold_partials(const Thread<Problem>& thread, u64 address, i64 stride,
                                       int count, int rank, int each) {
  using State = StateOf<Phase>;
  constexpr int fitting = tuning::partial_bytes_in_flight / record_bytes<State>;
  constexpr int unroll = !may_unroll || fitting < 2 ? 1 : fitting < 4 ? 2 : 4;
  const int end = minimum((rank + 1) * each, count);
  State state = thread.template identity<Phase>();
  SF_NO_UNROLL for (int first = rank * each; first < end; first += unroll) {
    State partials[unroll];
    SF_UNROLL for (int i = 0; i < unroll; ++i) {
      partials[i] = load_record<State>(Coherent{}, address + minimum(first + i, end - 1) * stride);
    }
    state = thread.template combine<Phase>(state, partials[0]);
    SF_UNROLL for (int i = 1; i < unroll; ++i) {
      assign_if(first + i < end, state, thread.template combine<Phase>(state, partials[i]));
    }
  }
  return state;
}

}  // namespace sf
