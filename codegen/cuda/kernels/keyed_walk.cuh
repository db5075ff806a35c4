// How keyed kernels read their elements. Each *owner*, a warp or one thread, walks a part of one
// column in order. Neighbouring threads that are owners take neighbouring columns.
//
// Config: an owner has `lanes` lanes, each of which holds `count` elements in vectors of `vector`.
#pragma once

#include "codegen/cuda/kernels/batch.cuh"
#include "codegen/cuda/kernels/ragged_arguments.hpp"

namespace sf {

/// A keyed map may use values of its column, but never those of a bin.
template <class Problem>
SF_DEVICE auto enter_column(const Thread<Problem>& thread, i64 column) {
  typename Thread<Problem>::Segment segment{};
  if constexpr (PhaseOf<Problem, 0>::uses_segment) thread.enter(segment, 0, column);
  return segment;
}

template <class Problem>
SF_DEVICE void finish_bin(Thread<Problem>& thread, i64 bin, i64 column,
                          const StateOf<PhaseOf<Problem, 0>>& state) {
  using Phase = PhaseOf<Problem, 0>;
  typename Thread<Problem>::Segment segment{};
  thread.enter(segment, bin, column);
  thread.template finish<Phase>(segment, state);
  thread.template store_results<Phase>(segment, bin, column);
}

template <class Problem, class Config>
struct KeyedWalk {
  using Phase = PhaseOf<Problem, 0>;
  using Lanes = Batch<Problem, Config::count, Config::vector, Config::lanes * Config::vector>;

  /// What one lane has mapped in one step.
  struct Items {
    ItemOf<Phase> at[Config::count];
    i64 first;
    const Lanes& batch;

    SF_DEVICE i64 position(int i) const { return first + Lanes::offset(i); }
    SF_DEVICE bool is_real(int i) const { return batch.is_real(i); }
  };

  Thread<Problem>& thread;
  const KeyedWalkArguments<i64> arguments;
  /// Of the block: its columns, its parts of each, and its number among those with these columns.
  const int width = Config::lanes == 1 ? int(arguments.width) : 1;
  const int parts = Config::threads / Config::lanes / width;
  const u32 column_blocks = u32((arguments.columns + width - 1) / width);
  const i64 group = u32(block_index()) / column_blocks;
  const i64 first_column = i64(u32(block_index()) % column_blocks) * width;
  /// Of this thread, within the block.
  const int own_part = thread_index() / Config::lanes / width;
  const int own_column = thread_index() / Config::lanes % width;

  SF_DEVICE i64 column() const { return first_column + own_column; }

  /// Calls `f(items)` for each step, in all lanes of the owner.
  template <class F>
  SF_DEVICE void for_each_step(F f) {
    constexpr int step = Config::lanes * Config::count;
    if (own_part >= parts || column() >= arguments.columns) return;
    const i64 base = arguments.origin + (group * parts + own_part) * arguments.part_length;
    const int low = int(maximum<i64>(-base, 0));
    const int high = int(clamp<i64>(thread.space.run_length() - base, 0, arguments.part_length));
    if (low >= high) return;
    const auto segment = enter_column(thread, column());
    const int own = thread_index() % Config::lanes * Config::vector;
    SF_NO_UNROLL for (int first = 0; first < high; first += step) {
      Lanes batch(thread.space, column(), base, first + own, low, high);
      Items items{{}, base + first + own, batch};
      unrolled<Config::count>(
          [&](int i) { items.at[i] = thread.template map<Phase>(segment, batch.elements[i]); });
      batch.store_outputs();
      f(items);
    }
  }
};

}  // namespace sf
