// How keyed kernels read their elements. Each worker, a warp or one thread, takes a partition of
// one column in order. Neighbouring threads that are workers take neighbouring columns.
#pragma once

#include "codegen/cuda/keyed/config.hpp"
#include "codegen/cuda/primitives/tile.cuh"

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
  typename Thread<Problem>::Segment segment{};
  thread.enter(segment, bin, column);
  thread.finish(segment, state);
  thread.store_results(segment, bin, column);
}

template <class Problem, class Config>
struct Reader {
  using Held = ThreadTile<Problem, Config::count, Config::vector, Config::lanes * Config::vector>;

  /// What one lane has mapped of a tile.
  struct Items {
    ItemOf<PhaseOf<Problem, 0>> at[Config::count];
    i64 first;
    const Held& held;

    SF_DEVICE i64 position(int i) const { return first + Held::offset(i); }
  };

  /// It must lie outside the kernel's own object: NVRTC 13.0 hangs on one that points into itself.
  Thread<Problem>& thread;
  const ReaderArguments<i64> arguments;
  /// Of the block: its columns, its partitions of each, and its rank among those with these
  /// columns.
  const int width = Config::lanes == 1 ? int(arguments.width) : 1;
  const int partitions = Config::threads / Config::lanes / width;
  const u32 panels = u32((arguments.columns + width - 1) / width);
  const i64 rank = u32(block_index()) / panels;
  const i64 first_column = i64(u32(block_index()) % panels) * width;
  /// Of this thread, within the block.
  const int own_partition = thread_index() / Config::lanes / width;
  const int own_column = thread_index() / Config::lanes % width;

  SF_DEVICE i64 column() const { return first_column + own_column; }

  /// Calls `f(items)` for each tile, in all lanes of the worker.
  template <class F>
  SF_DEVICE void for_each_tile(F f) {
    if (own_partition >= partitions || column() >= arguments.columns) return;
    const i64 length = arguments.partition_length;
    const i64 base = arguments.origin + (rank * partitions + own_partition) * length;
    const int low = int(maximum<i64>(-base, 0));
    const int high = int(clamp<i64>(thread.space.run_length() - base, 0, length));
    if (low >= high) return;
    const auto segment = enter_column(thread, column());
    const int own = thread_index() % Config::lanes * Config::vector;
    SF_NO_UNROLL for (int first = 0; first < high; first += Config::lanes * Config::count) {
      Held held(thread, column(), base, first + own, low, high);
      Items items{{}, base + first + own, held};
      unrolled<Config::count>([&](int i) { items.at[i] = thread.map(segment, held.elements[i]); });
      held.store_outputs();
      f(items);
    }
  }

  /// Calls `f(item, position)` for each real element of this lane.
  template <class F>
  SF_DEVICE void for_each_item(F f) {
    for_each_tile([&](const Items& items) {
      unrolled<Config::count>([&](int i) {
        if (items.held.is_real(i)) f(items.at[i], items.position(i));
      });
    });
  }
};

}  // namespace sf
