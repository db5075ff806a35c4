// Large-segment: several blocks fold one segment, and the last to arrive finishes it.
//
// Config: that of walk.cuh, and `atomic`, which picks how the blocks' results meet. There is one
// phase; a segment of several goes to a single block of small_segment.cuh.
#pragma once

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/kernels/exact.cuh"
#include "codegen/cuda/kernels/walk.cuh"

namespace sf {

/// Calls `f(Cell{}, address, member)` for each member of a state, whose cells start at `address`.
template <class Phase, class F>
SF_DEVICE void for_each_cell(StateOf<Phase>& state, u64 address, F f) {
  Phase::operators(
      [&]<class Op, class T>(Op, T& member) {
        f(Cell<Op::value, T>{}, address, member);
        address += sizeof(u64);
      },
      state);
}

template <class Problem, class Config>
SF_DEVICE void large_segment(const u64* words) {
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  constexpr int warps = Config::threads / warp_size;
  constexpr i64 partial_bytes = record_bytes<State>;

  Thread<Problem> thread(words);
  const auto arguments = thread.template arguments<LargeSegmentArguments<i64>>();
  const int parts = int(arguments.parts);
  const int segment = u32(block_index()) / parts;
  const int part = block_index() - segment * parts;
  const i64 warp = i64(part) * warps + thread_index() / warp_size;
  const i64 first = minimum(warp * arguments.warp_length, arguments.length);
  const i64 count = minimum(arguments.warp_length, arguments.length - first);
  const bool leads = thread_index() == 0;

  Walk<Problem, Config> walk(thread, segment, warp_size);
  State state = walk.template fold<Phase>(first, count);
  constexpr int folded = Config::ordered ? warp_size : 1;

  const u64 counter = arguments.counters + segment * arguments.counter_bytes;
  if constexpr (Config::atomic) {
    state = reduce_team<Phase>(thread, state, folded, Config::threads);
    const u64 cells = counter + sizeof(u64);
    if (leads) {
      for_each_cell<Phase>(state, cells,
                           [](auto cell, u64 at, auto& member) { cell.apply(at, member); });
    }
    if (!arrives_last(counter, parts) || !leads) return;
    for_each_cell<Phase>(state, cells,
                         [](auto cell, u64 at, auto& member) { member = cell.take(at); });
  } else {
    // The last block goes round again, with the partial results of all.
    SF_NO_UNROLL for (bool has_partials = false;; has_partials = true) {
      state = reduce_team<Phase>(thread, state, has_partials ? 1 : folded, Config::threads);
      if (has_partials || parts == 1) break;
      const u64 partials = arguments.partials + segment * parts * partial_bytes;
      if (leads) store_record(Global{}, partials + part * partial_bytes, state);
      if (!arrives_last(counter, parts)) return;
      const int each = (parts + Config::threads - 1) / Config::threads;
      const int own = thread_index() * each;
      state = fold_partials<Phase, Config::unroll>(thread, partials, partial_bytes, own,
                                                   minimum(own + each, parts));
    }
  }
  if (leads) walk.template finish<Phase>(state, true);
}

}  // namespace sf
