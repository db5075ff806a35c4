// Combines the states of several threads or blocks, always in the order of their indices.
#pragma once

#include "codegen/cuda/kernels/fold.cuh"

namespace sf {

/// Folds each aligned group of `lanes` lanes, a power of two up to 32, into its first lane. The
/// whole warp calls it. Distances rise, since the usual falling order reorders operands.
template <class Phase, class Problem>
SF_DEVICE StateOf<Phase> reduce_lanes(const Thread<Problem>& thread, StateOf<Phase> state,
                                      int lanes) {
  SF_NO_UNROLL for (int distance = 1; distance < lanes; distance *= 2) {
    const auto right =
        shuffle_record(state, [&](u32 word) { return shuffle_down(word, distance); });
    state = thread.template combine<Phase>(state, right);
  }
  return state;
}

/// Gives each aligned group of `lanes` lanes the record of its first.
template <class Record>
SF_DEVICE Record broadcast_lanes(const Record& record, int lanes) {
  return shuffle_record(record, [&](u32 word) { return shuffle(word, 0, lanes); });
}

/// Folds the first lanes' states over each aligned group of `warps` warps, a power of two, into the
/// first lane of all of them. The whole block calls it. It uses one record per warp of shared
/// memory at `shared`, which may be written again only after another barrier.
template <class Phase, class Problem>
SF_DEVICE StateOf<Phase> reduce_warps(const Thread<Problem>& thread, const StateOf<Phase>& state,
                                      int warps, u32 shared) {
  using State = StateOf<Phase>;
  const int warp = thread_index() / warp_size;
  const int lane = thread_index() % warp_size;
  if (lane == 0) store_record(Shared{}, shared + warp * record_bytes<State>, state);
  sync_block();
  const int source = (warp & -warps) + (lane & (warps - 1));
  return reduce_lanes<Phase>(
      thread, load_record<State>(Shared{}, shared + source * record_bytes<State>), warps);
}

/// Folds the partial results numbered `begin` to `end`, which lie `stride` bytes apart.
template <class Phase, class Problem>
SF_DEVICE StateOf<Phase> fold_partials(const Thread<Problem>& thread, u64 address, i64 stride,
                                       int begin, int end) {
  using State = StateOf<Phase>;
  // The whole card waits for this, so small states are read several at a time.
  constexpr int batch = sizeof(State) <= 8 ? 4 : sizeof(State) <= 16 ? 2 : 1;
  State state = thread.template identity<Phase>();
  SF_NO_UNROLL for (int first = begin; first < end; first += batch) {
    State partials[batch];
    SF_UNROLL for (int i = 0; i < batch; ++i) {
      partials[i] = load_record<State>(Coherent{}, address + minimum(first + i, end - 1) * stride);
    }
    SF_UNROLL for (int i = 0; i < batch; ++i) {
      assign_if(i == 0 || first + i < end, state,
                thread.template combine<Phase>(state, partials[i]));
    }
  }
  return state;
}

/// Whether this block is the last of `blocks` to arrive at the u32 `counter`, which it leaves zero.
/// If so, `Coherent` reads see what the others wrote before they arrived. The whole block calls it.
SF_DEVICE bool arrives_last(u64 counter, u32 blocks) {
  sync_block();
  bool is_last = false;
  if (thread_index() == 0) {
    fence();  // cumulative: it also publishes what the barrier made this thread see
    is_last = atomic<Atomic::increment>(counter, blocks - 1) == blocks - 1;
    if (is_last) fence();
  }
  return sync_block_any(is_last);
}

}  // namespace sf
