// Combines the states of several threads or blocks, always in the order of their indices. So the
// distances of shuffles rise: the usual falling order reorders operands.
#pragma once

#include "codegen/cuda/kernels/fold.cuh"

namespace sf {

/// Folds each aligned group of `lanes` lanes, a power of two up to 32, into its first lane. The
/// whole warp calls it.
template <class Phase, class Problem>
SF_DEVICE StateOf<Phase> reduce_lanes(const Thread<Problem>& thread, StateOf<Phase> state,
                                      int lanes) {
  SF_NO_UNROLL for (int distance = 1; distance < lanes; distance *= 2) state =
      thread.template combine<Phase>(state, shuffle_down(state, distance));
  return state;
}

/// Folds each aligned *team* of threads, a power of two, into its first lane. Each `folded` lanes
/// have met already. A team of several warps has the result in the first lane of each, and uses a
/// record per warp of shared memory, which may be written again only after another barrier.
/// The whole block calls it.
template <class Phase, class Problem>
SF_DEVICE StateOf<Phase> reduce_team(const Thread<Problem>& thread, StateOf<Phase> state,
                                     int folded, int team) {
  using State = StateOf<Phase>;
  // One loop for lanes and warps, so that `combine` is compiled once.
  SF_NO_UNROLL for (int joined = folded, distance = folded; joined < team;
                    joined *= 2, distance *= 2) {
    if (joined == warp_size) {
      const u32 warps = u32(team) / warp_size;
      const u32 warp = u32(thread_index()) / warp_size;
      const u32 lane = u32(thread_index()) % warp_size;
      if (lane == 0) store_record(Shared{}, warp * record_bytes<State>, state);
      sync_block();
      state =
          load_record<State>(Shared{}, (warp & -warps | lane & (warps - 1)) * record_bytes<State>);
      distance = 1;
    }
    state = thread.template combine<Phase>(state, shuffle_down(state, distance));
  }
  return state;
}

/// Folds the partial results numbered `begin` to `end`, which lie `stride` bytes apart. The whole
/// card waits for this, so small states are read up to `max_batch` at a time.
template <class Phase, int max_batch = 4, class Problem>
SF_DEVICE StateOf<Phase> fold_partials(const Thread<Problem>& thread, u64 address, i64 stride,
                                       int begin, int end) {
  using State = StateOf<Phase>;
  constexpr int batch = max_batch == 1              ? 1
                        : record_bytes<State> <= 8  ? 4
                        : record_bytes<State> <= 16 ? 2
                                                    : 1;
  State state = thread.template identity<Phase>();
  SF_NO_UNROLL for (int first = begin; first < end; first += batch) {
    const State own = load_record<State>(Coherent{}, address + first * stride);
    if constexpr (batch == 1) {
      state = thread.template combine<Phase>(state, own);
    } else {
      State partials[batch] = {own};
      SF_UNROLL for (int i = 1; i < batch; ++i) {
        partials[i] =
            load_record<State>(Coherent{}, address + minimum(first + i, end - 1) * stride);
      }
      SF_UNROLL for (int i = 0; i < batch; ++i) {
        assign_if(i == 0 || first + i < end, state,
                  thread.template combine<Phase>(state, partials[i]));
      }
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
